"""Ranking plugins for a query. The site's search.js does the same, and a test holds the two alike."""

import re
from typing import NamedTuple

from defer_tools_cli.components.kind import Component
from defer_tools_cli.components.plugin import Plugin
from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.summary import Summary, summarize

_FILLER = ("a", "an", "and", "for", "in", "of", "the", "to", "with")
_SHORTEST_PREFIX = 3
_NAME_WEIGHT, _WHOLE_NAME_BONUS = 10, 20


class Field(NamedTuple):
    """One searchable text of a plugin. `label` explains a match in a field that results do not show."""

    weight: float
    label: str
    text: str


class Hit(NamedTuple):
    score: float
    why: str


def fields_of(summary: Summary, components: list[Component]) -> list[Field]:
    """A plugin's searchable texts with their weights. The name is first."""
    fields = [
        Field(_NAME_WEIGHT, "", summary.name),
        Field(4, "", summary.description),
        Field(3, "category", summary.category),
    ]
    fields += [Field(5, "tags", ", ".join(summary.tags))]
    for component in components:
        fields += [
            Field(2.5, "has the", f"{component.kind} {component.name}"),
            Field(1, f"{component.kind} {component.name}:", component.description[:400]),
        ]
    return [field for field in dict.fromkeys(fields) if field.text or field is fields[0]]


def terms_in(text: str) -> list[str]:
    """The words of `text`, in lower case and stemmed."""
    return [_stem(word) for word in re.findall(r"[^\W_]+", text.lower())]


def match(fields: list[Field], query: str) -> Hit | None:
    """Score a plugin's `fields` for `query`. None unless each word of the query matches some field."""
    wanted = list(dict.fromkeys([term for term in terms_in(query) if term not in _FILLER] or terms_in(query)))
    terms = [terms_in(field.text) for field in fields]
    score, why = 0.0, ""
    for term in wanted:
        scores = [field.weight * _closeness(term, own) for field, own in zip(fields, terms, strict=True)]
        if not max(scores):
            return None
        best = fields[scores.index(max(scores))]
        score, why = score + max(scores), why or (best.label and f"{best.label} {_around(best.text, term)}")
    # The more of a plugin's name the query covers, the likelier that plugin is the one that is meant.
    name = terms[0] or [""]
    return (
        Hit(score + _WHOLE_NAME_BONUS * (sum(term in wanted for term in name) / len(name)) ** 2, why)
        if wanted
        else None
    )


def search(marketplace: Marketplace, query: str) -> dict[Plugin, Hit]:
    """The plugins that match `query`, best first."""
    hits = (
        (plugin, match(fields_of(summarize(plugin), inventory(plugin)), query))
        for plugin in marketplace.plugins
    )
    return dict(sorted(((plugin, hit) for plugin, hit in hits if hit), key=lambda pair: -pair[1].score))


def _closeness(term: str, terms: list[str]) -> float:
    """1 if `term` is one of `terms`, 0.5 if it is the start of one (in CJK, any part), else 0."""
    if term in terms:
        return 1
    # Chinese and Japanese have no spaces between words.
    is_part = (
        any(term in word for word in terms)
        if term >= "\u3040"
        else len(term) >= _SHORTEST_PREFIX and any(word.startswith(term) for word in terms)
    )
    return 0.5 if is_part else 0


def _around(text: str, term: str) -> str:
    """A short excerpt of `text` around `term`."""
    start = max(0, text.lower().find(term) - 30)
    return f"{'...' if start else ''}{text[start : start + 90]}{'...' if len(text) > start + 90 else ''}"


def _stem(word: str) -> str:
    singular = re.sub(r"(?<=.[^su])s$" if len(word) > 3 else "$", "", re.sub(r"(?<=..)ies$", "y", word))
    return re.sub(r"(?<=...)(?:ing|ed|e)$", "", singular)
