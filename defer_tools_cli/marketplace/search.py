"""Ranking plugins for a query. The site's search.js does the same, and a test holds the two alike."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.search_words import FILLER, closeness, correction_of, words_in
from defer_tools_cli.marketplace.summary import Summary, summarize

_NAME_WEIGHT, _DESCRIPTION_WEIGHT, _WHOLE_NAME_BONUS = 10, 4, 20
# More than scattered words can score.
_PHRASE_BONUS = 1000
# This much of a description is sure to be in view among the results.
_SHOWN_CHARACTERS = 60


class Field(NamedTuple):
    """One searchable text of a plugin. `label` explains a match in a field that results do not show."""

    weight: float
    label: str
    text: str


class Hit(NamedTuple):
    """How well a plugin matches. `why` quotes what matched, if that is not in view."""

    score: float
    why: str


class Results(NamedTuple):
    """The matching plugins, best first. `corrected` is the query that was used, if a word had to be corrected."""

    hits: dict[Plugin, Hit]
    corrected: str = ""


def fields_of(summary: Summary, components: list[Component]) -> list[Field]:
    """A plugin's searchable texts with their weights. The name is first."""
    fields = [
        Field(_NAME_WEIGHT, "", summary.name),
        Field(_DESCRIPTION_WEIGHT, "", summary.description),
        Field(3, "category", summary.category),
    ]
    fields += [Field(5, "tags", ", ".join(summary.tags))]
    for component in components:
        fields += [
            Field(2.5, "has the", f"{component.kind} {component.name}"),
            Field(1, f"{component.kind} {component.name}:", component.description[:1024]),
        ]
    return [field for field in dict.fromkeys(fields) if field.text or field is fields[0]]


def search(marketplace: Marketplace, query: str) -> Results:
    """The plugins that have every word of `query`, or a word that starts with it."""
    fields = {plugin: fields_of(summarize(plugin), inventory(plugin)) for plugin in marketplace.plugins}
    words = {field: words_in(field.text) for listed in fields.values() for field in listed}
    vocabulary = Counter(
        word for listed in fields.values() for word in {word for field in listed for _, word in words[field]}
    )
    typed = [word for _, word in words_in(query)]
    meant = [word if word in FILLER else correction_of(word, vocabulary) for word in typed]
    # The last word may be the start of a longer one, so it counts even if it looks like filler.
    wanted = list(dict.fromkeys([word for word in meant[:-1] if word not in FILLER] + meant[-1:]))

    def hits_for(terms: list[str]) -> dict[Plugin, Hit]:
        nearness = [{word: closeness(term, word) for word in vocabulary} for term in terms]
        hits = ((plugin, _match(listed, nearness, words.__getitem__)) for plugin, listed in fields.items())
        return dict(sorted(((plugin, hit) for plugin, hit in hits if hit), key=lambda pair: -pair[1].score))

    hits = hits_for(wanted)
    if not hits and wanted[1:] and any(filler.startswith(wanted[-1]) for filler in FILLER):
        hits = hits_for(wanted[:-1])
    return Results(hits, " ".join(meant) if meant != typed else "")


def _match(
    fields: list[Field], nearness: list[dict[str, float]], words_of: Callable[[Field], list[tuple[int, str]]]
) -> Hit | None:
    """Score a plugin's `fields`. `nearness` has, for each word of the query, how close every known word is to it."""
    score, quotes = 0.0, []
    for near in nearness:
        places = (
            (field.weight * near[word], field, offset) for field in fields for offset, word in words_of(field)
        )
        best, field, offset = max(places, key=lambda place: place[0], default=(0, fields[0], 0))
        if not best:
            return None
        score += best
        quotes.append(_quote(field, offset))
    for field in sorted(fields, key=lambda field: -field.weight) if nearness[1:] else ():
        telling = [(offset, word) for offset, word in words_of(field) if word not in FILLER]
        starts = range(len(telling) - len(nearness) + 1)
        phrases = (
            telling[start][0]
            for start in starts
            if all(near[telling[start + step][1]] for step, near in enumerate(nearness))
        )
        if (phrase := next(phrases, None)) is not None:
            score, quotes = score + _PHRASE_BONUS, [_quote(field, phrase)]
            break
    # The more of a plugin's name the query covers, the likelier that plugin is the one that is meant.
    name = [max((near[word] for near in nearness), default=0) for _, word in words_of(fields[0])]
    return Hit(
        score + _WHOLE_NAME_BONUS * (sum(name) / (len(name) or 1)) ** 2, next(filter(None, quotes), "")
    )


def _quote(field: Field, offset: int) -> str:
    """The text of `field` around `offset`, or "" if results show that anyway."""
    if not field.label and offset < _SHOWN_CHARACTERS:
        return ""
    text = field.text
    start = 0 if offset <= 30 else text.find(" ", offset - 30, offset) + 1 or offset - 30
    return f"{field.label} {'...' if start else ''}{text[start : start + 90]}{'...' if len(text) > start + 90 else ''}".strip()
