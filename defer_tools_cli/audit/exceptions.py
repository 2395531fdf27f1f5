"""A policy's exceptions: which findings each one excuses, and until when."""

from contextlib import suppress
from datetime import date
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.shapes import Record, keys_with
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import join
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.validation.rule import Group, Rule

EXCEPTION_UNUSED = Rule(
    "exception-unused",
    "note",
    Group.AUDIT,
    finds="An exception under [[policy.exceptions]] that excuses nothing.",
    effect="It would excuse a later change that no one has reviewed.",
    fix="Remove it, or correct its plugin, rule, host or file.",
)
EXCEPTION_EXPIRED = Rule(
    "exception-expired",
    "note",
    Group.AUDIT,
    finds="An exception whose `expires` date has passed.",
    effect="What it excused is reported again.",
    fix="Change the plugin and remove the exception, or give it a later date.",
)
EXCEPTION_SHAPE = Record(
    keys_with(shapes.FILLED_TEXT, "plugin rule"),
    keys_with(shapes.FILLED_TEXT, "host file expires") | {"reason": shapes.TEXT},
    others="fatal",
)


class PolicyException(NamedTuple):
    """One [[policy.exceptions]] table. `host` and `file` are glob patterns, and it holds through the day `expires`."""

    plugin: str
    rule: str
    host: str = ""
    file: str = ""
    expires: date | None = None
    reason: str = ""

    @classmethod
    def from_table(cls, table: dict[str, Any], policy_file: str) -> "PolicyException":
        if "expires" not in table:
            return cls(**table)
        with suppress(ValueError):
            return cls(**table)._replace(expires=date.fromisoformat(table["expires"][:10]))
        raise DtmError(
            f"In {policy_file}, the exception for {table['plugin']} expires on {table['expires']}, which is no date.",
            "Write it as in expires = 2027-06-30.",
        )

    @property
    def is_expired(self) -> bool:
        return self.expires is not None and self.expires < date.today()

    def is_about(self, finding: Finding, plugin_folder: str) -> bool:
        """Whether it names `finding`, expired or not."""
        return (
            (self.plugin, self.rule) == (finding.plugin, finding.rule)
            and (not self.host or bool(finding.subject and fnmatchcase(finding.subject, self.host.lower())))
            and self.covers_file(finding.file, plugin_folder)
        )

    def covers_file(self, path: str, plugin_folder: str) -> bool:
        """Whether it holds for the file `path`. Its own `file` is from the plugin's folder or the marketplace's."""
        file = self.file.removeprefix("./").rstrip("/")
        places = (join(start, file) + end for start in (plugin_folder, "") for end in ("", "/*"))
        return not self.file or any(fnmatchcase(path, place) for place in places)

    def __str__(self) -> str:
        narrowed = "".join(f", {part}" for part in (self.host, self.file) if part)
        return f"The exception for {self.plugin} ({self.rule}{narrowed})"
