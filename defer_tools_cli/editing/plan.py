"""A change together with what to tell the user about it."""

from dataclasses import dataclass, field
from typing import Any

from defer_tools_cli.editing.change import Change


@dataclass(frozen=True)
class Plan:
    """A change, with what to tell the user about it. `data` is for scripts."""

    change: Change
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    next_step: str = ""
    data: dict[str, Any] = field(default_factory=dict)
