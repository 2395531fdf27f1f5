"""The checks that every plugin gets, and all the rules."""

import os
from collections.abc import Callable
from importlib import import_module

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.reporting import DtmError, did_you_mean
from defer_tools_cli.validation import rules
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.grants import check_grants
from defer_tools_cli.validation.rules.hooks import check_hooks
from defer_tools_cli.validation.rules.layout import check_layout
from defer_tools_cli.validation.rules.manifest import check_manifest, check_monitors, check_settings
from defer_tools_cli.validation.rules.markdown import check_markdown
from defer_tools_cli.validation.rules.mods import check_modules
from defer_tools_cli.validation.rules.paths import check_paths
from defer_tools_cli.validation.rules.servers import check_lsp, check_mcp
from defer_tools_cli.validation.rules.tool_lists import check_tool_lists

PLUGIN_CHECKS: tuple[Callable[[Checker, Plugin], None], ...] = (
    check_manifest,
    check_paths,
    check_hooks,
    check_monitors,
    check_settings,
    check_mcp,
    check_lsp,
    check_markdown,
    check_grants,
    check_layout,
    check_modules,
    check_tool_lists,
)


def _declared_rules() -> list[Rule]:
    """Every rule that a module of this package declares, sorted by group and id."""
    names = sorted(name for name in os.listdir(rules.__path__[0]) if name.endswith(".py"))
    modules = [import_module(f"{rules.__name__}.{name.removesuffix('.py')}") for name in names]
    found = {value: None for module in modules for value in vars(module).values() if isinstance(value, Rule)}
    return sorted(found, key=lambda rule: (list(Group).index(rule.group), rule.id))


RULES = {rule.id: rule for rule in _declared_rules()}


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise DtmError(f"There is no rule {name}.", did_you_mean(name, RULES, "`dtm explain` lists them."))
    return RULES[name]
