"""A marketplace's limits on what its plugins may be and do."""

import posixpath
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from defer_tools_cli.audit.inventory import Subject
from defer_tools_cli.audit.licences import RECOGNISED, is_allowed, is_one_id
from defer_tools_cli.audit.risks import UNPINNED
from defer_tools_cli.components.registry import KINDS_BY_NAME
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import ListOf, Record, keys_with
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG, read_toml
from defer_tools_cli.marketplace.dependencies import dependencies_of
from defer_tools_cli.marketplace.origin import BUNDLED
from defer_tools_cli.reporting.errors import DtmError
from defer_tools_cli.reporting.spelling import did_you_mean, near_miss
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.validation.rule import Group, Rule


def _breach(name: str, finds: str) -> Rule:
    fix = "Change the plugin, or name it in a [[policy.exceptions]]."
    return Rule(f"policy-{name}", "error", Group.AUDIT, finds, "The plugin breaks the policy.", fix)


POLICY_LICENSE = _breach("license", "A licence that `licenses` does not allow, or none.")
POLICY_HOST = _breach("host", "A host that `hosts` does not allow.")
POLICY_ORIGIN = _breach("origin", "A copy or remote source from a place that `origins` does not allow.")
POLICY_KIND = _breach("kind", "A kind of component that `kinds` does not allow.")
POLICY_PIN = _breach("pin", "With `require_pins`: a source or package that is not pinned.")
POLICY_UNCHECKED = Rule(
    "policy-unchecked",
    "error",
    Group.AUDIT,
    finds="A plugin whose files the policy needs, and which are out of sight.",
    effect="It may break the policy.",
    fix="Add --online, or name it in a [[policy.exceptions]].",
)
BREACHES = {
    rule.id
    for rule in (POLICY_LICENSE, POLICY_HOST, POLICY_ORIGIN, POLICY_KIND, POLICY_PIN, POLICY_UNCHECKED)
}

_EXCEPTION = Record(
    {"plugin": shapes.FILLED_TEXT, "rule": shapes.FILLED_TEXT}, {"reason": shapes.TEXT}, others="fatal"
)
_TABLE = Record(
    {},
    keys_with(shapes.TEXTS, "licenses hosts origins kinds")
    | {"require_pins": shapes.FLAG, "exceptions": ListOf(_EXCEPTION)},
    others="fatal",
)


@dataclass(frozen=True)
class Policy:
    """A list that is None sets no limit."""

    licenses: list[str] | None = None
    hosts: list[str] | None = None
    origins: list[str] | None = None
    kinds: list[str] | None = None
    require_pins: bool = False
    exceptions: list[dict[str, str]] = field(default_factory=list)

    @classmethod
    def from_table(cls, table: Any, file: str) -> "Policy":
        """A mistake is refused, since a limit that is ignored looks just like one that is kept."""
        for fault in _TABLE.faults(table):
            place = ".".join(map(str, ["policy", *fault.path]))
            raise DtmError(
                f"In {file}, {place} {fault.problem}.",
                did_you_mean(str(fault.path[-1]), fault.known) if fault.known else "",
            )
        if unknown := [kind for kind in table.get("kinds", ()) if kind not in KINDS_BY_NAME]:
            raise DtmError(
                f"In {file}, {unknown[0]} is no kind of component.",
                f"The kinds are {', '.join(KINDS_BY_NAME)}.",
            )
        if addresses := [host for host in table.get("hosts", ()) if "/" in host]:
            raise DtmError(
                f"In {file}, {addresses[0]} is no host.", "Give just the name, as in api.example.com."
            )
        if misspelt := [licence for licence in table.get("licenses", ()) if not is_one_id(licence)]:
            raise DtmError(
                f'In {file}, "{misspelt[0]}" is no SPDX id.',
                did_you_mean(misspelt[0], RECOGNISED, 'Give each in full, as in ["MIT", "ISC"].', 0.85),
            )
        return cls(**table)

    @classmethod
    def of(cls, marketplace: Marketplace) -> "Policy":
        for key in marketplace.config.unknown_keys:
            if near_miss(key.lower(), ("policy", "policies"), 0.8):
                raise DtmError(f"{CONFIG} has [{key}], which sets no limit.", "Did you mean [policy]?")
        return cls.from_table(marketplace.config.policy, CONFIG)

    @classmethod
    def from_file(cls, path: str) -> "Policy":
        try:
            data = read_toml(Path(path))
        except UnreadableError as error:
            raise DtmError(error.cause, "--policy takes a TOML file with a [policy] table.") from error
        return cls.from_table(
            data.get("policy", {key: value for key, value in data.items() if key != "format"}), path
        )

    def excuses(self, finding: Finding) -> bool:
        return any(
            each["plugin"] == finding.plugin and each["rule"] == finding.rule for each in self.exceptions
        )

    def check(self, checker: Checker, subject: Subject) -> None:
        """Call it after the checks for risks, whose findings it reads."""
        found, entry = subject.inventory, subject.plugin.entry
        assert entry
        if self.licenses is not None:
            for licence in (each for each in found.licences if not is_allowed(each.value, self.licenses)):
                checker.at_line(
                    POLICY_LICENSE, licence.file, licence.line, f"The licence {licence.value} is not allowed."
                )
            if found.is_known and not found.licences:
                checker.at_value(POLICY_LICENSE, entry["name"], "The plugin has no licence.")
        for host in (each for each in found.hosts if not _is_among(each.value, self.hosts)):
            checker.at_line(POLICY_HOST, host.file, host.line, f"The host {host.value} is not allowed.")
        for component in (each for each in subject.components if not _is_among(each.kind, self.kinds)):
            checker.at_line(
                POLICY_KIND,
                component.file,
                component.line,
                f"A component of the kind {component.kind} is not allowed.",
            )
        source = subject.origin.source if subject.origin else BUNDLED
        if source != BUNDLED and not _is_among(
            _plain_address(source.location), self.origins and list(map(_plain_address, self.origins))
        ):
            checker.at_value(
                POLICY_ORIGIN,
                entry["source"],
                f"The origin {without_credentials(source.location)} is not allowed.",
            )
        for unpinned in (
            [each for each in checker.findings if each.rule == UNPINNED.id] if self.require_pins else ()
        ):
            checker.at_line(POLICY_PIN, unpinned.file, unpinned.line, unpinned.message)
        if (self.licenses, self.hosts, self.kinds) != (None, None, None):
            _check_all_was_seen(checker, subject, entry)


def _check_all_was_seen(checker: Checker, subject: Subject, entry: Node) -> None:
    if not subject.inventory.is_known:
        checker.at_value(
            POLICY_UNCHECKED, entry["source"], "Its files were not seen, so the policy cannot be checked."
        )
    here = entry.document.root.text("name")
    for needed in (
        each for each in dependencies_of(subject.plugin) if each.marketplace and each.marketplace != here
    ):
        message = (
            f"Its dependency {needed.name} is in {needed.marketplace}, where the policy cannot be checked."
        )
        checker.at_value(
            POLICY_UNCHECKED,
            entry["name"],
            message,
            "Add it here, or name the plugin in a [[policy.exceptions]].",
        )


def _is_among(value: str, patterns: list[str] | None) -> bool:
    return patterns is None or any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)


def _plain_address(address: str) -> str:
    """host/path, however it was written. `..` is resolved, so that it cannot lead out of an allowed folder."""
    bare = re.sub(
        r"^(?:[\w+]+://(?:[^/@]*@)?|[\w.-]+@([\w.-]+):)",
        lambda found: f"{found[1]}/" if found[1] else "",
        address,
    )
    return posixpath.normpath(unquote(bare)).removesuffix(".git")
