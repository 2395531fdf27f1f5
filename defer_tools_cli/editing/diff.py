"""Showing how a file changes."""

import re
from collections.abc import Iterable, Iterator
from difflib import unified_diff

from defer_tools_cli.formats.secrets import Redacted, without_secrets
from defer_tools_cli.system.blobs import Blob, Content, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES
from defer_tools_cli.system.paths import join
from defer_tools_cli.vcs.texts import diff_hunks

# difflib's time grows with the square of a file's lines, and git costs a process for each file.
_MOST_LINES_FOR_DIFFLIB = 500
# A header ends in the file's path, whose suffix decides how secrets are looked for.
_FILE_HEADER = re.compile(r"^(--- (?:a/.+|/dev/null)\n\+\+\+ (?:b/.+|/dev/null))$", re.MULTILINE)
_LINE = re.compile(r".*\n|.+")


def diff_file(path: str, old: Content | None, new: Content | None) -> Iterator[str]:
    if new and new.is_link:
        yield f"link {path} -> {new.text(path)}"
        return
    if old and new and old.executable != new.executable:
        yield f"{'set' if new.executable else 'clear'} the executable bit of {path}"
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


def hide_secrets(lines: Iterable[str]) -> list[str]:
    """The lines of a diff, of any number of files, with their secrets hidden."""
    text = "\n".join(lines)
    before, *pieces = _FILE_HEADER.split(text)
    shown = without_secrets("", before)
    for header, hunks in zip(pieces[::2], pieces[1::2], strict=True):
        shown += header + without_secrets(header.removesuffix("\n+++ /dev/null"), hunks)
    return [Redacted(line) for line in shown.split("\n")] if text else []


def _hunks(before: str, after: str) -> list[str]:
    """The lines of a unified diff, from its first @@ on."""
    if min(before.count("\n"), after.count("\n")) > _MOST_LINES_FOR_DIFFLIB:
        return diff_hunks(before, after)
    hunks = []
    for line in list(unified_diff(_LINE.findall(before), _LINE.findall(after)))[2:]:
        hunks += [line] if line.endswith("\n") else [line, "\\ No newline at end of file"]
    return hunks
