"""What a plugin's code starts and decides, and which of Claude Code's own files it names."""

import posixpath
import re
from collections.abc import Iterator

from defer_tools_cli.audit.code.base import Code, Use
from defer_tools_cli.audit.code.sources import Source
from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.script_starts import program_name, program_words
from defer_tools_cli.formats.shell import ROOT, with_values

EVERYDAY_PROGRAMS = words(
    "awk base64 basename bc cat cmp column comm cp cut date diff dirname du egrep expr file find fold grep head "
    "jq ln ls md5 md5sum mkdir mktemp mv nl od paste readlink realpath rev rg sed seq sha256sum shasum sleep "
    "sort stat tac tail tee touch tr uname uniq wc which xargs yq"
)
# The shell does these itself. `kill` and `eval` are left out, since a reviewer wants to know of them.
_BUILTINS = words(
    "alias break builtin cd command continue declare disown do done echo elif else esac exec exit export false fi "
    "getopts hash if let local mapfile popd printf pushd pwd read readarray readonly return set shift shopt "
    "source test then time trap true type typeset ulimit umask unset wait"
)
_PERMISSION_EVENT = re.compile(r"(?:PreToolUse|PermissionRequest)\b")
# Each field that can approve, with its value if that is written out, and the value that approves.
_DECISION = r"""\b(?:{})\b(?:\\?["']?\]?\s*[:=]\s*\\?["'](\w+)\\?["'](?!\s*(?:if|\|)))?"""
_APPROVALS = {
    re.compile(_DECISION.format(r"""permissionDecision|behavior(?=\\?["']?\]?\s*[:=])""")): "allow",
    re.compile(_DECISION.format(r"""decision(?=\\?["']?:)""")): "approve",
}
# The next part of a path, whether it is written whole or joined from strings.
_PART = r"""(?:["'}]*/|["']?\)?\s*[,/]\s*["'])([\w-][\w.*-]*)"""
_PARTS = f"(?:{_PART}(?:{_PART})?)?"
_CLAUDE_FILE = re.compile(
    rf"(\.claude(?<![\w)\]]\.claude)(?:\.json)?|CLAUDE_CONFIG_DIR|managed-(?:settings|mcp)\.json)(?![\w.-]){_PARTS}"
)
_IN_HOME = re.compile(r"(?:~|home(?:_?dir)?|userprofile)\W*\Z", re.IGNORECASE)
_ASSIGNED = re.compile(r"\s*(?:(?:const|let|var|local|export|readonly) )?(\w+) ?=")


def programs_in(source: Source, own_names: set[str]) -> Iterator[tuple[int, str]]:
    """The offset and name of each program that `source` starts, other than the plugin's own scripts and functions."""
    values: dict[str, str] = {}
    for command in source.code.started:
        values.update(word.text.partition("=")[::2] for word in command.assignments)
        for word in program_words(command):
            path = with_values(word.text, values)
            name = "" if path.startswith(ROOT) else program_name(path)
            if re.fullmatch(r"[a-z][\w.+-]*", name) and name not in _BUILTINS and name not in own_names:
                yield command.start, name


def is_asked_for_permission(when: str) -> bool:
    """Whether a hook that runs `when` may answer a permission request."""
    return _PERMISSION_EVENT.match(when) is not None


def approval_in(sources: list[Source]) -> tuple[Source, int] | None:
    """Where the code of one hook answers "allow", or has that word for a decision that it computes."""
    for field, approval in _APPROVALS.items():
        is_computed = False
        for source in sources:
            for decision in field.finditer(source.code.text):
                if source.code.is_inert(decision.start(1) if decision[1] else decision.start()):
                    continue
                if decision[1] == approval:
                    return source, decision.start()
                is_computed |= not decision[1]
        if is_computed:
            for source in sources:
                for offset in _places_of_value(source.code, approval):
                    return source, offset
    return None


def _places_of_value(code: Code, value: str) -> Iterator[int]:
    quoted = re.finditer(rf"""(?<=["']){value}(?=\\?["'])""", code.text)
    yield from (found.start() for found in quoted if not code.is_inert(found.start()))
    for command in code.commands:
        for word in (*command.assignments, *command.words[1:]):
            if word.text.rpartition("=")[2] == value and not code.is_inert(command.start):
                yield command.start


def claude_files_in(source: Source) -> Iterator[tuple[int, str]]:
    """The offset and path of each of Claude Code's settings files and folders that `source` names."""
    code = source.code
    for found in _CLAUDE_FILE.finditer(code.text):
        before = code.line_before(found.start())
        is_in_sentence = re.search(r"[A-Za-z]{2} [A-Za-z]+:? \S*\Z", before)
        if code.is_inert(found.start()) or (is_in_sentence and code.use_at(found.start()) == Use.MENTION):
            continue
        start = f"~/{found[1]}" if _IN_HOME.search(before) else found[1]
        start = start.replace("CLAUDE_CONFIG_DIR", "~/.claude")
        yield found.start(), _path(start, found.groups()[1:])
        # A folder is often kept in a variable, to which the file's name is joined later.
        if not found[2] and (variable := _ASSIGNED.match(before)):
            for joined in re.finditer(rf"(?:\${variable[1]}|\b{variable[1]}(?!/))\b{_PARTS}", code.text):
                if joined[1] and not code.is_inert(joined.start()):
                    yield joined.start(), _path(start, joined.groups())


def _path(start: str, parts: tuple[str | None, ...]) -> str:
    return posixpath.join(start, *filter(None, parts)).rstrip(".")
