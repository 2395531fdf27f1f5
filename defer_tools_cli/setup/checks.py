"""The outcome of looking at one thing in the user's set-up."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "failure"]
    message: str
    fix: str = ""


def all_pass(checks: list[Check]) -> bool:
    return all(check.status != "failure" for check in checks)
