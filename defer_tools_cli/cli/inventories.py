"""Showing what an audit found."""

from defer_tools_cli.audit.conduct import EVERYDAY_PROGRAMS
from defer_tools_cli.audit.inventory import Fact, Inventory
from defer_tools_cli.audit.wording import values_of
from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, Text, say

_MOST_ROWS_OF_UNKNOWNS = 2
_LEGEND = (
    "Runs: the plugin's commands + its dependencies' commands. Tools: pre-approved tools and approving hooks. "
    "`dtm audit PLUGIN` has the details."
)


def show_table(inventories: list[Inventory]) -> None:
    """Print one row per plugin, with counts of what it runs, its scripts, pre-approved tools and hosts."""
    unseen = [inventory for inventory in inventories if inventory.origin and not inventory.is_known]
    shares_a_row = len(unseen) > _MOST_ROWS_OF_UNKNOWNS
    rows = [_row(found) for found in inventories if found.is_known or not (found.origin and shares_a_row)]
    if shares_a_row:
        pinned = sum(bool(inventory.pin) for inventory in unseen)
        rows.append([f"{len(unseen):,} remote plugins", *["?"] * 4, "unknown", f"{pinned:,} pinned"])
    output.table(
        ["Plugin", "Runs", "Scripts", "Tools", "Hosts", "Licence", "Origin"], rows, numbers=[1, 2, 3, 4]
    )
    say(Styled(_LEGEND, "dim"))


def _row(inventory: Inventory) -> list[Text]:
    brought = [fact for dependency in inventory.dependencies for fact in dependency.runs]
    runs = f"{len(inventory.runs)}+{len(brought)}" if brought else str(len(inventory.runs))
    runs += "" if all(member.is_complete for member in (inventory, *inventory.dependencies)) else "+?"
    listed = (inventory.scripts, inventory.approved_tools + inventory.approving_hooks, inventory.hosts)
    counts = [runs, *(str(len(values_of(facts))) for facts in listed)] if inventory.is_known else ["?"] * 4
    licence = inventory.licence.replace("LicenseRef-", "") or ("none" if inventory.is_known else "unknown")
    address = inventory.origin.removeprefix("https://").removeprefix("github.com/")
    origin = f"{address}{', pinned' if inventory.pin else ''}" or "here"
    return [Styled(inventory.name, "cyan"), *counts, licence, origin]


def show_facts(inventory: Inventory) -> None:
    """Print one plugin's inventory in full, with the file and line of each fact."""
    nothing = "none" if inventory.is_known else "unknown: its files are stored elsewhere"
    if inventory.unknown_keys:
        nothing = "none that dtm knows of"
    sections = {
        "Runs": inventory.runs,
        "Scripts": inventory.scripts,
        "Programs": [fact for fact in inventory.programs if fact.value not in EVERYDAY_PROGRAMS],
        "Pre-approves": inventory.approved_tools + inventory.approving_hooks,
        "Hosts": inventory.hosts,
        "Licence": inventory.licences,
    }
    for label, facts in sections.items():
        _show_section(label, facts, nothing)
    if_any = {
        "Claude files": inventory.claude_files,
        "Text tools": [fact for fact in inventory.programs if fact.value in EVERYDAY_PROGRAMS],
        "Only mentions": inventory.mentioned_hosts,
        "Unknown keys": inventory.unknown_keys,
        "Not parsed": inventory.unparsed,
    }
    for label, facts in if_any.items():
        if facts:
            _show_section(label, facts, "")
    for needed in inventory.dependencies:
        brought = [
            fact._replace(value=f"{needed.name}: {fact.value}") for fact in (*needed.runs, *needed.hosts)
        ]
        if_none = "runs nothing by itself" if needed.is_complete else "unknown"
        _show_section("Dependency", brought, f"{needed.name}: {if_none}")


def _show_section(label: str, facts: list[Fact], if_none: str) -> None:
    if not facts:
        say(Styled(f"{label:14}", "dim"), if_none)
    for fact in facts:
        when = f"  ({fact.when})" if fact.when else ""
        say(Styled(f"{label:14}", "dim"), fact.value, when, Styled(f"  {fact.file}:{fact.line}", "dim"))
        label = ""
