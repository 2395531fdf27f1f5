"""What the commands that edit the mod's lists have in common."""

from collections.abc import Sequence

from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.options import separate_names
from defer_tools_cli.deferral.edit import move_tools
from defer_tools_cli.deferral.mod import require_mod_name
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.setup.registration import why_not_in_use


def edit_lists(
    given: str | None,
    dry_run: bool,
    as_json: bool,
    defer: Sequence[str] = (),
    keep: Sequence[str] = (),
    remove: Sequence[str] = (),
    force: bool = False,
) -> None:
    defer, keep, remove = map(separate_names, (defer, keep, remove))
    plan = session.edit(
        given, lambda marketplace: move_tools(marketplace, defer, keep, remove, force), dry_run, as_json
    )
    say_if_not_in_use(Marketplace(plan.change.root))


def say_if_not_in_use(marketplace: Marketplace) -> None:
    if check := why_not_in_use(marketplace, require_mod_name(marketplace)):
        label, colour = ("Warning", "yellow") if check.status == "failure" else ("Note", "cyan")
        output.complain(label, colour, check.message, check.fix)
