from typing import Annotated

import typer

from defer_tools_cli.audit.inventory import take_inventory
from defer_tools_cli.authoring.compare import Copy
from defer_tools_cli.authoring.upstream.downloads import open_downloads
from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.inventories import show_facts
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    PluginName,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import KINDS_BY_NAME, inventory
from defer_tools_cli.editing.diff import hide_secrets
from defer_tools_cli.formats.secrets import Redacted, without_tokens
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.dependencies import dependencies_of
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.marketplace.summary import source_text, summarize
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.host import HOST


def run(
    name: PluginName,
    patch: Annotated[
        bool, typer.Option("--patch", help="Print how a copy differs from its upstream.")
    ] = False,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Show a plugin's components, origin and what it runs.

    Example: dtm show defer-tools
    """
    opened = session.open_marketplace(marketplace, as_json or patch)
    plugin = opened.plugin(name)
    lines = _patch_of(opened, plugin) if patch else None
    if lines is not None and not as_json:
        session.say_diff(lines)
        if any(output.disarmed(line) != line for line in lines):
            output.warn("What a CI runner would obey is shown with a backslash. --json has the exact patch.")
        if not lines:
            output.note(f"{name} has no local edits.")
        return
    found = take_inventory(opened, plugin)
    summary, parts, remote = summarize(plugin), inventory(plugin), remote_of(plugin)
    origin = opened.config.origins.get(name)
    runs = [fact.value for fact in found.runs]
    needs = [f"{dependency.name} {dependency.stated_range}".strip() for dependency in dependencies_of(plugin)]
    install = as_typed(["install", f"{name}@{opened.name}"])
    if as_json:
        details = {"components": [part.as_json() for part in parts], "runs": runs, "dependencies": needs}
        about = {"origin": origin and origin.as_table(), "install": install, "marketplace": str(opened.root)}
        output.say_json(
            vars(summary)
            | details
            | about
            | {"audit": found.as_json(), "held": opened.holds.get(name)}
            | ({} if lines is None else {"patch": Redacted("\n".join([*lines, ""]))})
        )
        return
    say(Styled(name, "bold"), f" {summary.version or ''}")
    output.say_wrapped(Styled(""), " ".join(summary.description.split()))
    say()
    if plugin.folder is not None and not plugin.is_present:
        output.warn(f"Its folder, {plugin.folder}, is missing.")
    own_description = without_tokens(plugin.declared("description"))
    fields = {
        "In manifest": [
            f"{own_description} (its entry's description hides this)"
            if own_description != summary.description
            else ""
        ],
        "Source": [source_text(plugin)],
        "Pinned to": [remote.pin if remote else ""],
        "Origin": [str(origin or "")],
        "Held": [opened.holds.get(name, "")],
        "Category": [summary.category],
        "Tags": [", ".join(summary.tags)],
        "Needs": [", ".join(needs)],
        **{
            kind: [", ".join(dict.fromkeys(part.name for part in parts if part.kind == kind))]
            for kind in KINDS_BY_NAME
        },
        "Install": [HOST.command_line(["dtm", "install", name]), install],
    }
    for label, values in fields.items():
        output.say_wrapped(Styled(f"{label:14}", "dim"), "\n".join(map(output.visible, values)))
    say()
    show_facts(found)


def _patch_of(marketplace: Marketplace, plugin: Plugin) -> list[str]:
    """The diff lines of a copied plugin's local edits, with secrets hidden."""
    origin = marketplace.config.origins.get(plugin.name)
    if not origin or plugin.folder is None:
        raise DtmError(
            f"{plugin.name} was not copied here by `dtm add`, so it has no upstream to compare with."
        )
    with open_downloads() as downloads:
        lines = Copy(marketplace, plugin, origin).patch(downloads)
    shown = hide_secrets(lines)
    if shown != lines:
        output.warn("What looks like a secret is shown as ***, so the patch will not apply as it stands.")
    return shown
