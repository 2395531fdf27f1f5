"""The commit and tags of `bump --tag`. If it is interrupted, running it again finishes them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from defer_tools_cli.components.plugin import MANIFEST, Plugin
from defer_tools_cli.editing.change import Change
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.releases import tagged_versions
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.vcs import git
from defer_tools_cli.vcs.history import require_history

_SUBJECT = "Release "


def unfinished_release(marketplace: Marketplace) -> dict[str, str]:
    """The version of each plugin that still lacks its tag, if HEAD is an interrupted release's commit."""
    options = ("--no-show-signature", "--encoding=UTF-8", "--format=%s")
    subject = git.ask("log", "-1", *options, cwd=marketplace.root) or ""
    tags = subject.removeprefix(_SUBJECT).split(", ") if subject.startswith(_SUBJECT) else []
    tagged = tagged_versions(marketplace.tree) if tags else {}
    pairs = (tag.rpartition("--v")[::2] for tag in tags)
    return {
        name: version
        for name, version in pairs
        if name in marketplace.by_name and version not in tagged.get(name, ())
    }


def plan_release(
    marketplace: Marketplace, change: Change, plugins: Sequence[Plugin], tags: list[str]
) -> list[str]:
    """Have `change` end with a commit of its files, and the tags. Returns warnings."""
    root, paths = marketplace.root, [step.path for step in change.steps]
    require_history(marketplace.tree.root)
    existing = set(git.run("tag", "--list", cwd=root).split())
    for tag in tags:
        if tag in existing or git.ask("check-ref-format", f"refs/tags/{tag}", cwd=root) is None:
            raise DtmError(
                f"The tag {tag} exists already, or git allows no such name.", "Choose another version."
            )
    untracked = set(paths) - set(git.run("ls-files", "-z", "--", *paths, cwd=root).split("\0"))
    # The catalog may hold edits that belong to other plugins.
    catalog = change.real_path(marketplace.catalog.path)
    if untracked or (catalog in paths and _uncommitted(marketplace, catalog)):
        raise DtmError(
            f"{min(untracked or [catalog])} has changes that are not committed.", "Commit them first."
        )
    change.finish = partial(_commit_and_tag, root, paths, tags)
    return [
        f"{plugin.name} has uncommitted changes, which the tag does not include."
        for plugin in plugins
        if any(
            not line.endswith(MANIFEST) or not paths
            for line in _uncommitted(marketplace, plugin.folder or ".")
        )
    ]


def _commit_and_tag(root: Path, paths: list[str], tags: list[str]) -> None:
    before = git.run("rev-parse", "HEAD", cwd=root)
    try:
        if paths and git.run("diff", "--name-only", "HEAD", "--", *paths, cwd=root):
            git.run(
                "commit",
                "--quiet",
                "--only",
                f"--message={_SUBJECT}{', '.join(tags)}",
                "--",
                *paths,
                cwd=root,
            )
        _tag(root, paths, tags)
    except KeyboardInterrupt:
        # A commit that was made stays, and so needs its tags.
        if git.run("rev-parse", "HEAD", cwd=root) != before:
            _tag(root, paths, tags)
        raise
    except git.GitError as error:
        if git.run("rev-parse", "HEAD", cwd=root) == before:
            raise
        raise DtmError(
            f"The release is committed, but not tagged. {error.cause}\nRun the command again to finish it."
        ) from error


def _tag(root: Path, paths: list[str], tags: list[str]) -> None:
    """Create those of `tags` that do not exist yet, after bringing the index up to date for `paths`."""
    if paths:
        # git may have been stopped between its commit and its update of the index.
        git.run("reset", "--quiet", "--", *paths, cwd=root)
    for tag in sorted(set(tags) - set(git.run("tag", "--list", cwd=root).split())):
        git.run("tag", "--annotate", f"--message={tag}", "--", tag, cwd=root)


def _uncommitted(marketplace: Marketplace, path: str) -> list[str]:
    """The lines of `git status --porcelain` for `path`."""
    options = ("--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=none", "--no-renames")
    return git.run("status", *options, "--", path, cwd=marketplace.root).split("\0")[:-1]
