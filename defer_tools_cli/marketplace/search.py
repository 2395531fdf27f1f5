"""Adding up an index's scores for a query. The site's search.js does the same, and a test holds the two alike."""

import re
from collections import defaultdict
from typing import NamedTuple

from defer_tools_cli.marketplace.search_index import Index, Posting, words_in

FILLER = (
    "a about an and any are as at be by can do does for from get help how i in into is it me my need of on or our "
    "please should some something that the this to up want we what when why with you your"
)
# What a word is worth that only starts with the typed one, in tenths.
_PREFIX_WORTH = 4
# A plugin is left out if the best one scores more than this many times as much.
_TAIL_RATIO = 6
# This much of a description is sure to be in view among the results.
_SHOWN_CHARACTERS = 60


class Hit(NamedTuple):
    """`plugin` is a position in the index. `why` quotes what matched, if that is not in view."""

    plugin: int
    why: str


def search(index: Index, query: str) -> list[Hit]:
    """The plugins that match any word of `query`, best first. One whose name is the query leads."""
    typed = list(dict.fromkeys(word for _, word in words_in(query)))
    telling = [word for word in typed if word not in FILLER.split()] or typed
    matches = defaultdict(list)
    for word in telling:
        for posting in _best_postings(index, word):
            matches[posting.plugin].append(posting)
    scores = {plugin: sum(posting.score for posting in found) for plugin, found in matches.items()}
    best = max(scores.values(), default=0)
    for plugin in scores:
        if index.fields[plugin][0].text.lower() == query.lower():
            scores[plugin] = best + 1
    hits = []
    for plugin in sorted(scores, key=lambda plugin: (-scores[plugin], plugin)):
        if scores[plugin] * _TAIL_RATIO >= best:
            quotes = (_quote(index, posting) for posting in matches[plugin])
            hits.append(Hit(plugin, next(filter(None, quotes), "")))
    return hits


def suggestion_for(index: Index, query: str) -> str:
    """`query` with known words for those that are one slip away from them, or "" if there are none."""
    typed = [word for _, word in words_in(query)]
    meant = []
    for word in typed:
        # Short words that differ in one letter are mostly different words, as slack and stack are.
        alike = (form for form in index.stems if form[0] == word[0] and len(form) > 5)
        near = [form for form in alike if _shortened(form) & _shortened(word)]
        meant.append(max(near, key=lambda form: len(index.postings[index.stems[form]]), default=word))
    return " ".join(meant) if meant != typed else ""


def _shortened(word: str) -> set[str]:
    """`word`, and `word` less each one of its letters."""
    return {word[:place] + word[place + 1 :] for place in range(len(word) + 1)}


def _best_postings(index: Index, word: str) -> list[Posting]:
    """Each plugin's best match for one typed word."""
    own = index.stems.get(word) or _stem_that_starts(index, word)
    worth = {}
    if len(word) > 2 or not own:
        worth = {stem: _PREFIX_WORTH for form, stem in index.stems.items() if form.startswith(word)}
    if own:
        worth[own] = 10
    best: dict[int, Posting] = {}
    for stem, tenths in worth.items():
        for posting in index.postings[stem]:
            if posting.plugin not in best or posting.score * tenths > best[posting.plugin].score:
                best[posting.plugin] = posting._replace(score=posting.score * tenths)
    return list(best.values())


def _stem_that_starts(index: Index, word: str) -> str:
    """The stem of a form that no plugin has. A short stem must be all but the ending: postman is not post."""
    for length in range(len(word), 2, -1):
        if word[:length] in index.postings and (length > 5 or re.fullmatch("e?s|.?ed|.?ing", word[length:])):
            return word[:length]
    return ""


def _quote(index: Index, posting: Posting) -> str:
    """The text around a match, or "" if results show that anyway."""
    (_, label, text), offset = index.fields[posting.plugin][posting.field], posting.offset
    if not label and offset < _SHOWN_CHARACTERS:
        return ""
    start = 0 if offset <= 30 else text.find(" ", offset - 30, offset) + 1 or offset - 30
    return f"{label} {'...' if start else ''}{text[start : start + 90]}{'...' if len(text) > start + 90 else ''}".strip()
