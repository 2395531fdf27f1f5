"""Literal secrets in text. The patterns are few, so that a match is nearly always one."""

import re
from typing import NamedTuple

from defer_tools_cli.formats.token_forms import TOKEN_FORMS

_NAME = (
    r"(?:token|secret|password|passwd|passphrase|credentials?|(?:api|access|private|secret|license)[-_]?key"
    r"|[-_](?:pat|pass|pwd)|(?-i:_KEY))"
)
# In a JSON string, a quote has a backslash before it.
_QUOTE = r"""\\?["']"""
_WORD = r"""[^\s"'&;|]+"""
# Only between quotes can it have spaces.
_VALUE = rf"(?P<quote>{_QUOTE})?(?P<value>{_WORD}(?(quote)(?:(?: {_WORD}){{1,9}}(?={_QUOTE}))?)(?<!\\))"
_SCHEME = r"(?:(?:bearer|basic|token) )?"
# In a command, a variable or a header, the name beside a value tells what it is.
_NAMED = (
    rf"{_NAME}(?:=|: ?){_SCHEME}{_VALUE}",
    rf"(?<!\S)--[\w-]{{0,30}}?{_NAME} {_VALUE}",
    rf"authorization(?:=|(?:{_QUOTE})?: ?)(?:{_QUOTE})?(?:\w+ )?{_VALUE}",
    r"""cookie(?:=|: ?)(?P<value>[\w.-]+=[^\n"'\\]+)""",
    r"://[^\s/:@]*:(?P<value>[^\s/]+)@",
    # A variable's default.
    rf"""{_NAME}(?:"?[=:] ?"?\$\{{\w+)?:[-=](?P<value>[^\s"'}}]{{1,300}}+)\}}""",
    rf"(?<!\S)(?:-u|--user) [\"']?[\w.@-]+:{_VALUE}",
    rf"\b(?:(?:mysql\w*|mariadb)(?: [^\s;&|]+){{0,8}}? (?-i:-p)|sshpass -p ?){_VALUE}",
)
# The same in a file, where the two may have quotes or spaces between them, or be neighbours in a list.
_NAMED_IN_A_FILE = (
    rf"{_NAME}(?:{_QUOTE})? *[=:] *(?:{_QUOTE})?{_SCHEME}{_VALUE}",
    rf"""["']--[\w-]{{0,30}}?{_NAME}["'],[\s+-]*(?=["']){_VALUE}""",
    # XML, and Markdown with emphasis or code.
    rf"<\w{{0,30}}?{_NAME}>(?P<value>[^\s<]+)<",
    rf"{_NAME}(?:\*+:|:\*+|:(?= `)) `?(?P<value>[^\s`]+)",
)
# These words name much else, so the value has to look random.
_VAGUELY_NAMED = (r"""[-_](?:key|auth)"?(?:[=: ]|,)[\s+-]*"?(?P<value>\w[\w+/=-]{19,})""",)
# Files that are there only to hold passwords.
_CREDENTIAL_FILES = {
    ("/.netrc", "/_netrc"): r"\bpassword\s+(?P<value>\S+)",
    ("/.pgpass",): r"(?m):(?P<value>[^:\s]+)\r?$",
    ("/.git-credentials",): r"://[^\s/:@]*:(?P<value>[^\s/]+)@",
}
# A whole string of JSON, which may have spaces and punctuation.
_NAMED_IN_JSON = (
    rf'''(?:(?:{_NAME}|cookie)"\s*:|"--[\w-]{{0,30}}?{_NAME}",)[\s+-]*"(?P<value>(?:[^"\\\n]|\\.)++)"'''
)
# Where a skill, command or agent has something run.
_RUN_BY_MARKDOWN = r"!`[^`\n]+`|```![^`]+|\b(?:command|url):.+"
# Whatever matches one of those has one of these, which are far quicker to look for.
_SIGNS_OF_A_NAME = (
    "token",
    "secret",
    "pass",
    "credential",
    "key",
    "-pat",
    "_pat",
    "pwd",
    "auth",
    "cookie",
    "@",
    "-u",
    " -p",
)
# Long quoted values are rare and quick to find, so the name is looked for only before one.
_LONG_VALUE = r"""[:=,|?](?= ?["'](?P<value>[\w+/=-]{20,})["'])"""
# It is assigned, or is the default in a call or after an operator, or the second half of a login.
_NAME_BEFORE = rf"""{_NAME}(?:["']? ?[:=]|["'],|["'\])]* (?:\|\||\?\?))\Z|auth ?= ?\(["'][\w.@-]*["'],\Z"""
_NAME_REACH = 40
_PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|dummy|change[-_]?me|your[-_ ]|[-_]here$|x{5}|\*{3}|\.{3}|^[-/~.<{%`(]"
    # A variable. A password may have a $ in it too, but hardly before capitals.
    r"|\$[{(]|^\$[a-z_]|\$(?-i:[A-Z_]{2})"
    # Where the secret is kept.
    r"|^[a-z]+://|\.(?:json|pem|key|p12|txt|ya?ml)$"
    r"|^(?:true|false|none|null|bearer|basic|token|secret|password|pass|[0-9]{1,5})$",
    re.IGNORECASE,
)
_CODE_OR_EXAMPLE = r"[(\[<{]|[a-z]{3}[0-9]{0,3}[_./-][a-z]{3}|password|secret|token|test|abc123"
HIDDEN = "***"


class Secret(NamedTuple):
    start: int
    end: int
    what: str


def tokens_in(text: str) -> list[Secret]:
    """Those that show by their form, in any text."""
    return [
        Secret(*found.span(), what)
        for what, (starts, pattern) in TOKEN_FORMS.items()
        if any(map(text.__contains__, starts))
        for found in re.finditer(rf"(?<![A-Za-z0-9])(?:{pattern})", text, re.ASCII)
        if what == "a private key" or (len(set(found[0])) > 9 and not _PLACEHOLDER.search(found[0]))
    ]


def secrets_in_code(text: str) -> list[Secret]:
    """Also a long random string that is given a secret's name."""
    random = [
        found
        for found in re.finditer(_LONG_VALUE, text)
        if re.search(_NAME_BEFORE, text[max(0, found.start() - _NAME_REACH) : found.end()], re.IGNORECASE)
        and _looks_random(found["value"])
    ]
    return _distinct([*tokens_in(text), *(Secret(*found.span("value"), "a secret") for found in random)])


def secrets_in_setting(text: str, lead: str = "") -> list[Secret]:
    """In a command, an address, or a value that `lead` comes before: an option and a space, or a name and `=`."""
    named = [
        each._replace(start=each.start - len(lead), end=each.end - len(lead))
        for each in _in_command(lead + text) + _passwords_in(lead + text, _NAMED_IN_A_FILE)
        if each.start >= len(lead)
    ]
    # A password that is a whole value may have spaces and punctuation.
    whole = [each._replace(end=len(text)) if lead and not each.start else each for each in named]
    return _distinct([*tokens_in(text), *whole])


def likely_secrets(text: str) -> list[Secret]:
    """In any file: also what has the name and the look of a password. Documentation's examples may be among them."""
    return _distinct([*secrets_in_code(text), *_passwords_in(text, _NAMED + _NAMED_IN_A_FILE)])


def secrets_in_configuration(text: str) -> list[Secret]:
    """Those of the likely ones that are too random to be examples."""
    named = _passwords_in(text, _NAMED + _NAMED_IN_A_FILE)
    random = [each for each in named if _looks_random(text[each.start : each.end])]
    return _distinct([*secrets_in_code(text), *random])


def is_credentials_file(path: str) -> bool:
    return any(map(f"/{path}".endswith, _CREDENTIAL_FILES))


def secrets_in_credentials(path: str, text: str) -> list[Secret]:
    """None, unless `path` is such a file."""
    return [
        Secret(*found.span("value"), "a password")
        for endings, pattern in _CREDENTIAL_FILES.items()
        if f"/{path}".endswith(endings)
        for found in re.finditer(pattern, text)
        if not _PLACEHOLDER.search(found["value"])
    ]


def without_secrets(path: str, text: str) -> str:
    """For showing a file, or a diff of it. This hides all that `audit` reports, and whatever else is likely."""
    if path.endswith(".json"):
        # Here a name is enough, whatever its value looks like.
        named = _in_command(text) + _named_in(text, (*_NAMED_IN_A_FILE, _NAMED_IN_JSON))
        return replaced(text, secrets_in_code(text) + named)
    secrets = likely_secrets(text) + secrets_in_credentials(path, text)
    for run in re.finditer(_RUN_BY_MARKDOWN, text) if path.endswith(".md") else ():
        secrets += [
            each._replace(start=each.start + run.start(), end=each.end + run.start())
            for each in _in_command(run[0])
        ]
    return replaced(text, secrets)


def replaced(text: str, secrets: list[Secret], stand_in: str = HIDDEN) -> str:
    kept, done = [], 0
    for secret in _distinct(secrets):
        kept.append(text[done : secret.start])
        done = secret.end
    return stand_in.join([*kept, text[done:]])


def redacted(text: str) -> str:
    return replaced(text, secrets_in_setting(text))


def _in_command(text: str) -> list[Secret]:
    vague = _named_in(text, _VAGUELY_NAMED)
    return _named_in(text, _NAMED) + [each for each in vague if _looks_random(text[each.start : each.end])]


def _named_in(text: str, patterns: tuple[str, ...]) -> list[Secret]:
    if not any(map(text.lower().__contains__, _SIGNS_OF_A_NAME)):
        return []
    return [
        Secret(*found.span("value"), "a password or token")
        for pattern in patterns
        for found in re.finditer(pattern, text, re.IGNORECASE)
        if len(found["value"]) > 3 and not _PLACEHOLDER.search(found["value"])
    ]


def _passwords_in(text: str, patterns: tuple[str, ...]) -> list[Secret]:
    return [each for each in _named_in(text, patterns) if _looks_like_password(text[each.start : each.end])]


def _looks_like_password(value: str) -> bool:
    """Rather than like a word, a name in code, or an example."""
    return (
        len(set(value)) > 7
        and _has_letter_and_digit(value)
        and not re.search(_CODE_OR_EXAMPLE, value, re.IGNORECASE)
    )


def _looks_random(value: str) -> bool:
    return (
        len(set(value)) > 12
        and _has_letter_and_digit(value)
        and not _PLACEHOLDER.search(value)
        and not re.search(r"[a-z]{4}[_-][a-z]{4}|123456", value)
    )


def _has_letter_and_digit(value: str) -> bool:
    return all(re.search(characters, value) for characters in ("[0-9]", "[A-Za-z]"))


def _distinct(secrets: list[Secret]) -> list[Secret]:
    """In order. Of two that overlap, one that covers both."""
    kept: list[Secret] = []
    for secret in sorted(secrets, key=lambda each: each.start):
        if kept and secret.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(secret.end, kept[-1].end))
        else:
            kept.append(secret)
    return kept
