"""Building and running the Typer application. Only the command that runs is imported."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer

from defer_tools_cli import __version__
from defer_tools_cli.cli import session
from defer_tools_cli.cli.options import Json, MarketplaceOption
from defer_tools_cli.marketplace.locate import MARKETPLACE_VARIABLE

GROUPS = {
    "Get context back": (
        "context",
        "cost",
        "install",
        "measure",
        "tune",
        "add-tool",
        "remove-tool",
        "keep-tool",
        "list-tools",
        "doctor",
        "uninstall",
    ),
    "Run a marketplace": (
        "init",
        "list",
        "show",
        "scaffold",
        "import",
        "add",
        "update",
        "rename",
        "remove",
        "bump",
    ),
    "Check it": ("validate", "test", "audit", "explain"),
    "Share it": ("serve-marketplace", "export", "settings"),
}

_SHORT_FORMS = {"serve": "serve-marketplace", "help": "--help"}
# A wrapper script sets these, and its caller overrides them.
_OVERRIDABLE = ("--marketplace", "--format", "--host", "--port", "--model")


def _dtm(
    context: typer.Context,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
    version: Annotated[bool, typer.Option("--version", help="Show dtm's version.")] = False,
) -> None:
    """Manage a marketplace of Claude Code plugins, and keep rarely used tools out of context.

    With no command, dtm shows the current marketplace's status and the next step.
    """
    if version:
        print(f"dtm {__version__}")
        raise typer.Exit
    if not context.invoked_subcommand:
        # Like a command, it is imported only if it runs.
        import_module("defer_tools_cli.cli.status").show_status(marketplace, as_json)
    elif as_json:
        raise typer.BadParameter("put it after the command's name.", param_hint="--json")
    elif marketplace:
        os.environ[MARKETPLACE_VARIABLE] = marketplace


def run_command(arguments: list[str]) -> None:
    """Run the command that `arguments` name. Like any Typer program, it ends by raising SystemExit."""
    arguments = [_SHORT_FORMS.get(word, word) for word in arguments[:1]] + arguments[1:]
    command = build_command(arguments)
    for subcommand in command.commands.values():
        _refuse_repeated_options(subcommand)
    with session.UNTIL_COMMAND_ENDS:
        command(arguments, prog_name="dtm")


def build_command(arguments: list[str]) -> Any:
    """The root command, with only the subcommands that `arguments` need: all of them for help or completion."""
    groups = {name: group for group, names in GROUPS.items() for name in names}
    first = arguments[0] if arguments else ""
    is_completing = "_DTM_COMPLETE" in os.environ
    needs_all = is_completing or first not in ("", "--version", *groups)
    app = typer.Typer(add_completion=needs_all, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(invoke_without_command=True)(_dtm)
    needed = [name for name in groups if needs_all or name == first]
    for name in needed:
        run = import_module(f"defer_tools_cli.cli.commands.{name.replace('-', '_')}").run
        summary, example = run.__doc__.splitlines()[0], run.__doc__.rpartition("Example: ")[2].strip()
        register = app.command(name, rich_help_panel=groups[name], short_help=f"{summary}\n[dim]{example}[/]")
        register(run)
    return typer.main.get_command(app)


def _refuse_repeated_options(command: Any) -> None:
    """Have the parser collect every value of a single-value option, where it would silently keep the last."""
    for option in command.params:
        is_single = option.param_type_name == "option" and not option.is_flag and not option.multiple
        if is_single and option.opts[0] not in _OVERRIDABLE:
            option.multiple, option.callback = True, partial(_only_value, option.callback)
            option.default = None if option.default is None else [option.default]


def _only_value(
    own_callback: Callable[..., Any] | None, context: typer.Context, option: Any, values: Sequence[Any] | None
) -> Any:
    if values and len(set(values)) > 1:
        context.fail(f"{option.opts[0]} is given twice, and takes one value.")
    value = values[0] if values else None
    return own_callback(context, option, value) if own_callback else value
