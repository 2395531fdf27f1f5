"""The exception for expected failures, which the command line catches and prints."""


class DtmError(Exception):
    """A failure that the user can fix: its cause, and the next step."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.next_step = next_step
