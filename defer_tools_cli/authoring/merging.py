"""Carrying a local patch over to a new release of its upstream."""

from typing import Any, NamedTuple

from defer_tools_cli.audit.files import is_shell_script
from defer_tools_cli.authoring.copies import manifest_of
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.system.blobs import Blob, Content, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES, encode, newline_of
from defer_tools_cli.system.paths import parents_of
from defer_tools_cli.vcs.texts import merge_texts

_START_BYTES = 4096


class Conflict(NamedTuple):
    """A file that both sides changed. `marked` has conflict markers, and a side that deleted it is None."""

    marked: Content
    ours: Content | None
    theirs: Content | None
    # Whether the sides cannot be merged as text, so that `marked` only says how to choose one.
    is_binary: bool = False


class Merge(NamedTuple):
    """The result of a three-way merge. `files` lacks those in `conflicts`."""

    files: Files
    conflicts: dict[str, Conflict]


def merge_files(base: Files, ours: Files, theirs: Files) -> Merge:
    """Merge our and their changes to `base`, file by file. Line ends are no change, and ours are kept."""
    base, ours = _following_moves(base, ours, theirs)
    merged, conflicts = {}, {}
    for name in sorted(base | ours | theirs):
        result = _merge_file(name, base.get(name), ours.get(name), theirs.get(name))
        if isinstance(result, Conflict):
            conflicts[name] = result
        elif result:
            merged[name] = result
    # One side may have a file where the other has a folder.
    for clash in sorted({parent for name in merged for parent in parents_of(name)} & merged.keys()):
        del merged[clash]
        conflicts[clash] = _binary_conflict(
            ours.get(clash), theirs.get(clash), "The other side has a folder here."
        )
    return Merge(merged, conflicts)


def keeping_crlf(old: Files, new: Files) -> Files:
    """The `new` files, each with CRLF if it has that among the `old`. A script is left as it is, so that it runs."""
    return new | {
        name: with_line_ends_of(old[name], file, name)
        for name, file in new.items()
        if name in old
        and old[name] != file
        and _is_text(old[name])
        and b"\r\n" in old[name].head(_START_BYTES)
        and not is_shell_script(name, "")
        and file.head(2) != b"#!"
    }


def merge_fields(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any] | None:
    """Merge our and their changes to an object by key, or return None if they conflict on one."""
    merged = {}
    for key in ours | theirs:
        was, mine, new = base.get(key), ours.get(key), theirs.get(key)
        if mine != new and was not in (mine, new):
            return None
        side = theirs if mine == was else ours
        if key in side:
            merged[key] = side[key]
    return merged


def with_line_ends_of(was: Content, mine: Content, name: str) -> Content:
    """`mine` converted to the line ends of `was`, if both are text."""
    # Otherwise a copy that an editor saved with other line ends would differ on every line.
    if not (_is_text(was) and _is_text(mine)):
        return mine
    newline, text = newline_of(was.text(name)), mine.text(name)
    if newline == newline_of(text):
        return mine
    return Blob(encode(text.replace("\r\n", "\n").replace("\n", newline)), mine.executable)


def _following_moves(base: Files, ours: Files, theirs: Files) -> tuple[Files, Files]:
    """`base` and `ours`, with each edited file renamed if upstream moved it, unchanged, to one new path."""
    base, ours = dict(base), dict(ours)
    for old in sorted((base.keys() & ours.keys()) - theirs.keys()):
        if base[old] != ours[old]:
            places = [new for new in theirs.keys() - base.keys() - ours.keys() if theirs[new] == base[old]]
            if len(places) == 1:
                base[places[0]], ours[places[0]] = base.pop(old), ours.pop(old)
    return base, ours


def _merge_file(
    name: str, was: Content | None, mine: Content | None, new: Content | None
) -> Content | Conflict | None:
    """The three-way merge of one file. None stands for a file that is absent."""
    if was == mine:
        return new
    if _is_same(was, new, name) or _is_same(mine, new, name):
        return mine
    if _is_same(was, mine, name):
        return new and mine and with_line_ends_of(mine, new, name)
    if not all(_is_text(side) for side in (was, mine, new) if side):
        return _binary_conflict(mine, new, "This file cannot be merged as text.")
    kept = mine or new
    assert kept
    executable = new.executable if new and was and was.executable == kept.executable else kept.executable
    manifests = [manifest_of({name: side}) if side else None for side in (was, mine, new)]
    # By key, since changes in neighbouring lines would conflict.
    if all(manifests) and (fields := merge_fields(*filter(None, manifests))):
        return Blob(encode(jsonedit.rewrite(kept.text(name), fields)), executable)
    base, ours, theirs = (side.text(name).replace("\r\n", "\n") if side else "" for side in (was, mine, new))
    if mine and new:
        text, has_conflicts = merge_texts(base, ours, theirs)
    else:
        text, has_conflicts = _between_markers(ours if mine else None, theirs if new else None), True
    result = Blob(encode(text.replace("\n", newline_of(kept.text(name)))), executable)
    return Conflict(result, mine, new) if has_conflicts else result


def _binary_conflict(mine: Content | None, new: Content | None, why: str) -> Conflict:
    """A conflict whose marked text tells how to choose between the two sides."""
    ours, theirs = (
        f"{why} To keep this side, move the file ending in .{label} over this one." if side else None
        for side, label in ((mine, "local"), (new, "upstream"))
    )
    return Conflict(Blob(encode(_between_markers(ours, theirs))), mine, new, is_binary=True)


def _between_markers(ours: str | None, theirs: str | None) -> str:
    """Two whole texts as one conflict. None is a side that deleted the file."""
    first, second = (text.removesuffix("\n") + "\n" if text else "" for text in (ours, theirs))
    notes = [" (deleted: delete this file to agree)" if text is None else "" for text in (ours, theirs)]
    return f"<<<<<<< local{notes[0]}\n{first}=======\n{second}>>>>>>> upstream{notes[1]}\n"


def _is_same(one: Content | None, other: Content | None, name: str) -> bool:
    """Whether two files are the same apart from their line ends, or are both absent."""
    return one == other or bool(one and other and one == with_line_ends_of(one, other, name))


def _is_text(file: Content) -> bool:
    return not file.is_link and file.size <= MAX_TEXT_BYTES and b"\0" not in file.head(MAX_TEXT_BYTES)
