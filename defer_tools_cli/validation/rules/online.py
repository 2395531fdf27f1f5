"""Whether remote sources exist."""

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting.progress import Progress
from defer_tools_cli.validation.checker import Checker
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
    # These take longer to import than an offline run takes in all.
    from concurrent.futures import ThreadPoolExecutor, as_completed

    from defer_tools_cli.validation.reachability import why_unreachable

    remotes = [(plugin, remote) for plugin in plugins if (remote := remote_of(plugin))]
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        asked = {pool.submit(why_unreachable, remote): (plugin, remote) for plugin, remote in remotes}
        for done, answer in enumerate(as_completed(asked), 1):
            progress(done, len(asked))
            if problem := answer.result():
                plugin, remote = asked[answer]
                checker.plugin = plugin.name
                checker.at_value(SOURCE_UNREACHABLE, remote.node, f"{remote}: {problem.rstrip('.')}.")
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
