"""Building and running the Typer application. Only the command that runs is imported."""

import itertools
import os
import sys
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
    if option := option_given_twice(command, arguments):
        print(f"Error: {option} is given twice, and takes one value.", file=sys.stderr)
        sys.exit(2)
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
    for name in groups if needs_all else groups.keys() & {first}:
        run = import_module(f"defer_tools_cli.cli.commands.{name.replace('-', '_')}").run
        summary, example = run.__doc__.splitlines()[0], run.__doc__.rpartition("Example: ")[2].strip()
        register = app.command(name, rich_help_panel=groups[name], short_help=f"{summary}\n[dim]{example}[/]")
        register(run)
    return typer.main.get_command(app)


def option_given_twice(command: Any, arguments: list[str]) -> str | None:
    """The first single-value option that `arguments` give two different values, if any."""
    # Typer would silently drop the first value.
    chosen = next((command.commands[word] for word in arguments if word in command.commands), command)
    single = [
        parameter
        for parameter in chosen.params
        if parameter.param_type_name == "option" and not parameter.is_flag and not parameter.multiple
    ]
    names: dict[str, str] = {
        flag: option.opts[0]
        for option in single
        for flag in option.opts
        if option.opts[0] not in _OVERRIDABLE
    }
    given: dict[str, str] = {}
    words = iter(itertools.takewhile("--".__ne__, arguments))
    for flag, equals, value in (word.partition("=") for word in words):
        if flag in names:
            value = value if equals else next(words, "")
            if given.setdefault(names[flag], value) != value:
                return names[flag]
    return None
