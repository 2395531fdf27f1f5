"""Testing plugins side by side, each in a scratch Claude Code of its own."""

import os
import posixpath
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from defer_tools_cli.audit.gate import publishable_files
from defer_tools_cli.claude_code.claude import Claude, HungError
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.scratch import scratch_claude
from defer_tools_cli.components.file_kinds import Agents, Commands, Skills
from defer_tools_cli.components.json_kinds import Hooks, Mods
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.deferral.mod import read_copy
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import TrialSettings
from defer_tools_cli.marketplace.dependencies import dependencies_of, with_dependencies
from defer_tools_cli.marketplace.releases import touched_since
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import DtmError, Progress, unreported
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.testing import needs, prompts, servers
from defer_tools_cli.testing.driving import Scenario
from defer_tools_cli.testing.hooks import HookFiles, try_hooks, try_mods
from defer_tools_cli.testing.installing import SnapshotClone, installed_copies, load_errors
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.provoking import prepare_scratch
from defer_tools_cli.testing.verdicts import PluginResult, Verdict, failed
from defer_tools_cli.validation.baseline import Renames, before_this_branch, new_among

DEFAULT_SECONDS = 60
_MOST_AT_ONCE = 6


def run_tests(
    marketplace: Marketplace,
    plugins: list[Plugin],
    run_code: bool,
    seconds: float,
    progress: Progress = unreported,
) -> list[PluginResult]:
    results = {plugin: _if_not_installable(marketplace, plugin) for plugin in plugins}
    if local := [plugin for plugin, result in results.items() if not result]:
        claude = Probe.prepare(run_code=run_code).claude
        needed = [member for plugin in local for member in with_dependencies(marketplace, plugin)]
        with scratch_claude(claude) as first:
            clone = SnapshotClone(first, marketplace, needed, run_code)
            runs = [
                partial(_test_plugin, claude, clone, marketplace, plugin, run_code, seconds)
                for plugin in local
            ]
            at_once = min(_MOST_AT_ONCE, (os.cpu_count() or 1) + 1)
            results |= zip(local, run_concurrently(runs, at_once, progress, grace_seconds=5), strict=True)
    return [PluginResult(plugin.name, verdicts or []) for plugin, verdicts in results.items()]


def changed_among(plugins: list[Plugin], marketplace: Marketplace, ref: str) -> list[Plugin]:
    """Those of `plugins` that this branch changed since it left `ref`, or whose [test] table it changed."""
    with before_this_branch(marketplace.root, ref) as root:
        earlier = Marketplace(root)
        touched = touched_since(marketplace, earlier, ref)
        # The branch may be the one that corrects dtm.toml.
        settings: dict[str, TrialSettings] = {}
        with suppress(DtmError):
            settings = earlier.config.tests
    return [
        plugin
        for plugin in plugins
        if plugin in touched or settings.get(plugin.name) != marketplace.config.tests.get(plugin.name)
    ]


def only_new_failures(
    results: list[PluginResult], marketplace: Marketplace, ref: str, run_code: bool, seconds: float
) -> list[PluginResult]:
    """`results` without the failures that the same plugins had where this branch forked from `ref`."""
    inherited: dict[str, list[Verdict]] = {}
    # A branch may be the one that makes the marketplace usable at all. Then every failure is new.
    with before_this_branch(marketplace.root, ref) as root, suppress(DtmError):
        earlier = Marketplace.open(root)
        renames = Renames(earlier, marketplace)
        failing = [
            was for result in results if result.failures and (was := renames.earlier_plugin(result.name))
        ]
        for before in run_tests(earlier, failing, run_code, seconds):
            inherited[renames.name_now(before.name)] = [
                replace(
                    failure,
                    component=replace(
                        failure.component, file=renames.path_now(before.name, failure.component.file)
                    ),
                )
                for failure in before.failures
            ]
    kept = []
    for result in results:
        new = new_among(result.failures, inherited.get(result.name, []))
        verdicts = [
            verdict
            for verdict in result.verdicts
            if verdict.status != "failed" or any(verdict is failure for failure in new)
        ]
        kept.append(PluginResult(result.name, verdicts, len(result.verdicts) - len(verdicts)))
    return kept


def _if_not_installable(marketplace: Marketplace, plugin: Plugin) -> list[Verdict] | None:
    """The verdicts for a plugin that cannot be installed here, or None if it can."""
    family = with_dependencies(marketplace, plugin)
    elsewhere = [member.name for member in family if remote_of(member)]
    elsewhere += [
        dependency.name
        for member in family
        for dependency in dependencies_of(member)
        if not dependency.is_within(marketplace)
    ]
    if elsewhere:
        whose = "It has" if remote_of(plugin) else f"Its dependency {elsewhere[0]} has"
        return [
            Verdict(component, "not tried", f"{whose} a remote source.")
            for component in _components_or_whole(plugin)
        ]
    try:
        for member in family:
            publishable_files(marketplace.by_folder[member.folder], marketplace)
    except DtmError as error:
        return [
            failed(component, "The plugin cannot be published.", error.cause)
            for component in _components_or_whole(plugin)
        ]
    return None


def _components_or_whole(plugin: Plugin) -> list[Component]:
    """The plugin's components or, if it has none, one that stands for the whole plugin."""
    return inventory(plugin) or [_whole(plugin)]


def _whole(plugin: Plugin) -> Component:
    """A component that stands for the whole plugin."""
    assert plugin.entry
    return Component("plugin", plugin.name, plugin.entry.document.path, node=plugin.entry)


def _test_plugin(
    claude: Claude,
    clone: SnapshotClone,
    marketplace: Marketplace,
    plugin: Plugin,
    run_code: bool,
    seconds: float,
) -> list[Verdict]:
    with scratch_claude(claude) as scratch:
        scratch.runs_code = run_code
        try:
            if problem := clone.install(plugin, scratch):
                # Its temporary folder has another name in each run.
                problem = re.sub(r"temp_\w+", "TEMP", problem.replace(str(scratch.config), "~/.claude"))
                return [
                    failed(component, "The plugin does not install.", problem)
                    for component in _components_or_whole(plugin)
                ]
            prepare_scratch(scratch)
            settings = marketplace.config.tests.get(plugin.name, TrialSettings())
            secrets = needs.variables_for(settings) if run_code else {}
            scratch.variables |= secrets
            tested = PluginUnderTest(
                scratch, plugin, run_code, seconds, settings, marketplace.config.known_tools
            )
            defaults = {
                name: option.get("default")
                for name, option in tested.options.items()
                if option.has("default")
            }
            scratch.add_settings(
                {"pluginConfigs": {f"{plugin.name}@{marketplace.name}": {"options": defaults}}}
            )
            verdicts = _drive(tested)
        except HungError:
            return [
                failed(component, f"Claude Code hung with the plugin for {seconds:g} s.")
                for component in _components_or_whole(plugin)
            ]
        # Errors name the installed copy and other scratch files, which are about to go.
        shown_as = {
            installed_copies(scratch)[plugin.name].tree.root: plugin.folder or ".",
            str(scratch.folder): "SCRATCH",
        }
        shown_as |= {value: f"${name}" for name, value in secrets.items() if len(value) > 3}
        for text, stand_in in shown_as.items():
            verdicts = [
                replace(verdict, message=verdict.message.replace(text, stand_in)) for verdict in verdicts
            ]
        return verdicts


def _drive(tested: PluginUnderTest) -> list[Verdict]:
    """Try every component of an installed plugin, and return the verdicts."""
    plugin = tested.plugin
    has_more_than_text = any(
        component.kind not in (Skills.name, Commands.name, Agents.name) for component in inventory(plugin)
    )
    errors = load_errors(tested.scratch, plugin) if has_more_than_text else None
    files = HookFiles(tested)
    has_broken_hooks = any("hook" in error.lower() and "module" not in error for error in errors or ())
    if tested.run_code and any("resume" in hook.when for hook in Hooks.of(plugin).components()):
        # So that there is a conversation to resume.
        tested.play(Scenario())
    # Hooks come first, since one may install what a server needs.
    code_verdicts = try_hooks(tested, files, has_broken_hooks) + try_mods(
        tested, files, _is_bundled_mod(plugin)
    )
    verdicts, recording = prompts.try_prompts(tested)
    verdicts += prompts.judge_inline_shell(plugin, verdicts) + code_verdicts + servers.try_servers(tested)
    verdicts += [
        Verdict(other, "not tried", reason)
        for other in _unjudged(plugin, verdicts)
        if (reason := tested.why_skipped(other))
    ]
    is_loaded = recording.has_loaded(plugin.name)
    if errors is None:
        errors = (
            load_errors(tested.scratch, plugin)
            if not is_loaded or recording.opening.get("plugin_errors")
            else []
        )
    if not is_loaded:
        return [
            failed(component, "The plugin does not load.", "\n".join(errors) or recording.last_line)
            for component in _components_or_whole(plugin)
        ]
    return verdicts + _judge_others(plugin, verdicts, errors, recording.log)


def _judge_others(plugin: Plugin, judged: list[Verdict], errors: list[str], log: str) -> list[Verdict]:
    """The verdicts on kinds with no trial of their own, which pass unless Claude Code reports an error."""
    errors = errors + [
        line.partition("] ")[2]
        for line in log.split("\n")
        if "[ERROR]" in line and plugin.name in line and "LSP" in line
    ]
    verdicts = []
    for component in _unjudged(plugin, judged):
        marks = (component.kind, posixpath.basename(component.file))
        own = [error for error in errors if any(mark.lower() in error.lower() for mark in marks)]
        if own or component.is_unreadable:
            verdicts.append(
                failed(component, "Claude Code cannot load it.", "\n".join(own) or component.runs)
            )
        else:
            reservation = " It was not run." if component.runs else ""
            verdicts.append(
                Verdict(component, "passed", f"Claude Code reports no error for it.{reservation}")
            )
    if errors and all(verdict.status != "failed" for verdict in judged + verdicts):
        verdicts.append(
            failed(_whole(plugin), "Claude Code reports an error for the plugin.", "\n".join(errors))
        )
    return verdicts


def _unjudged(plugin: Plugin, judged: list[Verdict]) -> list[Component]:
    done = {verdict.component for verdict in judged}
    return [component for component in inventory(plugin) if component not in done]


def _is_bundled_mod(plugin: Plugin) -> bool:
    with suppress(DtmError):
        is_mod = Mods.of(plugin).is_present
        return is_mod and not dependencies_of(plugin) and runs_only_bundled_code(read_copy(plugin))
    return False
