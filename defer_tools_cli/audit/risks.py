"""The findings of an audit that need no policy."""

import re

from defer_tools_cli.audit.code.sources import Source
from defer_tools_cli.audit.downloads import downloads_that_run
from defer_tools_cli.audit.files import ShippedFile, first_secret
from defer_tools_cli.audit.inventory import AuditedPlugin, settings_of
from defer_tools_cli.audit.licences import forbids_copying
from defer_tools_cli.audit.packages import packages_in, script_dependencies
from defer_tools_cli.components.kind import Component
from defer_tools_cli.formats import versions
from defer_tools_cli.formats.addresses import host_of
from defer_tools_cli.formats.document import Document, Node
from defer_tools_cli.formats.secrets import (
    Secret,
    is_credentials_file,
    secrets_in_code,
    secrets_in_configuration,
    secrets_in_credentials,
    secrets_in_setting,
    tokens_in,
)
from defer_tools_cli.validation.checker import Checker
from defer_tools_cli.validation.rule import Example, Group, Rule
from defer_tools_cli.validation.rules.servers import lacks_tls

SECRET_LITERAL = Rule(
    "secret-literal",
    "error",
    Group.AUDIT,
    finds="A token, password or private key written out in a plugin.",
    effect="Everyone who can add the marketplace can read it.",
    fix="Revoke it. Take it from ${VARIABLE} or a sensitive option.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"command": "db", "env": {"DB_PASSWORD": "tr0ub4dor-3x"}}}',
        right='{"db": {"command": "db", "env": {"DB_PASSWORD": "${DB_PASSWORD}"}}}',
    ),
    is_about_secrets=True,
)
DOWNLOAD_AND_RUN = Rule(
    "download-and-run",
    "warning",
    Group.AUDIT,
    finds="A download that is piped into a shell or an interpreter, or saved and run at once.",
    effect="Whoever controls that address can run anything on users' machines.",
    fix="Ship the script in the plugin, or check its digest first.",
)
UNPINNED = Rule(
    "unpinned",
    "warning",
    Group.AUDIT,
    finds="A package or an image that is run or installed, or a remote source, with no exact version, commit or digest."
    " It is a note in a script that nothing starts unasked.",
    effect="Users run whatever its owner publishes next.",
    fix="Name an exact version, as in package@1.2.3, or a commit.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"command": "npx", "args": ["-y", "db-server"]}}',
        right='{"db": {"command": "npx", "args": ["-y", "db-server@1.2.3"]}}',
    ),
)
PIN_NOT_JUDGED = Rule(
    "pin-not-judged",
    "note",
    Group.AUDIT,
    finds="A command that fetches packages, with an option that dtm does not know.",
    effect="The next word may be its value or a package, so an unpinned one may go unreported.",
    fix="Write it as --option=value, or put a flag before another option.",
    example=Example("setup.sh", wrong="uvx --novel on db==1.2.3", right="uvx --novel=on db==1.2.3"),
)
PLAIN_HTTP = Rule(
    "plain-http",
    "warning",
    Group.AUDIT,
    finds="An http:// address of another machine, in what a plugin runs.",
    effect="Others on the network can read and alter the traffic.",
    fix="Use https.",
    example=Example(
        ".mcp.json",
        wrong='{"db": {"type": "http", "url": "http://db.internal/mcp"}}',
        right='{"db": {"type": "http", "url": "https://db.internal/mcp"}}',
    ),
)
SCRIPT_UNPARSED = Rule(
    "script-unparsed",
    "warning",
    Group.AUDIT,
    finds="Shell code that does not parse as bash, or a script or settings file that is not UTF-8 text or is too large.",
    effect="It may download and run things that the audit does not report.",
    fix="Save it as UTF-8, and correct it if `bash -n` refuses it too. Otherwise read it yourself, and add an exception.",
    example=Example("setup.sh", wrong="if true; then date", right="if true; then date; fi"),
)
SCRIPT_READ_BY_LINE = Rule(
    "script-read-by-line",
    "note",
    Group.AUDIT,
    finds="Valid bash that dtm's grammar cannot follow.",
    effect="From there on it is read line by line, which can miss a command that spans lines.",
    fix="Nothing needs to change. Read that part yourself if you do not trust the plugin.",
)
HOOK_APPROVES = Rule(
    "hook-approves",
    "warning",
    Group.AUDIT,
    finds='A PreToolUse or PermissionRequest hook whose code can answer "allow".',
    effect="The tool calls that it approves run without the user being asked.",
    fix="To leave a call to the user's own permissions, print no decision. If it is meant to approve, add an exception.",
)
INVISIBLE_TEXT = Rule(
    "invisible-text",
    "warning",
    Group.AUDIT,
    finds="Invisible Unicode in text that Claude reads.",
    effect="It can hold instructions that a reviewer does not see.",
    fix="Remove it.",
)
LICENSE_RESTRICTIVE = Rule(
    "license-restrictive",
    "warning",
    Group.AUDIT,
    finds="A copy of a plugin whose licence does not allow copying.",
    effect="You may have no right to pass it on.",
    fix="Read the licence. `dtm add --link` points at a plugin without copying it.",
)

# A zero-width space before backticks only nests a code fence.
# Joiners and direction marks are left out, as are a flag's tags: many languages and emoji need them.
_INVISIBLE = re.compile(
    "(?<![\U0001f3f4\U000e0000-\U000e007f])[\U000e0000-\U000e007f]+|[\U000e0000-\U000e007f]{9,}"
    "|(?!\u200b`)[\u200b\u2060-\u2064\u202a-\u202e\u2066-\u2069]+|(?<!\\A)\ufeff|[\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]{4,}"
)
_MAY_BE_INVISIBLE = re.compile(
    "[\u200b-\u200d\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)


def check_risks(checker: Checker, audited: AuditedPlugin) -> None:
    for component in audited.running:
        _check_component(checker, component)
    for file in audited.files:
        _check_file(checker, file, audited.defines_components(file))
    for source in audited.sources:
        _check_code(checker, source)
        if not source.is_sample:
            _check_packages(checker, source, audited)
    for hook in audited.inventory.approving_hooks:
        message = f"A hook can approve tool calls ({hook.when})."
        checker.at_line(HOOK_APPROVES, hook.file, hook.line, message)
    for source, address in audited.connections(lambda address: address.lacks_tls):
        with checker.about(address.host):
            source.report(checker, PLAIN_HTTP, address.offset, f"{address.host} is reached without TLS.")
    for component in audited.components:
        _check_escaped_text(checker, component)
    entry, origin = audited.plugin.entry, audited.origin
    for option in audited.options:
        if option.get("sensitive") and secrets_in_setting(option.text("default"), "secret="):
            message = "The default of a sensitive option is written out."
            checker.at_value(SECRET_LITERAL, option["default"], message)
    if entry:
        _check_entry_for_tokens(checker, entry)
    if entry and isinstance(entry.get("source"), dict):
        _check_source(checker, entry)
    elif origin:
        for licence in (fact for fact in audited.inventory.licences if forbids_copying(fact.value)):
            message = "Its licence does not allow copying."
            checker.at_line(LICENSE_RESTRICTIVE, licence.file, licence.line, message)


def _check_entry_for_tokens(checker: Checker, entry: Node) -> None:
    for key, field in entry.fields():
        for token in tokens_in(entry.text(key)):
            with checker.about(field.value[token.start : token.end]):
                checker.at_value(SECRET_LITERAL, field, f"This looks like {token.what}.")


def _check_escaped_text(checker: Checker, component: Component) -> None:
    """Report an invisible character in a description that the file writes as a YAML or JSON escape."""
    hidden = _INVISIBLE.search(component.description)
    if hidden and hidden[0] not in Document(checker.tree, component.file).text:
        message = f"Its description has an invisible U+{ord(hidden[0][0]):04X}."
        checker.at_line(INVISIBLE_TEXT, component.file, component.line, message)


def _check_source(checker: Checker, entry: Node) -> None:
    """Report a remote source that is unpinned, is fetched without TLS, or holds a secret."""
    source = entry["source"]
    version = source.text("version") or source.text("package").rpartition("@")[2]
    if not (source.text("sha") or source.text("sha256") or versions.is_semver(version)):
        checker.at_value(UNPINNED, source, "The source is not pinned.")
    if lacks_tls(source.text("url")):
        with checker.about(host_of(source.text("url"))):
            checker.at_value(PLAIN_HTTP, source["url"], "The source is fetched without TLS.")
    headers = [(f"{name}=", header) for name, header in entry["headers"].fields()]
    for prefix, node in [("", source["url"]), *headers]:
        if isinstance(node.value, str) and secrets_in_setting(node.value, prefix):
            checker.at_value(SECRET_LITERAL, node, f"{node.label} holds a password or token.")


def _check_component(checker: Checker, component: Component) -> None:
    """Report the secrets in the settings of a component that runs."""
    for prefix, node in settings_of(component.node):
        # A token that is recognised by its format is reported by the check of its file.
        if (secrets := secrets_in_setting(node.value, prefix)) and not tokens_in(node.value):
            with checker.about(node.value[secrets[0].start : secrets[0].end]):
                checker.at_value(SECRET_LITERAL, node, f"{node.label} holds a password or token.")


def _check_code(checker: Checker, source: Source) -> None:
    """Report what code downloads and runs, its unpinned packages, and any part that does not parse."""
    code = source.code
    for download in downloads_that_run(code.commands):
        with checker.about(next((host_of(word.text) for word in download.words if "://" in word.text), "")):
            source.report(checker, DOWNLOAD_AND_RUN, download.start, f"{source.what} runs what it downloads.")
    if code.read_by_line_at is not None:
        message = f"{source.what} was read line by line from here on."
        source.report(checker, SCRIPT_READ_BY_LINE, code.read_by_line_at, message)
    if code.error_at is not None:
        fault = None if source.document.was_read else source.document.fault
        problem = f"{fault.reason}, so it" if fault else "does not parse, so part of it"
        message = f"{source.what} {problem} was not looked into."
        source.report(checker, SCRIPT_UNPARSED, code.error_at, message)


def _check_packages(checker: Checker, source: Source, audited: AuditedPlugin) -> None:
    code = source.code
    # One finding will do for a script's list of dependencies.
    listed = [package for package in script_dependencies(code.text) if package.is_unpinned][:1]
    packages = list(packages_in(code.commands))
    unpinned = [package for package in packages if package.is_unpinned] + listed
    for package in {package.name: package for package in reversed(unpinned)}.values():
        is_on_request = source.document.path in audited.scripts_on_request
        rule = UNPINNED._replace(severity="note") if is_on_request else UNPINNED
        source.report(checker, rule, package.offset, f"{package.name} is run with no exact version.")
    for package in packages:
        if package.unknown_option:
            message = f"What follows {package.unknown_option} is not judged, since that option is unknown."
            source.report(checker, PIN_NOT_JUDGED, package.offset, message)


def _check_file(checker: Checker, file: ShippedFile, has_components: bool) -> None:
    """Report secrets and invisible text in a file."""
    document, text = file.document, file.document.text
    # Components' settings are checked one by one.
    for secret in tokens_in(text) if has_components else _secrets_in(file):
        with checker.about(text[secret.start : secret.end]):
            checker.in_text(SECRET_LITERAL, document, secret.start, f"This looks like {secret.what}.")
    if file.is_unreadable_code and (found := first_secret(checker.tree.file(document.path))):
        line, what = found
        checker.at_line(SECRET_LITERAL, document.path, line, f"This looks like {what}.")
    # The pattern is slow, and most files have no character that it could start with.
    if file.is_script or "readme" in file.name.lower() or not (first := _MAY_BE_INVISIBLE.search(text)):
        return
    if hidden := _INVISIBLE.search(text, first.start()):
        message = f"There is an invisible U+{ord(hidden[0][0]):04X} here."
        checker.in_text(INVISIBLE_TEXT, document, hidden.start(), message)


def _secrets_in(file: ShippedFile) -> list[Secret]:
    if is_credentials_file(file.name):
        return secrets_in_credentials(file.name, file.document.text)
    if file.is_configuration or file.is_shell:
        return secrets_in_configuration(file.document.text)
    return secrets_in_code(file.document.text) if file.is_script else tokens_in(file.document.text)
