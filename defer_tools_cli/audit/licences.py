"""Licences: recognising one from its text, and checking an SPDX expression against a list."""

import re
from collections.abc import Collection

LICENCE_FILE = re.compile(r"(?:(?:un)?licen[cs]e|copying|eula|notice)(?:$|[.-])", re.IGNORECASE)
# By the REUSE convention, such a file is named for its licence.
REUSE_FILE = re.compile(r"LICENSES/[\w.+-]+\.txt")
PROPRIETARY = "LicenseRef-Proprietary"
UNRECOGNISED = "LicenseRef-Unrecognised"
# Words near the start of each licence's text. The first match wins.
_TELLTALES = {
    "AGPL-3.0": r"gnu affero general public license version 3",
    "LGPL-3.0": r"gnu lesser general public license version 3",
    "LGPL-2.1": r"gnu lesser general public license version 2\.1",
    "GPL-3.0": r"gnu general public license version 3",
    "GPL-2.0": r"gnu general public license version 2",
    "MPL-2.0": r"mozilla public license,? version 2\.0",
    "Apache-2.0": r"apache license,? version 2\.0",
    "MIT": r"permission is hereby granted, free of charge|^(?:the )?mit licen[cs]e",
    "ISC": r"permission to use, copy, modify, and(?:/or)? distribute this software for any purpose",
    "BSD-3-Clause": r"redistribution and use in source and binary forms.*endorse or promote",
    "BSD-2-Clause": r"redistribution and use in source and binary forms",
    "Unlicense": r"free and unencumbered software released into the public domain",
    "CC0-1.0": r"cc0 1\.0 universal",
    "CC-BY-NC-4.0": r"attribution-noncommercial",
    "CC-BY-SA-4.0": r"attribution-sharealike 4\.0",
    "CC-BY-4.0": r"attribution 4\.0 international",
    PROPRIETARY: r"all rights reserved|proprietary|(?:may|must|shall) not.{0,200}(?:cop[yi]|reproduce|distribut)",
}
RECOGNISED = tuple(_TELLTALES)
_OPENING_CHARACTERS = 2500


def licence_in(text: str) -> str:
    """The SPDX id of the licence whose text this is, or PROPRIETARY or UNRECOGNISED."""
    opening = " ".join(text[:_OPENING_CHARACTERS].lower().replace("#", " ").split())
    if "commons clause" in opening:
        return PROPRIETARY
    return next((name for name, words in _TELLTALES.items() if re.search(words, opening)), UNRECOGNISED)


def licence_named(text: str) -> str:
    """The licence that a skill's `license` field names, or "" if it is prose or only points to a file."""
    if forbids_copying(text):
        return PROPRIETARY
    is_expression = re.fullmatch(r"[\w.+()-]+(?: (?:OR|AND|WITH) [\w.+()-]+)*", text)
    return text if is_expression and not LICENCE_FILE.match(text) else ""


def forbids_copying(licence: str) -> bool:
    return re.search(r"proprietary|^unlicensed$|all rights reserved", licence, re.IGNORECASE) is not None


def is_one_id(text: str) -> bool:
    """Whether `text` has the form of a single SPDX id."""
    # It is not looked up, since SPDX's list keeps growing.
    return re.fullmatch(r"[a-z0-9.:-]+", _base(text)) is not None


def is_allowed(expression: str, allowed: Collection[str]) -> bool:
    """Whether the `allowed` licences satisfy an SPDX expression, with its OR, AND, WITH and brackets."""
    names = set(map(_base, allowed))
    # Innermost brackets first, each replaced by its verdict.
    verdicts = {True: "\1", False: "\0"}

    def judge(flat: str) -> bool:
        """Whether an expression with no brackets is satisfied."""
        choices = (re.split(r"\s+and\s+", choice.strip()) for choice in re.split(r"\s+or\s+", flat.strip()))
        return any(
            all(term == verdicts[True] or _base(term) in names for term in choice) for choice in choices
        )

    text = expression[:1000].lower().replace(verdicts[True], "")
    while (simpler := re.sub(r"\(([^()]*)\)", lambda inner: verdicts[judge(inner[1])], text)) != text:
        text = simpler
    return judge(text)


def _base(name: str) -> str:
    """A licence id in lower case, without -only, -or-later, + or a WITH clause."""
    return re.sub(r"(?:-only|-or-later|\+)?(?:\s+with\s+.*)?$", "", name.strip().lower(), count=1)
