"""Licences: recognising one from its whole text, and checking an SPDX expression against a list."""

import re
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

LICENCE_FILE = re.compile(r"(?:(?:un)?licen[cs]e|copying|eula|notice)(?:$|[.-])", re.IGNORECASE)
# By the REUSE convention, such a file is named for its licence.
REUSE_FILE = re.compile(r"LICENSES/[\w.+-]+\.txt")
PROPRIETARY = "LicenseRef-Proprietary"
UNRECOGNISED = "LicenseRef-Unrecognised"
_MODIFIED = "LicenseRef-Modified-"
# How prose names each licence, once it is split into words.
_NAMES = {
    "BUSL-1.1": r"business source license|busl",
    "Elastic-2.0": r"elastic license",
    "CC-BY-NC-4.0": r"attribution noncommercial|cc by nc",
    "CC-BY-SA-4.0": r"attribution sharealike|cc by sa",
    "CC-BY-4.0": r"attribution 4 0|cc by 4",
    "CC0-1.0": r"cc0",
    "AGPL-3.0": r"(?:affero general public license|agpl) ?(?:\w+ ){0,12}?v?3",
    "LGPL-3.0": r"(?:lesser general public license|lgpl) ?(?:\w+ ){0,12}?v?3",
    "LGPL-2.1": r"(?:lesser general public license|lgpl) ?(?:\w+ ){0,12}?v?2 1",
    "GPL-3.0": r"(?:gnu general public license|gpl) ?(?:\w+ ){0,12}?v?3",
    "GPL-2.0": r"(?:gnu general public license|gpl) ?(?:\w+ ){0,12}?v?2",
    "MPL-2.0": r"(?:mozilla public license|mpl) (?:version |v ?)?2",
    "Apache-2.0": r"apache (?:license )?(?:version |v ?)?2",
    "BSD-3-Clause": r"bsd 3 clause|3 clause bsd",
    "BSD-2-Clause": r"bsd 2 clause|2 clause bsd",
    "MIT": r"mit",
    "ISC": r"isc",
    "Unlicense": r"unlicense",
}
RECOGNISED = tuple(_NAMES)
_FORBIDDING = r"all rights reserved|proprietary|(?:may|must|shall) not.{0,200}(?:cop[yi]|reproduce|distribut)"
# A few added words are a title or a name, unless one of these is among them.
_CONDITION = re.compile(
    r"\b(?:not?|cannot|non\w*|never|only|solely|must|shall|except\w*|exclud\w+|provided|condition\w*|clause|unless|without"
    r"|subject|commercial\w*|personal|prohibit\w*|forbid\w*|restrict\w*|requir\w+|paid|pay|fees?|expires?|until)\b"
)
_TERM_WORDS = {"you", "can", "use", "used", "sell", "sold"}
_RIGHTS = {"sell", "sublicense", "distribute", "modify", "copy", "commercial"}
_MOST_HARMLESS_WORDS = 12
# A file that only names a licence is no longer than this, apart from phrases of that licence.
_MOST_NAMING_WORDS = 60
_TITLE_CHARACTERS = 250
_LEAST_SHARE_OF_TEXT = 0.85
_MOST_CHARACTERS = 200_000
_NOTICE = re.compile(r"(?im)^\W*(?:copyright (?:\(c\)|©|[0-9\[<{])|\(c\) [0-9]|©|spdx-).*")

Phrase = tuple[str, ...]


class _Text(NamedTuple):
    """A licence's published text. `terms` leaves out its appendix, and `phrases` does not."""

    name: str
    terms: list[str]
    phrases: set[Phrase]


@lru_cache(maxsize=64)
def licence_in(text: str) -> str:
    """The licences that a file holds or names, as an SPDX expression.

    It is LicenseRef-Modified-NAME if conditions were added, and else PROPRIETARY or UNRECOGNISED.
    """
    if len(text) > _MOST_CHARACTERS:
        return UNRECOGNISED
    prose = " ".join(_words(text))
    words = _words(_NOTICE.sub(lambda line: line[0] if _CONDITION.search(line[0].lower()) else "", text))
    if whole := _whole_texts_in(words):
        phrases = _phrases(words)
        lacks_a_right = any(
            _RIGHTS.intersection(gap) for known in whole for gap in _passages_outside(known.terms, phrases)
        )
        added = _passages_outside(words, set().union(*(known.phrases for known in whole)))
        # Before the text stands a title, and inside it a name. After it, anything is a further term.
        is_extended = any(len(passage) > 2 and passage == words[-len(passage) :] for passage in added[-1:])
        is_long = any(len(passage) > _MOST_HARMLESS_WORDS for passage in added)
        adds_a_term = any(_is_condition(passage) or _TERM_WORDS.intersection(passage) for passage in added)
        if lacks_a_right or is_extended or is_long or adds_a_term:
            return _MODIFIED + whole[0].name
        return " AND ".join(known.name for known in whole)
    if re.search(r"\b(?:proprietary|confidential)\b", prose[:_TITLE_CHARACTERS]):
        return PROPRIETARY
    return _only_named(prose, words) or (PROPRIETARY if re.search(_FORBIDDING, prose) else UNRECOGNISED)


def licence_named(text: str) -> str:
    """The licence that a skill's `license` field names, or "" if it is prose or only points to a file."""
    if forbids_copying(text):
        return PROPRIETARY
    ids = ids_in(text)
    return text if ids and all(map(is_one_id, ids)) and not LICENCE_FILE.match(text) else ""


def forbids_copying(licence: str) -> bool:
    return re.search(r"proprietary|^unlicensed$|all rights reserved", licence, re.IGNORECASE) is not None


def is_one_id(text: str) -> bool:
    """Whether `text` has the form of a single SPDX id."""
    # It is not looked up, since SPDX's list keeps growing.
    return re.fullmatch(r"[a-z0-9.:+-]+(?: with [a-z0-9.:-]+)?", text.strip().lower()) is not None


def ids_in(expression: str) -> set[str]:
    """The licences in an SPDX expression, in lower case and without -only or -or-later."""
    if is_one_id(expression):
        return {_base(expression)}
    parsed = _parse(expression)
    return set() if parsed is None else {_base(str(symbol)) for symbol in parsed.symbols}


def is_allowed(expression: str, allowed: Collection[str]) -> bool:
    """Whether the `allowed` licences satisfy an SPDX expression, with its OR, AND, WITH and brackets."""
    names = set(map(_base, allowed))

    def is_met(part: Any) -> bool:
        if part.args:
            return (any if part.operator.strip() == "OR" else all)(map(is_met, part.args))
        return _base(str(part)) in names

    parsed = _parse(expression)
    return parsed is not None and is_met(parsed)


def _parse(expression: str) -> Any:
    from license_expression import ExpressionError, Licensing, ParseError

    try:
        return Licensing().parse(expression[:1000])
    except (ExpressionError, ParseError, TypeError, IndexError):
        return None


def _base(name: str) -> str:
    """A licence id in lower case, without -only, -or-later, + or an exception, which only adds permissions."""
    # Other things are written after WITH too, such as the Commons Clause.
    return re.sub(r"(?:-only|-or-later|\+)(?= |$)| with \S*(?:exception|note)\S*$", "", name.strip().lower())


def _whole_texts_in(words: list[str]) -> list[_Text]:
    """The published licences whose texts are in `words`, the one that explains most of them first."""
    present = _phrases(words)
    found: list[_Text] = []
    missing = {known.name: sum(map(len, _passages_outside(known.terms, present))) for known in _texts()}
    candidates = [
        known for known in _texts() if missing[known.name] <= (1 - _LEAST_SHARE_OF_TEXT) * len(known.terms)
    ]
    # BSD-2-Clause is all in BSD-3-Clause, so a further text counts only if it explains much that is left.
    for known in sorted(candidates, key=lambda known: missing[known.name] - len(present & known.phrases)):
        if not found or len(present & known.phrases) > _MOST_NAMING_WORDS:
            found.append(known)
            present = present - known.phrases
    return found


def _only_named(prose: str, words: list[str]) -> str:
    """The licence of a file that has no whole text that dtm knows, or "" if it does not name one."""
    matches = {name: re.search(rf"\b(?:{spelling})\b", prose) for name, spelling in _NAMES.items()}
    places = {name: found.start() for name, found in matches.items() if found}
    names = sorted(places, key=places.__getitem__)
    texts = [known for known in _texts() if known.name in names]
    if names and names[0] not in (known.name for known in texts):
        # With no text to compare, its title has to do.
        return names[0] if places[names[0]] < _TITLE_CHARACTERS else ""
    added = _passages_outside(words, set().union(*(known.phrases for known in texts)))
    if not names or sum(map(len, added)) > _MOST_NAMING_WORDS:
        return ""
    if any(map(_is_condition, added)):
        return _MODIFIED + names[0]
    return (" OR " if re.search(r"\b(?:dual|your (?:option|choice))\b", prose) else " AND ").join(names)


def _is_condition(passage: list[str]) -> bool:
    # "BSD 3-Clause" and "GPL-3.0-only" are names.
    return _CONDITION.search(re.sub(r"[0-9] (?:clause|only)", "", " ".join(passage))) is not None


def _passages_outside(words: list[str], phrases: set[Phrase]) -> list[list[str]]:
    """The runs of `words` that are part of none of `phrases`."""
    is_covered = [False] * len(words)
    for start, phrase in enumerate(zip(words, words[1:], words[2:], strict=False)):
        if phrase in phrases:
            is_covered[start : start + 3] = True, True, True
    runs = groupby(zip(words, is_covered, strict=True), key=lambda pair: pair[1])
    return [[word for word, _ in run] for covered, run in runs if not covered]


def _phrases(words: list[str]) -> set[Phrase]:
    """Every three words in a row."""
    return set(zip(words, words[1:], words[2:], strict=False))


def _words(text: str) -> list[str]:
    """The words and numbers in `text`, whatever its layout, links and spelling of "licence"."""
    return re.findall(r"[^\W_]+", re.sub(r"https?://\S+", "", text.lower()).replace("licence", "license"))


@cache
def _texts() -> list[_Text]:
    from identify.vendor.licenses import LICENSES

    bodies = {name: _NOTICE.sub("", text) for name, text in LICENSES}
    return [
        _Text(name, _words(text.partition("END OF TERMS AND CONDITIONS")[0]), _phrases(_words(text)))
        for name, text in bodies.items()
    ]
