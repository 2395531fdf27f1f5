"""Carrying a local patch over to a new release of its upstream."""

from typing import Any, NamedTuple

from defer_tools_cli.authoring.copies import manifest_of
from defer_tools_cli.formats import jsonedit
from defer_tools_cli.system.blobs import Blob, Content, Files
from defer_tools_cli.system.files import MAX_TEXT_BYTES, encode, newline_of
from defer_tools_cli.system.paths import parents_of
from defer_tools_cli.vcs.texts import merge_texts


class Merge(NamedTuple):
    """The result of a three-way merge. `files` is valid only if there are no `conflicts`."""

    files: Files
    conflicts: list[str]


def merge_files(base: Files, ours: Files, theirs: Files) -> Merge:
    """Merge our and their changes to `base`, file by file."""
    base, ours = _following_moves(base, ours, theirs)
    merged, conflicts = {}, []
    for name in sorted(base | ours | theirs):
        was, mine, new = base.get(name), ours.get(name), theirs.get(name)
        if was == mine or mine == new:
            result = new
        elif was == new:
            result = mine
        elif not (was and mine and new and (result := _merge_file(name, was, mine, new))):
            conflicts.append(name)
            continue
        if result:
            merged[name] = result
    # One side may have a file where the other has a folder.
    conflicts += sorted({parent for name in merged for parent in parents_of(name)} & merged.keys())
    return Merge(merged, conflicts)


def merge_fields(base: dict[str, Any], ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any] | None:
    """Merge our and their changes to an object by key, or return None if they conflict on one."""
    if any(
        base.get(key) not in (ours.get(key), theirs.get(key)) and ours.get(key) != theirs.get(key)
        for key in base | ours | theirs
    ):
        return None
    sides = {key: theirs if base.get(key) == ours.get(key) else ours for key in ours | theirs}
    return {key: side[key] for key, side in sides.items() if key in side}


def with_line_ends_of(was: Content, mine: Content, name: str) -> Content:
    """`mine` converted to the line ends of `was`, if both are text."""
    # Otherwise a copy that an editor saved with other line ends would differ on every line.
    if any(side.is_link or side.size > MAX_TEXT_BYTES for side in (was, mine)):
        return mine
    newline, text = newline_of(was.text(name)), mine.text(name)
    if newline == newline_of(text) or "\0" in text:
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


def _merge_file(name: str, was: Content, mine: Content, new: Content) -> Content | None:
    """The three-way merge of one file that both sides changed, or None if they conflict."""
    if any(side.is_link or side.size > MAX_TEXT_BYTES for side in (was, mine, new)):
        return None
    executable = new.executable if was.executable == mine.executable else mine.executable
    manifests = [manifest_of({name: side}) for side in (was, mine, new)]
    # By key, since changes in neighbouring lines would conflict.
    if all(manifests) and (fields := merge_fields(*filter(None, manifests))):
        return Blob(encode(jsonedit.rewrite(mine.text(name), fields)), executable)
    data = merge_texts(was, with_line_ends_of(was, mine, name), new)
    return None if data is None else Blob(data, executable)
