"""Showing how a file changes."""

from collections.abc import Iterator

from defer_tools_cli.system.blobs import Blob, Content, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES
from defer_tools_cli.system.paths import join

# difflib's time grows with the square of this, and git's does not.
_MOST_LINES_FOR_DIFFLIB = 500


def diff_file(path: str, old: Content | None, new: Content | None) -> Iterator[str]:
    if new and new.is_link:
        yield f"link {path} -> {new.text(path)}"
        return
    if old and new and old.executable != new.executable:
        yield f"{'set' if new.executable else 'clear'} the run bit of {path}"
    sides = [side or Blob(b"") for side in (old, new)]
    if sides[0].has_bytes_of(sides[1]):
        return
    texts = [side.text(path) for side in sides if side.size <= MAX_TEXT_BYTES]
    if len(texts) < len(sides) or any("\0" in text for text in texts):
        yield f"binary file {path} differs"
        return
    yield f"--- a/{path}" if old else "--- /dev/null"
    yield f"+++ b/{path}" if new else "+++ /dev/null"
    yield from (line.rstrip("\r\n") for line in _hunks(*texts))


def diff_files(folder: str, old: Files, new: Files) -> Iterator[str]:
    for name in sorted(old | new):
        if old.get(name) != new.get(name):
            yield from diff_file(join(folder, name), old.get(name), new.get(name))


def _hunks(before: str, after: str) -> list[str]:
    from difflib import unified_diff

    from defer_tools_cli.vcs.texts import diff_hunks

    if min(before.count("\n"), after.count("\n")) > _MOST_LINES_FOR_DIFFLIB:
        return diff_hunks(before, after)
    return list(unified_diff(before.splitlines(keepends=True), after.splitlines(keepends=True)))[2:]
