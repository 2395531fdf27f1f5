"""One plugin, installed in a scratch Claude Code of its own."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property

from defer_tools_cli.claude_code.driving import Recording, Scenario, permissions, play, prepare_scratch
from defer_tools_cli.claude_code.guard import why_forbidden
from defer_tools_cli.claude_code.probe import no_servers_arguments
from defer_tools_cli.claude_code.scratch import ScratchClaude
from defer_tools_cli.components.json_kinds import agent_arguments
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats.document import Node
from defer_tools_cli.marketplace.config import CONFIG, TrialSettings
from defer_tools_cli.testing import needs
from defer_tools_cli.testing.installing import installed_copies
from defer_tools_cli.validation.findings import Finding

_OPTION = re.compile(r"\$\{user_config\.(\w+)\}")
_VARIABLE = re.compile(r"\$\{(?!CLAUDE_|HOME\b|PATH\b)([A-Za-z_]\w*)\}")


@dataclass
class PluginUnderTest:
    """A plugin and the scratch Claude Code that it is installed in.

    `plugin` is the marketplace's own, not the installed copy. `seconds` is the limit on each conversation.
    """

    scratch: ScratchClaude
    plugin: Plugin
    run_code: bool
    seconds: float
    settings: TrialSettings
    # The tools that dtm.toml admits.
    known_tools: frozenset[str]

    def prepare(self, plugin_id: str) -> None:
        """Give the scratch Claude Code what the scenarios need, the plugin's variables and its default options."""
        prepare_scratch(self.scratch)
        self.scratch.variables |= self._variables
        defaults = {
            name: option.get("default") for name, option in self.options.items() if option.has("default")
        }
        self.scratch.add_settings({"pluginConfigs": {plugin_id: {"options": defaults}}})

    def reworded(self, verdicts: list[Finding]) -> list[Finding]:
        """`verdicts` without the values of variables, and without the paths of scratch files, which soon go."""
        shown_as = {
            installed_copies(self.scratch)[self.plugin.name].tree.root: self.plugin.folder or ".",
            str(self.scratch.folder): "SCRATCH",
        }
        shown_as |= {value: f"${name}" for name, value in self._variables.items() if len(value) > 3}

        def shown(text: str) -> str:
            for actual, replacement in shown_as.items():
                text = text.replace(actual, replacement)
            return text

        return [
            replace(verdict, message=shown(verdict.message), details=shown(verdict.details))
            for verdict in verdicts
        ]

    @property
    def _variables(self) -> dict[str, str]:
        return needs.variables_for(self.settings) if self.run_code else {}

    @property
    def prefix(self) -> str:
        """The name that comes before the colon in its skills, commands and agents."""
        return self.plugin.declared("name")

    @cached_property
    def options(self) -> dict[str, Node]:
        """The plugin's `userConfig` options, by name."""
        return {
            name: option
            for node in reversed(self.plugin.declarations)
            for name, option in node["userConfig"].fields()
        }

    def play(
        self,
        scenario: Scenario,
        with_hooks: bool = False,
        with_servers: bool = False,
        with_bash: bool = False,
    ) -> Recording:
        """Run `scenario`. Hooks and MCP servers cannot start unless they are asked for."""
        settings = {"disableAllHooks": not with_hooks, "disableSkillShellExecution": not self.run_code}
        # Hooks are triggered through Bash. Elsewhere, allowing it would hide inline shell that is not approved.
        self.scratch.add_settings(settings | {"permissions": permissions(with_bash or with_hooks)})
        arguments = [*scenario.arguments, *([] if with_servers else no_servers_arguments())]
        arguments += agent_arguments(self.plugin)
        return play(self.scratch, scenario._replace(arguments=arguments), self.seconds)

    def server_name(self, server: str) -> str:
        """Claude Code's name for one of the plugin's MCP servers."""
        return f"plugin:{self.plugin.name}:{server}"

    def why_skipped(self, component: Component) -> str | None:
        if refusal := why_forbidden([component.kind]):
            return refusal.cause
        return f"{CONFIG} skips it." if needs.is_skipped(component, self.settings) else None

    def why_not_run(self, component: Component, fills_variables: bool = False) -> str | None:
        """Why a component's code cannot be tried, or None if it can.

        `fills_variables` is for the kinds in which Claude Code expands environment variables.
        """
        lacking = needs.first_lacking(self.settings) if self.run_code else "It needs --run-code."
        if reason := self.why_skipped(component) or lacking:
            return reason
        if component.node and component.node.get("url") == "":
            return "It has no address: each user connects it."
        text = json.dumps(component.node.value) if component.node else ""
        for name in _OPTION.findall(text):
            if name in self.options and not self.options[name].has("default"):
                return f"It needs the option {name}, which each user sets."
        unset = [name for name in _VARIABLE.findall(text) if name not in self.scratch.variables]
        if fills_variables and unset:
            return f"It needs the variable {unset[0]}, which each user sets."
        return None

    def allow_for_machine(self, verdict: Finding) -> Finding:
        """A failure of code as "not tried" if the machine or an unset option may be the cause, or else with advice."""
        if verdict.severity != "error":
            return verdict
        if runner := needs.missing_runner(verdict.text):
            message = f"It needs the program {runner}, which is not on PATH."
            return replace(verdict, severity="not tried", message=message, details="", to_install=runner)
        # Code may read an option that it does not name, and fail just because that is not set.
        unset = [
            name
            for name, option in self.options.items()
            if option.get("required") and not option.has("default")
        ]
        if unset or needs.lacks_network(verdict.text):
            need = f"the required option {unset[0]}" if unset else "a host that this machine cannot reach"
            message = f"It needs {need}. Without it: {verdict.message}"
            return replace(verdict, severity="not tried", message=message, fix="")
        return replace(
            verdict, fix=verdict.fix or needs.lines_to_add(self.plugin.name, self.settings, verdict.text)
        )
