from defer_tools_cli.cli import output, session
from defer_tools_cli.cli.findings import show_checks
from defer_tools_cli.cli.options import Json, MarketplaceOption, RunCode
from defer_tools_cli.marketplace import locate
from defer_tools_cli.setup.doctor import diagnose
from defer_tools_cli.setup.registration import marketplace_in_use


def run(run_code: RunCode = False, marketplace: MarketplaceOption = None, as_json: Json = False) -> None:
    """Find why no context is saved or a plugin fails to load.

    Run it in the project's folder, so that it sees that project's settings. Exits with 1 on a failure.

    Example: dtm doctor
    """
    is_default = not locate.named_root(marketplace) and locate.users_root(None) == locate.personal_root()
    in_use = marketplace_in_use() if is_default else None
    opened = session.open_marketplace(str(in_use) if in_use else marketplace, as_json, own=True)
    with output.progress_bar("Checking"):
        checks = diagnose(opened, run_code)
    closing = "No failure. The flags --bare and --safe-mode, which turn mods off, cannot be seen from here."
    show_checks(opened.root, checks, as_json, closing)
