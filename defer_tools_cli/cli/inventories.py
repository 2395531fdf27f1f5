"""Showing what an audit found."""

from defer_tools_cli.audit.inventory import Fact, Inventory
from defer_tools_cli.audit.wording import values_of
from defer_tools_cli.cli import output
from defer_tools_cli.cli.output import Styled, Text, say


def show_table(inventories: list[Inventory]) -> None:
    rows: list[list[Text]] = []
    for found in inventories:
        brought = [fact for each in found.dependencies for fact in each.runs]
        runs = f"{len(found.runs)}+{len(brought)}" if brought else str(len(found.runs))
        runs += "" if all(each.is_complete for each in (found, *found.dependencies)) else "+?"
        counts = [
            runs,
            *(str(len(values_of(facts))) for facts in (found.scripts, found.approved_tools, found.hosts)),
        ]
        licence = found.licence.replace("LicenseRef-", "") or ("none" if found.is_known else "unknown")
        address = found.origin.removeprefix("https://").removeprefix("github.com/")
        origin = f"{address}{', pinned' if found.pin else ''}" or "here"
        rows.append([Styled(found.name, "cyan"), *(counts if found.is_known else ["?"] * 4), licence, origin])
    output.table(
        ["Plugin", "Runs", "Scripts", "Tools", "Hosts", "Licence", "Origin"], rows, numbers=[1, 2, 3, 4]
    )
    say(
        Styled(
            "Runs: commands, and after + its dependencies'. Tools: pre-approved ones. `dtm audit PLUGIN` has the details.",
            "dim",
        )
    )


def show_facts(found: Inventory) -> None:
    nothing = "none" if found.is_known else "unknown: its files are stored elsewhere"
    if found.unknown_keys:
        nothing = "none that dtm knows of"
    sections = {
        "Runs": found.runs,
        "Scripts": found.scripts,
        "Pre-approves": found.approved_tools,
        "Hosts": found.hosts,
        "Licence": found.licences,
    }
    for label, facts in sections.items():
        _show_section(label, facts, nothing)
    if found.unknown_keys:
        _show_section("Unknown keys", found.unknown_keys, "")
    for needed in found.dependencies:
        brought = [
            fact._replace(value=f"{needed.name}: {fact.value}") for fact in (*needed.runs, *needed.hosts)
        ]
        _show_section(
            "Dependency",
            brought,
            f"{needed.name}: {'runs nothing by itself' if needed.is_complete else 'unknown'}",
        )


def _show_section(label: str, facts: list[Fact], if_none: str) -> None:
    if not facts:
        say(Styled(f"{label:14}", "dim"), if_none)
    for fact in facts:
        say(
            Styled(f"{label:14}", "dim"),
            fact.value,
            f"  ({fact.when})" if fact.when else "",
            Styled(f"  {fact.file}:{fact.line}", "dim"),
        )
        label = ""
