"""Literal secrets in text. The patterns are few, so that a match is nearly always one."""

import re
from typing import NamedTuple

# Each kind of token: what it starts with, which is looked for first, and its whole form.
_TOKENS = {
    "an AWS key": (("AKIA", "ASIA"), r"A[KS]IA[0-9A-Z]{16}"),
    "a GitHub token": (
        ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_"),
        r"gh[posur]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    ),
    "a GitLab token": (("glpat-",), r"glpat-[\w-]{20,}"),
    "a Slack token": (
        ("xox", "hooks.slack.com"),
        r"xox[abprs]-[0-9]{6,}-[\w-]{12,}|(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}",
    ),
    "an API key": (("sk-",), r"sk-(?:ant-|proj-)[\w-]{24,}|sk-[A-Za-z0-9]{32,}"),
    "a Stripe key": (("k_live_",), r"[sr]k_live_[A-Za-z0-9]{20,}"),
    "a Google key": (("AIza",), r"AIza[\w-]{35}"),
    "a package token": (("npm_", "pypi-Ag", "hf_"), r"npm_[A-Za-z0-9]{36}|pypi-Ag[\w-]{50,}|hf_[A-Za-z]{34}"),
    "a private key": (
        ("PRIVATE KEY",),
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n|[A-Z][\w-]+: [\w,-]+)++"
        r"[A-Za-z0-9+/=]{32,}(?:[\s\w+/=\\]*+-----END [A-Z ]+-----)?",
    ),
}
_NAME = (
    r"(?:token|secret|password|passwd|passphrase|credentials?|(?:api|access|private|secret|license)[-_]?key"
    r"|[-_](?:pat|pass|pwd)|(?-i:_KEY))"
)
_VALUE = r"""["']?(?P<value>[^\s"'&;|]+)"""
# In a command, a variable or a header, the name beside a value tells what it is.
_NAMED = (
    rf"{_NAME}(?:=|: ?)(?:(?:bearer|basic|token) )?{_VALUE}",
    rf"(?<!\S)--[\w-]{{0,30}}?{_NAME} {_VALUE}",
    rf"authorization(?:=|: ?)(?:\w+ )?{_VALUE}",
    r"://[^\s/:@]*:(?P<value>[^\s/]+)@",
    rf"(?<!\S)(?:-u|--user) [\"']?[\w.@-]+:{_VALUE}",
)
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
    "authorization",
    "@",
    "-u",
)
# Long quoted values are rare and quick to find, so the name is looked for only before one.
_LONG_VALUE = r"""[:=](?= ?["'](?P<value>[\w+/=-]{20,})["'])"""
_NAME_BEFORE, _NAME_REACH = rf"""{_NAME}["']? ?\Z""", 20
_PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|dummy|change[-_]?me|your[-_ ]|[-_]here$|x{5}|\*{3}|\.{3}|^[-/~.<{%`(]|\$[{(A-Za-z_]"
    r"|^(?:true|false|none|null|bearer|basic|token|secret|password|pass|[0-9]{1,5})$|^https?://",
    re.IGNORECASE,
)
HIDDEN = "***"


class Secret(NamedTuple):
    start: int
    end: int
    what: str


def tokens_in(text: str) -> list[Secret]:
    """Those that show by their form, in any text."""
    return [
        Secret(*found.span(), what)
        for what, (starts, pattern) in _TOKENS.items()
        if any(map(text.__contains__, starts))
        for found in re.finditer(rf"(?<![A-Za-z0-9])(?:{pattern})", text, re.ASCII)
        if what == "a private key" or (len(set(found[0])) > 9 and not _PLACEHOLDER.search(found[0]))
    ]


def secrets_in_code(text: str) -> list[Secret]:
    """Also a long random string that is given a secret's name."""
    random = [
        found
        for found in re.finditer(_LONG_VALUE, text)
        if re.search(_NAME_BEFORE, text[max(0, found.start() - _NAME_REACH) : found.start()], re.IGNORECASE)
        and _looks_random(found["value"])
    ]
    return _distinct([*tokens_in(text), *(Secret(*found.span("value"), "a secret") for found in random)])


def secrets_in_setting(text: str, lead: str = "") -> list[Secret]:
    """In a command, an address, or a value that `lead` comes before: an option and a space, or a name and `=`."""
    if not any(word in (lead + text).lower() for word in _SIGNS_OF_A_NAME):
        return _distinct(tokens_in(text))
    named = [
        Secret(found.start("value") - len(lead), found.end("value") - len(lead), "a password or token")
        for pattern in _NAMED
        for found in re.finditer(pattern, lead + text, re.IGNORECASE)
        if found.start("value") >= len(lead)
        and len(found["value"]) > 3
        and not _PLACEHOLDER.search(found["value"])
    ]
    # A password that is a whole value may have spaces and punctuation.
    whole = [each._replace(end=len(text)) if lead and not each.start else each for each in named]
    return _distinct([*tokens_in(text), *whole])


def replaced(text: str, secrets: list[Secret], stand_in: str = HIDDEN) -> str:
    for secret in reversed(_distinct(secrets)):
        text = text[: secret.start] + stand_in + text[secret.end :]
    return text


def redacted(text: str) -> str:
    return replaced(text, secrets_in_setting(text))


def _looks_random(value: str) -> bool:
    return (
        len(set(value)) > 12
        and all(re.search(characters, value) for characters in ("[0-9]", "[A-Za-z]"))
        and not _PLACEHOLDER.search(value)
        and not re.search(r"[a-z]{4}[_-][a-z]{4}|123456", value)
    )


def _distinct(secrets: list[Secret]) -> list[Secret]:
    """In order. Of two that overlap, one that covers both."""
    kept: list[Secret] = []
    for secret in sorted(secrets, key=lambda each: each.start):
        if kept and secret.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(secret.end, kept[-1].end))
        else:
            kept.append(secret)
    return kept
