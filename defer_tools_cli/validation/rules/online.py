"""Whether remote sources exist."""

from functools import partial

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import Progress
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.reachability import why_unreachable
from defer_tools_cli.validation.rule import Group, Rule

SOURCE_UNREACHABLE = Rule(
    "source-unreachable",
    "error",
    Group.SOURCES,
    finds="With --online: a remote source, ref, commit or version that is not there.",
    effect="The plugin does not install.",
    fix="Correct the address, or remove the entry.",
)


_AT_ONCE = 12


def check_online(checker: Checker, plugins: list[Plugin], progress: Progress) -> None:
    remotes = [(plugin, remote) for plugin in plugins if (remote := remote_of(plugin))]
    problems = run_concurrently(
        [partial(why_unreachable, remote) for _, remote in remotes], _AT_ONCE, progress
    )
    for (plugin, remote), problem in zip(remotes, problems, strict=True):
        if problem:
            checker.plugin = plugin.name
            checker.at_value(SOURCE_UNREACHABLE, remote.node, f"{remote}: {problem.rstrip('.')}.")
