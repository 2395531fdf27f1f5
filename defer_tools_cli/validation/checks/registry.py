"""The checks that every plugin gets."""

from collections.abc import Callable

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.checks.hooks import check_hooks
from defer_tools_cli.validation.checks.layout import check_layout
from defer_tools_cli.validation.checks.lsp import check_lsp
from defer_tools_cli.validation.checks.manifest import check_manifest
from defer_tools_cli.validation.checks.markdown import check_markdown
from defer_tools_cli.validation.checks.mcp import check_mcp
from defer_tools_cli.validation.checks.mods import check_modules
from defer_tools_cli.validation.checks.monitors import check_monitors
from defer_tools_cli.validation.checks.paths import check_paths
from defer_tools_cli.validation.checks.tool_lists import check_tool_lists

PLUGIN_CHECKS: tuple[Callable[[Checker, Plugin], None], ...] = (
    check_manifest,
    check_paths,
    check_hooks,
    check_monitors,
    check_mcp,
    check_lsp,
    check_markdown,
    check_layout,
    check_modules,
    check_tool_lists,
)
