"""Where an entry's plugin comes from, and whether it is there."""

import json
import re
from functools import partial

from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.addresses import (
    OWNER_REPO,
    is_archive_url,
    is_git_url,
    is_url,
    without_credentials,
)
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import TEXT, Record, Shape, matching, shown, text_that
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.remote import remote_of
from defer_tools_cli.reporting import Progress
from defer_tools_cli.system.concurrency import run_concurrently
from defer_tools_cli.system.paths import join, normalized
from defer_tools_cli.validation.checker import Checker, prefix_repair
from defer_tools_cli.validation.reachability import why_unreachable
from defer_tools_cli.validation.rule import Group, Rule
from defer_tools_cli.validation.rules.files import check_shape

SOURCE_INVALID = Rule(
    "source-invalid",
    "error",
    Group.SOURCES,
    finds="A source of an unknown type, or with a missing or malformed field.",
    effect="The plugin does not install.",
    fix="Correct the source.",
)
SOURCE_PREFIX = Rule(
    "source-prefix",
    "error",
    Group.SOURCES,
    finds="A relative source that does not start with ./",
    effect="The plugin does not install.",
    fix="Start the path with ./",
    fixable=True,
)
SOURCE_MISSING = Rule(
    "source-missing",
    "error",
    Group.SOURCES,
    finds="A relative source that is not a folder in the marketplace.",
    effect="The plugin does not install.",
    fix="Give the folder's path from the marketplace's root.",
)
SOURCE_UNPINNED = Rule(
    "source-unpinned",
    "note",
    Group.SOURCES,
    finds="A git or archive source with no commit or digest.",
    effect="Users get whatever its owner publishes next.",
    fix="Add `sha` or `sha256`, as `dtm add --link` does.",
)
SOURCE_CREDENTIALS = Rule(
    "source-credentials",
    "warning",
    Group.SOURCES,
    finds="A password or token in a source's address.",
    effect="Everyone who adds the marketplace can read it.",
    fix="Remove it, and let users' own git credentials apply.",
    is_about_secrets=True,
)


_GIT = {"source": TEXT, "ref": TEXT, "sha": matching("40 lower-case hex digits", "[0-9a-f]{40}")}
_TYPES: dict[str, Shape] = {
    "github": Record({"repo": text_that("owner/repo", OWNER_REPO.fullmatch)}, _GIT),
    "url": Record({"url": text_that("a git address", is_git_url)}, _GIT),
    "git-subdir": Record(
        {
            "url": text_that(
                "a git address or owner/repo", lambda url: is_git_url(url) or OWNER_REPO.fullmatch(url)
            ),
            "path": text_that(
                "a folder in the repository", lambda path: path and ".." not in re.split(r"[/\\]", path)
            ),
        },
        _GIT,
    ),
    "npm": Record(
        {"package": text_that("an npm package", lambda name: name and ".." not in name)},
        {
            "source": TEXT,
            "version": TEXT,
            "registry": text_that(
                "an http(s) URL", lambda url: url.startswith(("http://", "https://")) and is_url(url)
            ),
        },
    ),
    "archive": Record(
        {
            "url": text_that(
                "an https URL on a host that is not loopback, link-local or a cloud metadata service",
                is_archive_url,
            )
        },
        {"source": TEXT, "sha256": matching("64 hex digits", "[0-9a-fA-F]{64}")},
    ),
    "command": Record(
        {
            "command": matching(
                "1 to 500 printable ASCII characters, with no four spaces in a row", "(?!.*    )[ -~]{1,500}"
            )
        },
        {
            "source": TEXT,
            "timeout": Shape(
                (int, float), "whole seconds, from 1 to 600", lambda time: 0 < time <= 600 and time % 1 == 0
            ),
            "mode": shapes.one_of("copy", "link"),
        },
    ),
}
_UNKNOWN = Record({"source": shapes.one_of(*_TYPES)})
_HINTS = {"git": 'Use the type "url".'} | dict.fromkeys(
    ("local", "directory"), 'Write a path: "source": "./folder".'
)
_PINS = dict.fromkeys(("github", "url", "git-subdir"), "sha") | {"archive": "sha256"}


def check_source(checker: Checker, marketplace: Marketplace, plugin: Plugin, source: Node) -> None:
    if isinstance(source.value, str):
        _check_relative(checker, marketplace, plugin, source)
    elif isinstance(source.value, dict):
        kind = source.text("source")
        check_shape(checker, SOURCE_INVALID, source, _TYPES.get(kind, _UNKNOWN), _HINTS.get(kind, ""))
        if kind in _PINS and not source.has(_PINS[kind]):
            checker.at_value(SOURCE_UNPINNED, source, f"The source has no {_PINS[kind]}.")
        if without_credentials(source.text("url")) != source.text("url"):
            checker.at_value(SOURCE_CREDENTIALS, source["url"], "The address holds credentials.")


def _check_relative(checker: Checker, marketplace: Marketplace, plugin: Plugin, source: Node) -> None:
    """Check a source that is a path within the marketplace."""
    text: str = source.value
    tree, plugin_root = marketplace.tree, marketplace.plugin_root
    is_bare = plugin_root is not None and "/" not in text
    under_root = join(plugin_root, normalized(text) or "") if plugin_root else None
    if "\\" in text:
        message = f"{shown(text)} has a backslash."
        checker.at_value(SOURCE_INVALID, source, message, "Write / on every system.")
    elif plugin.folder is None:
        message = f"{shown(text)} is not a path inside the marketplace."
        fix = "Start at the folder that holds .claude-plugin, with ./"
        checker.at_value(SOURCE_INVALID, source, message, fix)
    elif not plugin.is_present and (remote := _as_remote(text)):
        fix = f"If it is a repository, write it as an object: {json.dumps(remote)}."
        checker.at_value(
            SOURCE_PREFIX, source, "A source that is a string must be a path that starts with ./", fix
        )
    elif not text.startswith("./") and text != "." and not is_bare:
        is_plain = plugin.is_present and not (under_root and tree.kind(under_root))
        repair = prefix_repair(source) if is_plain else None
        checker.at_value(SOURCE_PREFIX, source, f"{shown(text)} does not start with ./", repair=repair)
    elif tree.kind(plugin.folder) is not None and not plugin.is_present:
        checker.at_value(SOURCE_MISSING, source, f"{shown(text)} is not a folder.")
    elif not plugin.is_present:
        other = tree.in_other_case(plugin.folder)
        fix = f"Check the letter case: it is ./{other}." if other else ""
        if under_root and tree.kind(under_root):
            fix = f"pluginRoot applies only to bare names. Write ./{under_root}."
        checker.at_value(SOURCE_MISSING, source, f"There is no folder {plugin.folder}.", fix)


def _as_remote(text: str) -> dict[str, str] | None:
    """The source that is meant by a repository's address, or by npm's shorthand for one."""
    address, _, ref = without_credentials(text).removeprefix("github:").partition("#")
    pin = {"ref": ref} if ref else {}
    if text.startswith("."):
        return None
    if OWNER_REPO.fullmatch(address):
        return {"source": "github", "repo": address} | pin
    return {"source": "url", "url": address} | pin if is_git_url(address) else None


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
    questions = [partial(why_unreachable, remote) for _, remote in remotes]
    problems = run_concurrently(questions, _AT_ONCE, progress)
    for (plugin, remote), problem in zip(remotes, problems, strict=True):
        if problem:
            checker.plugin = plugin.name
            checker.at_value(SOURCE_UNREACHABLE, remote.node, f"{remote}: {problem.rstrip('.')}.")
