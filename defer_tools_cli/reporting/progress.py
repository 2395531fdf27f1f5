"""The callback through which a long task reports its progress without knowing the terminal."""

from collections.abc import Callable

# Called with the amount done and the total, which is None while unknown.
Progress = Callable[[int, int | None], None]


def unreported(done: int, total: int | None) -> None:
    """The Progress for callers that show none."""
