"""An inventory, and a change in one, as lines for a person."""

from collections.abc import Collection, Iterator

from defer_tools_cli.audit.inventory import Fact, Inventory
from defer_tools_cli.reporting import first_few


def what_it_does(found: Inventory) -> list[str]:
    """Lines that say what a plugin runs, ships, pre-approves and contacts, and its licence."""
    lines = ["On a user's machine it runs:"] if found.runs else []
    lines += [f"  {fact.value}  ({fact.when})" for fact in found.runs]
    for needed in found.dependencies:
        lines += [f"Its dependency {needed.name} runs {fact.value}  ({fact.when})" for fact in needed.runs]
        lines += [] if needed.is_complete else [f"What its dependency {needed.name} runs is unknown."]
    if keys := values_of(found.unknown_keys):
        lines.append(f"It declares {first_few(keys, 8)}, which dtm does not know, and which may run code.")
    lines += [f"{fact.file} does not parse, and was not looked into." for fact in found.unparsed]
    lists = {
        "It ships scripts": found.scripts,
        "It pre-approves": found.approved_tools,
        "It may connect to": found.hosts,
        "Its code starts": found.programs,
        "It can approve tool calls with": found.approving_hooks,
        "It names Claude Code's own": found.claude_files,
    }
    lines = lines or ["It runs no code by itself." if found.scripts else "It runs no code."]
    lines += [f"{label}: {first_few(values_of(facts), 8)}" for label, facts in lists.items() if facts]
    return [*lines, f"Licence: {found.licence or 'none stated'}"]


def what_changed(old: Inventory, new: Inventory, changed_files: Collection[str]) -> list[str]:
    """One line for each change between two inventories that a reviewer should see, such as a new host."""

    def gained(before: list[Fact], after: list[Fact]) -> list[str]:
        return [value for value in values_of(after) if value not in values_of(before)]

    ran = {(fact.value, fact.when) for fact in old.runs}
    had, needed = values_of(old.scripts), {dependency.name for dependency in old.dependencies}
    scripts = [name for name in values_of(new.scripts) if name in changed_files]
    lines = [f"new host {host}" for host in gained(old.hosts, new.hosts)]
    lines += [
        f"now runs {fact.value}  ({fact.when})" for fact in new.runs if (fact.value, fact.when) not in ran
    ]
    lines += _changed_settings(old, new)
    lines += [f"{'changed' if name in had else 'new'} script {name}" for name in scripts]
    lines += [
        f"now declares {key}, which dtm does not know" for key in gained(old.unknown_keys, new.unknown_keys)
    ]
    lines += [f"now pre-approves {tool}" for tool in gained(old.approved_tools, new.approved_tools)]
    lines += [f"now starts {program}" for program in gained(old.programs, new.programs)]
    approved = {(fact.value, fact.when) for fact in old.approving_hooks}
    lines += [
        f"now can approve tool calls with {fact.value}  ({fact.when})"
        for fact in new.approving_hooks
        if (fact.value, fact.when) not in approved
    ]
    lines += [f"now names Claude Code's {path}" for path in gained(old.claude_files, new.claude_files)]
    lines += [f"new dependency {other.name}" for other in new.dependencies if other.name not in needed]
    if old.licence != new.licence:
        lines.append(f"licence {old.licence or 'none'} -> {new.licence or 'none'}")
    return lines


def _changed_settings(old: Inventory, new: Inventory) -> Iterator[str]:
    """Lines naming the changed settings that a command does not show, such as a server's environment."""
    # Only the keys are given, since values may be secret.
    before = {
        (fact.value, fact.when): settings for fact, settings in zip(old.runs, old.settings, strict=True)
    }
    for fact, now in zip(new.runs, new.settings, strict=True):
        was = before.get((fact.value, fact.when))
        if isinstance(was, dict) and isinstance(now, dict) and now not in old.settings:
            keys = [key for key in was | now if was.get(key) != now.get(key)]
            yield f"changed {', '.join(keys)} of {fact.value}"


def values_of(facts: list[Fact]) -> list[str]:
    """The distinct values of `facts`, in order."""
    return list(dict.fromkeys(fact.value for fact in facts))
