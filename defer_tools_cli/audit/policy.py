"""A marketplace's limits on what its plugins may be and do, and the exceptions to them."""

import glob
import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from defer_tools_cli.audit.inventory import AuditedPlugin, Inventory
from defer_tools_cli.audit.licences import RECOGNISED, is_allowed, is_one_id
from defer_tools_cli.audit.risks import PIN_NOT_JUDGED, SCRIPT_UNPARSED, UNPINNED
from defer_tools_cli.claude_code.permissions import includes, is_rule
from defer_tools_cli.components.registry import KINDS_BY_NAME
from defer_tools_cli.formats import shapes
from defer_tools_cli.formats.document import Node
from defer_tools_cli.formats.shapes import ListOf, Record, keys_with
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.config import CONFIG, TOP_LEVEL_KEYS, read_toml
from defer_tools_cli.marketplace.dependencies import dependencies_of
from defer_tools_cli.marketplace.origin import BUNDLED
from defer_tools_cli.reporting import DtmError, did_you_mean, near_miss
from defer_tools_cli.system.files import UnreadableError
from defer_tools_cli.system.paths import join
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.findings import Finding
from defer_tools_cli.validation.rule import Group, Rule

EXCEPTION_UNUSED = Rule(
    "exception-unused",
    "note",
    Group.AUDIT,
    finds="An exception under [[policy.exceptions]] that exempts nothing.",
    effect="It would exempt a later change that no one has reviewed.",
    fix="Remove it, or correct its plugin, rule, host or file.",
)
EXCEPTION_EXPIRED = Rule(
    "exception-expired",
    "note",
    Group.AUDIT,
    finds="An exception whose `expires` date has passed.",
    effect="What it exempted is reported again.",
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
            and (not self.host or bool(finding.about and fnmatchcase(finding.about, self.host.lower())))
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


def exception_table(plugin: str, rule: str, path: str) -> str:
    """The TOML that exempts what `rule` finds in one file."""
    fields = {"plugin": plugin, "rule": rule, "file": glob.escape(path)}
    return "[[policy.exceptions]]\n" + "".join(
        f"{key} = {toml_string(text)}\n" for key, text in fields.items()
    )


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _policy_rule(name: str, finds: str) -> Rule:
    fix = "Change the plugin, or add an exception for it under [[policy.exceptions]]."
    return Rule(f"policy-{name}", "error", Group.AUDIT, finds, "The plugin breaks the policy.", fix)


POLICY_LICENSE = _policy_rule(
    "license", "A licence that `licenses` does not allow, or none in a plugin from elsewhere."
)
POLICY_HOST = _policy_rule("host", "A host that `hosts` does not allow.")
POLICY_ORIGIN = _policy_rule("origin", "A copy or remote source from a place that `origins` does not allow.")
POLICY_KIND = _policy_rule("kind", "A kind of component that `kinds` does not allow.")
POLICY_TOOL = _policy_rule(
    "tool", "A rule in `allowed-tools` that allows more than `tools` does, or any hook that can approve."
)
POLICY_PIN = _policy_rule(
    "pin", "With `require_pins`: a source or package that is not pinned, or not judged."
)
POLICY_UNCHECKED = Rule(
    "policy-unchecked",
    "error",
    Group.AUDIT,
    finds="A plugin that cannot be checked against the policy: its files or a dependency's are absent or do not parse.",
    effect="It may break the policy.",
    fix="Add --online, or add an exception for it under [[policy.exceptions]].",
)
BREACHES = {
    rule.id
    for rule in (
        POLICY_LICENSE,
        POLICY_HOST,
        POLICY_ORIGIN,
        POLICY_KIND,
        POLICY_TOOL,
        POLICY_PIN,
        POLICY_UNCHECKED,
    )
}
# With `require_pins`, each of these risks is reported as the violation beside it, and not as itself too.
_RAISED_BY_PINS = {
    UNPINNED.id: POLICY_PIN,
    PIN_NOT_JUDGED.id: POLICY_PIN,
    SCRIPT_UNPARSED.id: POLICY_UNCHECKED,
}

_TABLE = Record(
    {},
    keys_with(shapes.TEXTS, "licenses hosts origins kinds tools")
    | {"require_pins": shapes.FLAG, "exceptions": ListOf(EXCEPTION_SHAPE)},
    others="fatal",
)


@dataclass(frozen=True)
class Policy:
    """The limits of a [policy] table. A list that is None sets no limit."""

    licenses: list[str] | None = None
    hosts: list[str] | None = None
    origins: list[str] | None = None
    kinds: list[str] | None = None
    tools: list[str] | None = None
    require_pins: bool = False
    exceptions: list[PolicyException] = field(default_factory=list)
    file: str = field(default=CONFIG, compare=False)

    @classmethod
    def from_table(cls, table: Any, file: str) -> "Policy":
        """The policy in a parsed [policy] table from `file`. Any mistake in it raises DtmError."""
        # Shapes know only the types of JSON, and TOML has dates too.
        table = json.loads(json.dumps(table, default=str))
        # A limit that was silently ignored would look just like one that is met.
        for mismatch in _TABLE.faults(table):
            place = ".".join(map(str, ["policy", *mismatch.path]))
            raise DtmError(
                f"In {file}, {place} {mismatch.problem}.",
                did_you_mean(str(mismatch.path[-1]), mismatch.known) if mismatch.known else "",
            )
        if unknown := [kind for kind in table.get("kinds", ()) if kind not in KINDS_BY_NAME]:
            raise DtmError(
                f"In {file}, {unknown[0]} is not a kind of component.",
                f"The kinds are {', '.join(KINDS_BY_NAME)}.",
            )
        if addresses := [host for host in table.get("hosts", ()) if "/" in host]:
            raise DtmError(
                f"In {file}, {addresses[0]} is not a host name.", "Give just the name, as in api.example.com."
            )
        if misspelt := [licence for licence in table.get("licenses", ()) if not is_one_id(licence)]:
            raise DtmError(
                f'In {file}, "{misspelt[0]}" is not an SPDX id.',
                did_you_mean(misspelt[0], RECOGNISED, 'Give each in full, as in ["MIT", "ISC"].', 0.85),
            )
        if malformed := [rule for rule in table.get("tools", ()) if not is_rule(rule)]:
            raise DtmError(
                f'In {file}, "{malformed[0]}" is not a permission rule.',
                'Give each alone, as in ["Read", "Bash(git *)"].',
            )
        exceptions = [
            PolicyException.from_table(exception, file) for exception in table.get("exceptions", ())
        ]
        return cls(**table | {"exceptions": exceptions, "file": file})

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
            data.get("policy", {key: value for key, value in data.items() if key not in TOP_LEVEL_KEYS}), path
        )

    def exceptions_for(
        self, plugin: str, rule: str, path: str, plugin_folder: str = ""
    ) -> list[PolicyException]:
        """The exceptions in force that exempt all that `rule` finds in one file."""
        return [
            exception
            for exception in self.exceptions
            if (exception.plugin, exception.rule, exception.host) == (plugin, rule, "")
            and not exception.is_expired
            and exception.covers_file(path, plugin_folder)
        ]

    def covers(self, risk: Finding) -> bool:
        """Whether the policy reports `risk` as a violation of its own."""
        return self.require_pins and risk.rule in _RAISED_BY_PINS

    def check(self, checker: Checker, audited: AuditedPlugin) -> None:
        """Report a plugin's policy violations. Call it after `check_risks`, whose findings it reads."""
        found, entry = audited.inventory, audited.plugin.entry
        assert entry
        if self.licenses is not None:
            _check_licences(checker, found, entry, self.licenses)
        for code, address in audited.connections(lambda address: not _is_among(address.host, self.hosts)):
            with checker.about(address.host):
                code.report(checker, POLICY_HOST, address.offset, f"The host {address.host} is not allowed.")
        for component in audited.components:
            if not _is_among(component.kind, self.kinds):
                message = f"A component of the kind {component.kind} is not allowed."
                checker.at_line(POLICY_KIND, component.file, component.line, message)
        source = audited.origin.source if audited.origin else BUNDLED
        origins = self.origins and list(map(plain_address, self.origins))
        if source != BUNDLED and not _is_among(plain_address(source.location), origins):
            message = f"The origin {source.location} is not allowed."
            checker.at_value(POLICY_ORIGIN, entry["source"], message)
        for tool in found.approved_tools:
            if self.tools is not None and not any(includes(allowed, tool.value) for allowed in self.tools):
                checker.at_line(
                    POLICY_TOOL, tool.file, tool.line, f"Pre-approving {tool.value} is not allowed."
                )
        if self.tools is not None:
            for hook in found.approving_hooks:
                message = f"A hook that can approve tool calls ({hook.when}) is not allowed."
                checker.at_line(POLICY_TOOL, hook.file, hook.line, message)
        # `require_pins` reports every file that was not looked into, below.
        if self.hosts is not None and not self.require_pins:
            _check_all_was_read(checker, audited)
        for risk in filter(self.covers, checker.findings):
            rule = _RAISED_BY_PINS[risk.rule]
            checker.add_findings([replace(risk, rule=rule.id, severity=rule.severity, effect=rule.effect)])
        if (self.licenses, self.hosts, self.kinds, self.tools) != (None, None, None, None):
            _check_all_was_seen(checker, audited, entry)


def _check_licences(checker: Checker, found: Inventory, entry: Node, allowed: list[str]) -> None:
    for licence in found.own_licences:
        if not is_allowed(licence.value, allowed):
            message = f"The licence {licence.value} is not allowed."
            checker.at_line(POLICY_LICENSE, licence.file, licence.line, message)
    if found.is_known and found.origin and not found.licences:
        checker.at_value(POLICY_LICENSE, entry["name"], "The plugin has no licence.")


def _check_all_was_read(checker: Checker, audited: AuditedPlugin) -> None:
    for file in audited.files:
        if file.is_unreadable_code:
            message = "The file cannot be read as UTF-8 text, so its hosts are not known."
            checker.at_path(
                POLICY_UNCHECKED, file.document.path, message, "Save it as UTF-8, or add an exception."
            )


def _check_all_was_seen(checker: Checker, audited: AuditedPlugin, entry: Node) -> None:
    """Report a plugin whose files were not available, or that has a dependency in another marketplace."""
    if not audited.inventory.is_known:
        checker.at_value(
            POLICY_UNCHECKED, entry["source"], "Its files were not seen, so the policy cannot be checked."
        )
    here = entry.document.root.text("name")
    for needed in dependencies_of(audited.plugin):
        if needed.marketplace and needed.marketplace != here:
            message = f"Its dependency {needed.name} is in {needed.marketplace}, where the policy cannot be checked."
            fix = "Add the dependency here, or add an exception under [[policy.exceptions]]."
            checker.at_value(POLICY_UNCHECKED, entry["name"], message, fix)


def _is_among(value: str, patterns: list[str] | None) -> bool:
    """Whether `value` matches one of the glob `patterns`, ignoring case. None allows every value."""
    return patterns is None or any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)


def plain_address(address: str) -> str:
    """An address as host/path, without its scheme, user or .git suffix."""
    # `..` is resolved, so that it cannot lead out of an allowed folder.
    bare = re.sub(
        r"^(?:[\w+]+://(?:[^/@]*@)?|[\w.-]+@([\w.-]+):)",
        lambda match: f"{match[1]}/" if match[1] else "",
        address,
    )
    return posixpath.normpath(unquote(bare)).removesuffix(".git")
