"""Testing plugins side by side, each in a scratch Claude Code of its own."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from defer_tools_cli.audit.gate import publishable_files
from defer_tools_cli.claude_code.claude import Claude, HungError
from defer_tools_cli.claude_code.driving import Scenario
from defer_tools_cli.claude_code.probe import Probe
from defer_tools_cli.claude_code.scratch import scratch_claude
from defer_tools_cli.components.json_kinds import Hooks, McpServers, Mods
from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.deferral.mod import read_copy
from defer_tools_cli.deferral.releases import runs_only_bundled_code
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import TrialSettings
from defer_tools_cli.marketplace.dependencies import dependencies_of, with_dependencies
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import DtmError, Progress
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.testing import prompts, servers
from defer_tools_cli.testing.hooks import HookFiles, try_hooks, try_mods
from defer_tools_cli.testing.installing import SnapshotClone, load_errors
from defer_tools_cli.testing.plugin_under_test import PluginUnderTest
from defer_tools_cli.testing.verdicts import ComponentReport, cause_in, failed, not_tried, passed
from defer_tools_cli.validation.baseline import Baseline, before_this_branch
from defer_tools_cli.validation.findings import Finding

DEFAULT_SECONDS = 60
_MOST_AT_ONCE = 6


def run_tests(
    marketplace: Marketplace, plugins: list[Plugin], run_code: bool, seconds: float, progress: Progress
) -> ComponentReport:
    results = {plugin: _if_not_installable(marketplace, plugin) for plugin in plugins}
    if local := [plugin for plugin, result in results.items() if not result]:
        claude = Probe.prepare(run_code=run_code, needs=["marketplace"]).claude
        needed = [member for plugin in local for member in with_dependencies(marketplace, plugin)]
        with scratch_claude(claude) as first:
            clone = SnapshotClone(first, marketplace, needed, run_code)
            test = partial(
                _test_plugin, clone, marketplace, claude=claude, run_code=run_code, seconds=seconds
            )
            runs = [partial(test, plugin) for plugin in local]
            at_once = min(_MOST_AT_ONCE, (os.cpu_count() or 1) + 1)
            results |= zip(local, run_concurrently(runs, at_once, progress, grace_seconds=5), strict=True)
    findings = [
        replace(verdict, plugin=plugin.name, about=cause_in(verdict.details))
        for plugin, verdicts in results.items()
        for verdict in verdicts
    ]
    return ComponentReport(
        command="test",
        root=marketplace.root,
        checked=f"marketplace {marketplace.name}",
        plugin_count=len(plugins),
        findings=findings,
        inherited={plugin.name: 0 for plugin in plugins},
    )


def run_tests_since(
    marketplace: Marketplace,
    plugins: list[Plugin],
    ref: str,
    only_new: bool,
    test: Callable[[Marketplace, list[Plugin]], ComponentReport],
) -> ComponentReport:
    """Run `test` on those of `plugins` whose files or [test] table changed since `ref`.

    With `only_new`, failures that `ref` has too are left out.
    """
    with before_this_branch(marketplace.root, ref) as root:
        baseline = Baseline(root, marketplace)
        # The branch may be the one that corrects dtm.toml or the catalog. Then every failure is new.
        settings: dict[str, TrialSettings] = {}
        with suppress(DtmError):
            settings = baseline.earlier.config.tests
        changed = baseline.changed(
            plugins, ref, lambda name: settings.get(name) != marketplace.config.tests.get(name)
        )
        report = test(marketplace, changed)
        if not only_new:
            return report
        failing = baseline.earlier_plugins(verdict.plugin or "" for verdict in report.of("error"))
        failed_before = []
        with suppress(DtmError):
            earlier = Marketplace.open(root)
            failed_before = test(earlier, [earlier.by_name[was.name] for was in failing.values()]).of("error")
        new = baseline.new_findings(report.findings, failed_before)
    left_out = Counter(verdict.plugin for verdict in report.findings)
    left_out.subtract(verdict.plugin for verdict in new)
    return replace(report, findings=new, inherited={name: left_out[name] for name in report.inherited})


def _if_not_installable(marketplace: Marketplace, plugin: Plugin) -> list[Finding]:
    """The verdicts for a plugin that cannot be installed here, or none if it can."""
    needed = with_dependencies(marketplace, plugin)
    elsewhere = [member.name for member in needed if remote_of(member)]
    elsewhere += [
        dependency.name
        for member in needed
        for dependency in dependencies_of(member)
        if not dependency.is_within(marketplace)
    ]
    if elsewhere:
        whose = "It has" if remote_of(plugin) else f"Its dependency {elsewhere[0]} has"
        return [
            not_tried(component, f"{whose} a remote source.") for component in _components_or_whole(plugin)
        ]
    try:
        for member in needed:
            publishable_files(marketplace.by_folder[member.folder], marketplace)
    except DtmError as error:
        return _all_failed(plugin, "The plugin cannot be published.", error.cause)
    return []


def _all_failed(plugin: Plugin, what: str, own_error: str = "") -> list[Finding]:
    return [failed(component, what, own_error) for component in _components_or_whole(plugin)]


def _components_or_whole(plugin: Plugin) -> list[Component]:
    """The plugin's components or, if it has none, one that stands for the whole plugin."""
    return inventory(plugin) or [_whole(plugin)]


def _whole(plugin: Plugin) -> Component:
    """A component that stands for the whole plugin."""
    assert plugin.entry
    return Component("plugin", plugin.name, plugin.entry.document.path, node=plugin.entry)


def _test_plugin(
    clone: SnapshotClone,
    marketplace: Marketplace,
    plugin: Plugin,
    claude: Claude,
    run_code: bool,
    seconds: float,
) -> list[Finding]:
    with scratch_claude(claude) as scratch:
        scratch.runs_code = run_code
        settings = marketplace.config.tests.get(plugin.name, TrialSettings())
        tested = PluginUnderTest(
            scratch, plugin, run_code, seconds, settings, known_tools=marketplace.config.known_tools
        )
        try:
            if problem := clone.install(plugin, scratch):
                # Its temporary folder has another name in each run.
                problem = re.sub(r"temp_\w+", "TEMP", problem.replace(str(scratch.config), "~/.claude"))
                return _all_failed(plugin, "The plugin does not install.", problem)
            tested.prepare(f"{plugin.name}@{marketplace.name}")
            return tested.reworded(_drive(tested))
        except HungError:
            return _all_failed(plugin, f"Claude Code hung with the plugin for {seconds:g} s.")


def _drive(tested: PluginUnderTest) -> list[Finding]:
    """Try every component of an installed plugin, and return the verdicts."""
    plugin = tested.plugin
    errors = load_errors(tested.scratch, plugin)
    files = HookFiles(tested)
    if tested.run_code and any("resume" in hook.when for hook in Hooks.of(plugin).components()):
        # So that there is a conversation to resume.
        tested.play(Scenario())
    # Hooks come first, since one may install what a server needs.
    code_verdicts = try_hooks(tested, files, errors)
    code_verdicts += try_mods(tested, files, _is_bundled_mod(plugin))
    verdicts, recording = prompts.try_prompts(tested)
    verdicts += prompts.judge_inline_shell(plugin, verdicts) + code_verdicts + servers.try_servers(tested)
    verdicts += [
        not_tried(other, reason)
        for other in _unjudged(plugin, verdicts)
        if (reason := tested.why_skipped(other))
    ]
    if not recording.has_loaded(plugin.name):
        return _all_failed(plugin, "The plugin does not load.", "\n".join(errors) or recording.last_line)
    return verdicts + _judge_others(plugin, verdicts, errors, recording.log)


def _judge_others(plugin: Plugin, judged: list[Finding], errors: list[str], log: str) -> list[Finding]:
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
            verdicts.append(passed(component, f"Claude Code reports no error for it.{reservation}"))
    failures = [verdict for verdict in judged + verdicts if verdict.severity == "error"]
    if untold := [error for error in errors if not any(_tells_of(failure, error) for failure in failures)]:
        verdicts.append(
            failed(_whole(plugin), "Claude Code reports an error for the plugin.", "\n".join(untold))
        )
    return verdicts


def _tells_of(failure: Finding, error: str) -> bool:
    """Whether `failure` already reports Claude Code's `error`: by quoting its end, or for a server or mod in its own words."""
    is_quoted = bool(failure.details) and failure.details.rpartition("\n")[2] in error
    is_same_kind = failure.rule in (McpServers.name, Mods.name) and failure.rule in error.lower()
    return is_quoted or error in failure.details or is_same_kind


def _unjudged(plugin: Plugin, judged: list[Finding]) -> list[Component]:
    done = {verdict.component for verdict in judged}
    return [component for component in inventory(plugin) if component not in done]


def _is_bundled_mod(plugin: Plugin) -> bool:
    with suppress(DtmError):
        is_mod = Mods.of(plugin).is_present
        return is_mod and not dependencies_of(plugin) and runs_only_bundled_code(read_copy(plugin))
    return False
