"""What `dtm` shows with no command. It creates nothing and runs nothing."""

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.output import Styled, say
from defer_tools_cli.deferral.entries import is_extended
from defer_tools_cli.deferral.mod import is_only_for_the_mod, mod_name, read_mod
from defer_tools_cli.deferral.scopes import Combined, own_layer, read_layers
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import counted
from defer_tools_cli.setup.registration import why_not_in_use


def show_status(given: str | None, as_json: bool) -> None:
    root = locate.find_root(given)
    marketplace = Marketplace.open(root) if locate.is_marketplace(root) else None
    if marketplace:
        lines, next_step = _describe(marketplace)
    else:
        lines = ["There is no marketplace yet."]
        next_step = "`dtm install --preset max` gets context back; `dtm init` starts a marketplace."
    if as_json:
        output.say_json(
            {"marketplace": str(root) if marketplace else None, "messages": lines, "next": next_step}
        )
        return
    if marketplace and not is_only_for_the_mod(marketplace):
        session.say_marketplace(marketplace)
    for line in lines:
        say(line)
    output.say_wrapped(Styled("Next: ", "bold"), next_step)
    say(Styled("`dtm --help` lists the commands.", "dim"))


def _describe(marketplace: Marketplace) -> tuple[list[str], str]:
    """The status lines for the marketplace, and the suggested next step."""
    plugins = counted(len(marketplace.plugins), "plugin")
    mod = mod_name(marketplace)
    if not mod:
        next_step = "`dtm validate` checks them." if marketplace.plugins else "`dtm scaffold NAME` makes one."
        return [f"{plugins}."], next_step
    lists = Combined.of([own_layer(read_mod(marketplace)), *read_layers()])
    patterns = [entry for entry in lists.entries_in("deferred") if is_extended(entry)]
    deferred = ", ".join([counted(len(lists.entries_in("deferred")) - len(patterns), "tool"), *patterns])
    lines = [f"{plugins}; {mod} defers {deferred} and keeps {len(lists.entries_in('kept'))}."]
    if check := why_not_in_use(marketplace, mod):
        return [*lines, check.message], check.fix
    return [*lines, "Claude Code has this copy enabled."], "`dtm tune` fits the list to how you work."
