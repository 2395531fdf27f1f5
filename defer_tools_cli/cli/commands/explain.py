from typing import Annotated

import typer

from defer_tools_cli.audit.engine import AUDIT_RULES
from defer_tools_cli.cli import output
from defer_tools_cli.cli.findings import COLOURS
from defer_tools_cli.cli.options import Json, MarketplaceOption
from defer_tools_cli.cli.output import Styled, Text, say
from defer_tools_cli.validation.rule import Example
from defer_tools_cli.validation.rules.registry import RULES, rule_named


def run(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="RULE", autocompletion=lambda: [*RULES, *AUDIT_RULES], help="Default: list them all."
        ),
    ] = None,
    marketplace: MarketplaceOption = None,
    as_json: Json = False,
) -> None:
    """Explain a rule of validate or audit, or list them.

    Example: dtm explain script-missing
    """
    rule = (AUDIT_RULES.get(name) or rule_named(name)) if name else None
    rules = [*RULES.values(), *AUDIT_RULES.values()]
    if as_json:
        output.say_json(rule.as_json() if rule else [listed.as_json() for listed in rules])
    elif rule:
        say(Styled(rule.id, "bold"), " ", Styled(rule.severity, COLOURS[rule.severity]))
        fix = f"{rule.fix}\n`dtm validate --fix` does it where that is safe." if rule.fixable else rule.fix
        for label, text in {"Finds": rule.finds, "Effect": rule.effect, "Fix": fix}.items():
            output.say_wrapped(Styled(f"{label:8}", "dim"), text)
        if rule.example:
            _show_example(rule.example)
    else:
        rows: list[list[Text]] = [
            [listed.id, Styled(listed.severity, COLOURS[listed.severity]), listed.finds] for listed in rules
        ]
        output.table(["Rule", "Severity", "Finds"], rows)


def _show_example(example: Example) -> None:
    for label, colour, text in (("Wrong", "red", example.wrong), ("Right", "green", example.right)):
        say()
        say(Styled(label, colour), Styled(f", in {example.file}", "dim"))
        for line in text.splitlines():
            say(f"  {line}")
