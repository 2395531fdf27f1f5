"""What dtm tells its user from any layer: expected failures, progress, and names in messages."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

# Called with the amount done and the total, which is None while unknown.
Progress = Callable[[int, int | None], None]


def unreported(done: int, total: int | None) -> None:
    """The Progress for callers that show none."""


class DtmError(Exception):
    """A failure that the user can fix: its cause, and the next step."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step


def near_miss(word: str, known: Iterable[str], likeness: float = 0.8) -> str | None:
    """The known name that `word` was probably meant to be, or None if none is similar enough."""
    by_skeleton = {_skeleton(name): name for name in sorted(known, reverse=True)}
    matches = get_close_matches(_skeleton(word[:200]), by_skeleton, n=1, cutoff=likeness)
    return by_skeleton[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], otherwise: str = "", likeness: float = 0.7) -> str:
    """A "Did you mean ...?" hint if a known name is similar to `word`, else `otherwise`."""
    meant = near_miss(word, known, likeness)
    return f"Did you mean {meant}?" if meant else otherwise


def first_few(names: Sequence[str], most: int = 1) -> str:
    """The first `most` names and a count of the rest, as in "a, b and 3 more"."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")


def _skeleton(name: str) -> str:
    """`name` in lower case, without hyphens and underscores."""
    return name.lower().replace("-", "").replace("_", "")


def counted(count: int, noun: str) -> str:
    """A count with its noun in the singular or plural, as in "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
