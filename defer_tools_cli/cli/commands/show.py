import shlex

from defer_tools_cli.claude_code.claude import as_typed
from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import (
    Json,
    MarketplaceOption,
    PluginName,
)
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.components.registry import KINDS_BY_NAME, inventory
from defer_tools_cli.marketplace.dependencies import dependencies_of
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.marketplace.summary import source_text, summarize


def run(name: PluginName, marketplace: MarketplaceOption = None, as_json: Json = False) -> None:
    """Show a plugin's components, origin and what it runs.

    Example: dtm show defer-tools
    """
    opened = session.open_marketplace(marketplace, as_json)
    plugin = opened.plugin(name)
    summary, parts, remote = summarize(plugin), inventory(plugin), remote_of(plugin)
    origin = opened.config.origins.get(name)
    runs = [str(part) for part in parts if part.runs]
    needs = [f"{each.name} {each.stated_range}".strip() for each in dependencies_of(plugin)]
    install = as_typed(["install", f"{name}@{opened.name}"])
    if as_json:
        details = {"components": [part.as_json() for part in parts], "runs": runs, "dependencies": needs}
        about = {"origin": origin and origin.as_table(), "install": install, "marketplace": str(opened.root)}
        output.say_json(vars(summary) | details | about)
        return
    say(Styled(name, "bold"), f" {summary.version or ''}")
    output.say_wrapped(Styled(""), " ".join(summary.description.split()))
    say()
    if plugin.folder is not None and not plugin.is_present:
        output.warn(f"Its folder, {plugin.folder}, is missing.")
    fields = {
        "Source": [source_text(plugin)],
        "Pinned to": [remote.pin if remote else ""],
        "Origin": [str(origin or "")],
        "Category": [summary.category],
        "Tags": [", ".join(summary.tags)],
        "Needs": [", ".join(needs)],
        **{
            kind: [", ".join(dict.fromkeys(part.name for part in parts if part.kind == kind))]
            for kind in KINDS_BY_NAME
        },
        "Runs": [*runs, "unknown: its files are stored elsewhere"] if remote else runs or ["nothing"],
        "Install": [shlex.join(["dtm", "install", name]), install],
    }
    for label, values in fields.items():
        output.say_wrapped(Styled(f"{label:14}", "dim"), "\n".join(map(output.visible, values)))
