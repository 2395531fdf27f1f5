"""Finding and hiding literal secrets in text. The patterns are few, so that false matches are rare."""

import re
import time
from base64 import urlsafe_b64decode
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from defer_tools_cli.formats.addresses import credentials_in, without_credentials
from defer_tools_cli.formats.token_forms import DOCUMENTED_EXAMPLES, JWT, PRIVATE_KEY, TOKEN_FORMS

_FORMS_BY_PREFIX = {prefix: form for form in TOKEN_FORMS for prefix in form.prefixes.split()}
_SHORTEST_TOKEN = 20
_NAME = (
    r"(?:token|secret|password|passwd|passphrase|credentials?|(?:api|access|private|secret|license)[-_]?key"
    r"|[-_](?:pat|pass|pwd)|(?-i:_KEY))"
)
# In a JSON string, a quote has a backslash before it.
_QUOTE = r"""\\?["']"""
_WORD = r"""[^\s"'&;|]+"""
# A value can have spaces only between quotes.
_VALUE = rf"(?P<quote>{_QUOTE})?(?P<value>{_WORD}(?(quote)(?:(?: {_WORD}){{1,9}}(?={_QUOTE}))?)(?<!\\))"
_SCHEME = r"(?:(?:bearer|basic|token) )?"
_PASSWORD_IN_ADDRESS = r"://[^\s/:@]*:(?P<value>[^\s/]+)@"
# In a command, a variable or a header, the name beside a value tells what it is.
_NAMED = (
    rf"{_NAME}(?:=|: ?){_SCHEME}{_VALUE}",
    rf"(?<!\S)--[\w-]{{0,30}}?{_NAME} {_VALUE}",
    # Between single quotes, a shell takes any punctuation.
    rf"(?:{_NAME}=|(?<!\S)--[\w-]{{0,30}}?{_NAME} )'(?P<value>[^\s']+)'",
    rf"authorization(?:=|(?:{_QUOTE})?: ?)(?:{_QUOTE})?(?:\w+ )?{_VALUE}",
    r"""cookie(?:=|: ?)(?P<value>[\w.-]+=[^\n"'\\]+)""",
    _PASSWORD_IN_ADDRESS,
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
# "key" and "auth" also name things that are no secret, so the value has to look random.
_VAGUELY_NAMED = (r"""[-_](?:key|auth)"?(?:[=: ]|,)[\s+-]*"?(?P<value>\w[\w+/=-]{19,})""",)
# Files that are there only to hold passwords.
_CREDENTIAL_FILES = {
    ("/.netrc", "/_netrc"): r"\bpassword\s+(?P<value>\S+)",
    ("/.pgpass",): r"(?m):(?P<value>[^:\s]+)\r?$",
    ("/.git-credentials",): _PASSWORD_IN_ADDRESS,
}
# A whole string of JSON, which may have spaces and punctuation.
_NAMED_IN_JSON = (
    rf'''(?:(?:{_NAME}|cookie)"\s*:|"--[\w-]{{0,30}}?{_NAME}",)[\s+-]*"(?P<value>(?:[^"\\\n]|\\.)++)"'''
)
# The parts of a skill, command or agent that Claude Code runs.
_RUN_BY_MARKDOWN = r"!`[^`\n]+`|```![^`]+|\b(?:command|url):.+"
# Every match of a pattern for named secrets contains one of these words, which are far quicker to find.
_SIGNS_OF_A_NAME = (
    *("token", "secret", "pass", "credential", "key", "-pat", "_pat", "pwd", "auth", "cookie"),
    # Those of an address, and of the options of curl and mysql.
    *("@", "-u", " -p"),
)
# Long quoted values are rare and quick to find, so the name is looked for only before one.
_LONG_VALUE = r"""[:=,|?](?= ?["'](?P<value>[\w+/=-]{20,})["'])"""
# The value is assigned, or is the default in a call or after an operator, or the second half of a login.
_NAME_BEFORE = rf"""{_NAME}(?:["']? ?[:=]|["'],|["'\])]* (?:\|\||\?\?))\Z|auth ?= ?\(["'][\w.@-]*["'],\Z"""
_NAME_REACH = 40
# The start of an option, a path, a template or a variable. A generated password may have these too.
_PLACEHOLDER_MARK = r"^[-/~.<{%`(]|\$[{(]|^\$[A-Za-z_]|\$[A-Z_]{2}"
_PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|dummy|change[-_]?me|your[-_ ]|[-_]here$|x{5}|\*{3}|\.{3}"
    # A whole variable, template or path.
    r"|\$\{[\w.]+(?:\}|:[-=?])|^\$env:|^\$\([\w./-]+\)$|^(?:<[\w .-]+>|\{+[\w .-]+\}+|%\w+%|[~.]*(?:/[\w.-]+){2,})$"
    # Words that name what belongs here, or tell the reader to put it here.
    r"|(?-i:^[\[_]*(?=.*(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|PATH|FILE))[A-Z]+[0-9]?(?:[-_][A-Z]+[0-9]?)+[\]_]*$)"
    r"|^\[?(?:path[-_/ ]to|insert|replace|enter|paste|fill)(?:[-_/ ][a-z]+)+\]?$"
    r"|^(?:(?:my|the)[-_ ])?(?:(?:api|access|auth)[-_ ]?)?(?:key|token)$|^(?:your|todo|tbd)$"
    # A scheme before a variable or template, a prefix before filler, and the version of a package such as "cookie".
    r"|^(?:bearer|basic|token) (?:(?-i:\$[A-Z_]+)|<[\w .-]+>|\{+[\w .-]+\}+)$"
    r"|^[a-z]{2,4}[-_](?:x+|(?:abc[d-h]*|123[04-9]*)+)$|^\^[0-9]+\.[0-9]+\.[0-9]+$"
    # An address or a file name, which only says where the secret is kept.
    r"|^[a-z]+://|\.(?:json|pem|key|p12|txt|ya?ml)$"
    r"|^(?:true|false|none|null|bearer|basic|token|secret|password|pass|[0-9]{1,5})$",
    re.IGNORECASE,
)
# No random token counts off the alphabet or the digits for this long.
_MADE_UP = re.compile(r"1234567|(?i:abcdefg|x{8})|A1B2C3D4|a1b2c3d4")
# The claims of a JWT from a manual, and of Supabase's key for browsers, which is public.
_HARMLESS_CLAIMS = re.compile(
    rb'(?i)"1234567890"|john ?doe|example\.(?:com|org)|"supabase-demo"|"some": ?"payload"|"role": ?"anon"'
)
# After a token: more of a longer word, or the mark of a part left out.
_GOES_ON = re.compile(r"(?<!-----)(?:[A-Za-z0-9]|\.\.\.|\u2026)")
_LINES_LEFT_OUT = re.compile(r"(?<!-----)(?:\s|\\n)++(?:\.\.\.|\u2026|[\[<(])")
# PostHog and Stripe issue these to be put in web pages.
_PUBLIC_KEYS = ("phc_", "pk_live_", "pk_test_")
_CODE_OR_EXAMPLE = r"[(\[<{]|[a-z]{3}[0-9]{0,3}[_./-][a-z]{3}|password|secret|token|test|abc123"
_ADDRESS = re.compile(r"(?<![\w+.-])[\w+.-]*+://\S+")
# Whatever stands in an address is sent, so even a weak password is one. Only these stand for something else.
_PLACEHOLDER_IN_ADDRESS = re.compile(
    r"(?:[\w${}.-]+:)?(?:\$\{[\w.]+\}|\$[A-Z_]+|<[\w-]+>|\{+[A-Za-z_-]+\}+|(?i:your[-_][a-z_-]+)|TOKEN|\*{3})"
)
HIDDEN = "***"


class Redacted(str):
    """Text whose secrets are hidden already, and of which no more may change, such as a line of a patch."""


class Secret(NamedTuple):
    """The offsets of a secret in a text. `what` names its kind, as in "an AWS key"."""

    start: int
    end: int
    what: str

    def shifted(self, offset: int) -> "Secret":
        return Secret(self.start + offset, self.end + offset, self.what)


def tokens_in(text: str) -> list[Secret]:
    """The tokens and keys in `text` that their format alone gives away, such as GitHub's."""
    tokens = []
    # Searching all of the text for each prefix is slow. Only a private key has spaces in it.
    long_words = " ".join(word for word in text.split() if len(word) >= _SHORTEST_TOKEN)
    for prefix in filter(f"{PRIVATE_KEY.prefixes} {long_words}".__contains__, _FORMS_BY_PREFIX):
        form = _FORMS_BY_PREFIX[prefix]
        for found in re.finditer(f"{re.escape(prefix)}(?P<body>{form.body})", text, re.ASCII):
            if form is JWT and _grants_nothing(found["claims"]):
                continue
            starts_word = not re.match("[A-Za-z0-9]", text[max(0, found.start() - 1) : found.start()])
            if (form.is_in_address or starts_word) and (form is PRIVATE_KEY or _is_token_body(found["body"])):
                start, end = found.span("body" if form.is_in_address else 0)
                tokens.append(Secret(start, end, form.what))
    return _distinct(tokens)


def certain_secrets(text: str) -> list[Secret]:
    """The tokens and keys in `text` that are sure enough to stop a release: none made up, or cut short."""
    return [
        secret
        for secret in tokens_in(text)
        if not _MADE_UP.search(text, secret.start, secret.end)
        and not _GOES_ON.match(text, secret.end)
        and not (secret.what == PRIVATE_KEY.what and _LINES_LEFT_OUT.match(text, secret.end))
    ]


def has_password(address: str) -> bool:
    """Whether an address has a password that is no placeholder."""
    found = re.search(_PASSWORD_IN_ADDRESS, address)
    return found is not None and not _is_placeholder(found["value"])


def with_addresses_masked(text: str) -> str:
    """`text` with a mark in the place of each credential in its addresses. Placeholders stay."""
    secrets = [
        Secret(*found.span("value"), "a credential")
        for found in credentials_in(text)
        if not _PLACEHOLDER_IN_ADDRESS.fullmatch(found["value"])
    ]
    return replaced(text, secrets)


def _without_real_credentials(text: str) -> str:
    return text if with_addresses_masked(text) == text else without_credentials(text)


def without_tokens(text: str) -> str:
    """Prose, such as a description, with its tokens hidden."""
    return replaced(text, tokens_in(text))


def secrets_in_code(text: str) -> list[Secret]:
    """The secrets in source code: known token formats, and long random strings with a secret's name."""
    random = [
        found
        for found in re.finditer(_LONG_VALUE, text)
        if re.search(_NAME_BEFORE, text[max(0, found.start() - _NAME_REACH) : found.end()], re.IGNORECASE)
        and _looks_random(found["value"])
    ]
    return _distinct([*tokens_in(text), *(Secret(*found.span("value"), "a secret") for found in random)])


def secrets_in_setting(text: str, preceding: str = "") -> list[Secret]:
    """The secrets in a command, an address or a setting's value.

    `preceding` is what comes before the value: an option and a space, or a name and `=`.
    """
    passwords = _named_in(preceding + text, _NAMED_IN_A_FILE, _looks_like_password)
    named = [
        secret.shifted(-len(preceding))
        for secret in _in_command(preceding + text) + passwords
        if secret.start >= len(preceding)
    ]
    # A password that is a whole value may have spaces and punctuation.
    is_named = re.search(rf"{_NAME}[= ]\Z", preceding, re.IGNORECASE)
    if is_named and _is_scrambled(text) and not _is_placeholder(text):
        return [Secret(0, len(text), "a password or token")]
    whole = [secret._replace(end=len(text)) if preceding and not secret.start else secret for secret in named]
    return _distinct([*tokens_in(text), *whole])


def likely_secrets(text: str) -> list[Secret]:
    """The secrets in any file: those of `secrets_in_code`, and values named and shaped like a password.

    Examples in documentation may be among them.
    """
    passwords = _named_in(text, _NAMED + _NAMED_IN_A_FILE, _looks_like_password)
    return _distinct([*secrets_in_code(text), *passwords])


def secrets_in_configuration(text: str) -> list[Secret]:
    """The secrets in a configuration file: `likely_secrets` that are too random to be examples."""
    random = _named_in(text, _NAMED + _NAMED_IN_A_FILE, _looks_like_password, _looks_random)
    return _distinct([*secrets_in_code(text), *random])


def is_credentials_file(path: str) -> bool:
    return any(map(f"/{path}".endswith, _CREDENTIAL_FILES))


def secrets_in_credentials(path: str, text: str) -> list[Secret]:
    """The passwords in a credentials file such as .netrc. Empty if `path` is no such file."""
    return [
        Secret(*found.span("value"), "a password")
        for endings, pattern in _CREDENTIAL_FILES.items()
        if f"/{path}".endswith(endings)
        for found in re.finditer(pattern, text)
        if not _is_placeholder(found["value"])
    ]


def without_secrets(path: str, text: str) -> str:
    """A file's text, or its diff, with all that `audit` reports and any other likely secret hidden."""
    if path.endswith(".json"):
        # Here a name is enough, whatever its value looks like.
        named = _in_command(text) + _named_in(text, (*_NAMED_IN_A_FILE, _NAMED_IN_JSON))
        return replaced(text, secrets_in_code(text) + named)
    secrets = likely_secrets(text) + secrets_in_credentials(path, text)
    if path.endswith(".md"):
        for run in re.finditer(_RUN_BY_MARKDOWN, text):
            secrets += [secret.shifted(run.start()) for secret in _in_command(run[0])]
    return replaced(text, secrets)


def replaced(text: str, secrets: list[Secret], replacement: str = HIDDEN) -> str:
    """`text` with `replacement` in the place of each of `secrets`."""
    kept, done = [], 0
    for secret in _distinct(secrets):
        kept.append(text[done : secret.start])
        done = secret.end
    return replacement.join([*kept, text[done:]])


# A long report repeats the same keys and words thousands of times.
@lru_cache(maxsize=4096, typed=True)
def fit_to_show(text: str) -> str:
    """Any text without its tokens and the credentials in its addresses.

    Every exit calls this: the terminal, JSON, the site and the logs. So a message needs no care of its own,
    unless it cuts a value short, after which a secret cannot be recognised.
    """
    if isinstance(text, Redacted):
        return text
    return without_tokens(_ADDRESS.sub(lambda address: _without_real_credentials(address[0]), text))


def redacted(text: str) -> str:
    """A command, or a message that quotes one, also without the values that have a secret's name.

    In prose this would hide ordinary words, as in "the token: expired".
    """
    text = _without_real_credentials(text)
    return replaced(text, secrets_in_setting(text))


def _in_command(text: str) -> list[Secret]:
    """The values that a command passes under a secret's name, as in `--token VALUE`."""
    return _named_in(text, _NAMED) + _named_in(text, _VAGUELY_NAMED, _looks_random)


def _named_in(text: str, patterns: tuple[str, ...], *tests: Callable[[str], bool]) -> list[Secret]:
    """The values that `patterns` capture in `text` and that pass `tests`, except placeholders and short ones."""
    if not any(map(text.lower().__contains__, _SIGNS_OF_A_NAME)):
        return []
    return [
        Secret(*found.span("value"), "a password or token")
        for pattern in patterns
        for found in re.finditer(pattern, text, re.IGNORECASE)
        if len(found["value"]) > 3 and not _is_placeholder(found["value"])
        if all(test(found["value"]) for test in tests)
    ]


def _is_placeholder(value: str) -> bool:
    """Whether `value` stands for a secret, or says where one is kept, rather than being one."""
    is_marked = re.search(_PLACEHOLDER_MARK, value) and not _is_scrambled(value)
    return bool(is_marked or _PLACEHOLDER.search(value) or value.startswith(_PUBLIC_KEYS))


def _is_scrambled(value: str) -> bool:
    """Whether `value` jumps between capitals, small letters, digits and symbols, as a generated password does."""
    runs = re.findall(r"[A-Z]+|[a-z]+|[0-9]+|[^A-Za-z0-9]+", value)
    has_both_cases = value not in (value.lower(), value.upper())
    return has_both_cases and " " not in value and len(runs) >= max(8, len(value) * 0.4)


def _is_token_body(body: str) -> bool:
    """Whether what follows a token's prefix is varied enough, and is neither an example nor a run of words."""
    is_words = re.fullmatch(r"[a-z0-9]{1,12}(?:[-_.][a-z0-9]{1,12})+", body) and re.search("[g-z]{2}", body)
    is_example = body.startswith(DOCUMENTED_EXAMPLES) or _PLACEHOLDER.search(body.lstrip("-"))
    return len(set(body)) > 7 and not is_words and not is_example


def _grants_nothing(encoded_claims: str) -> bool:
    """Whether a JWT is an example, is public by design, or has expired."""
    # A JWT has no padding. Filled up with zeros, text of any length decodes.
    claims = urlsafe_b64decode(encoded_claims + "A" * (-len(encoded_claims) % 4))
    expiry = re.search(rb'"exp": ?([0-9]{1,20})', claims)
    return bool(_HARMLESS_CLAIMS.search(claims) or (expiry and int(expiry[1]) < time.time()))


def _looks_like_password(value: str) -> bool:
    """Whether `value` looks like a password rather than a word, a name in code or an example."""
    is_varied = len(set(value)) > 7 and _has_letter_and_digit(value)
    return is_varied and not re.search(_CODE_OR_EXAMPLE, value, re.IGNORECASE)


def _looks_random(value: str) -> bool:
    is_varied = len(set(value)) > 12 and _has_letter_and_digit(value)
    return is_varied and not _is_placeholder(value) and not re.search(r"[a-z]{4}[_-][a-z]{4}|123456", value)


def _has_letter_and_digit(value: str) -> bool:
    return all(re.search(characters, value) for characters in ("[0-9]", "[A-Za-z]"))


def _distinct(secrets: list[Secret]) -> list[Secret]:
    """`secrets` sorted by position, with overlapping ones merged."""
    kept: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if kept and secret.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(secret.end, kept[-1].end))
        else:
            kept.append(secret)
    return kept
