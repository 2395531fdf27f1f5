"""What each word is worth to each plugin. Snowball finds the stems, and SQLite's BM25 weighs them."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from defer_tools_cli.components.kind import Component
from defer_tools_cli.marketplace.summary import Summary

# .NET, C# and C++ are words too, the same as dotnet, csharp and cpp.
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(
    r"(?:(?<![^\W_])|(?<=asp)|(?<=vb))\.n(?:et?)?(?![^\W_])|[cf]#|c\+\+?|[^\W_\u3040-\u9fff]+|[^\W_]"
)
_SPELT_OUT = str.maketrans({".": "dot", "#": "sharp", "+": "p"})


class Field(NamedTuple):
    """One searchable text of a plugin. `label` explains a match in a field that results do not show."""

    weight: float
    label: str
    text: str


class Posting(NamedTuple):
    """What a stem is worth to a plugin, and where it counts most. `plugin` and `field` are positions in `fields`."""

    plugin: int
    score: int
    field: int
    offset: int


class Index(NamedTuple):
    """`fields` has a list for each plugin, whose name is first. `stems` are by the forms that occur in them."""

    fields: list[list[Field]]
    stems: dict[str, str]
    postings: dict[str, list[Posting]]


def words_in(text: str) -> list[tuple[int, str]]:
    """The offset of each word in `text`, and the word in lower case."""
    return [(word.start(), word[0].translate(_SPELT_OUT)) for word in _WORD.finditer(text.lower())]


def fields_of(summary: Summary, components: Sequence[Component]) -> list[Field]:
    fields = [
        Field(8, "", summary.name),
        Field(5, "", summary.description),
        Field(2, "category", summary.category),
        Field(4, "tags", ", ".join(summary.tags)),
    ]
    for component in components:
        title = f"{component.kind} {component.name}"
        fields += [Field(3, "has the", title), Field(2, f"{title}:", component.description[:1024])]
    return list(dict.fromkeys(fields))


def index_of(fields: list[list[Field]]) -> Index:
    from snowballstemmer import stemmer

    places = [(plugin, field) for plugin, listed in enumerate(fields) for field in range(len(listed))]
    texts = [words_in(field.text) for listed in fields for field in listed]
    forms = sorted({word for text in texts for _, word in text})
    stems = dict(zip(forms, stemmer("english").stemWords(forms), strict=True))
    first_offsets = [{stems[word]: offset for offset, word in reversed(text)} for text in texts]
    postings = {}
    # Each field is a row, so that a plugin's many components do not water down its name.
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE field USING fts5(stems, tokenize=ascii)")
        rows = enumerate(" ".join(stems[word] for _, word in text) for text in texts)
        database.executemany("INSERT INTO field(rowid, stems) VALUES (?, ?)", rows)
        for stem in dict.fromkeys(stems.values()):
            mentions = defaultdict(list)
            for row, relevance in database.execute("SELECT rowid, -bm25(field) FROM field(?)", [f'"{stem}"']):
                plugin, field = places[row]
                # BM25 gives nothing for a word that half of the rows have, which is soon so in a small marketplace.
                score = round(10 * fields[plugin][field].weight * max(relevance, 0.5))
                mentions[plugin].append(Posting(plugin, score, field, first_offsets[row].get(stem, 0)))
            postings[stem] = [_combined(found) for found in mentions.values()]
    return Index(fields, stems, postings)


def _combined(mentions: list[Posting]) -> Posting:
    """A plugin's best mention of a stem. Each further one adds half as much as the one before."""
    ranked = sorted(mentions, key=lambda mention: -mention.score)
    return ranked[0]._replace(score=sum(mention.score >> rank for rank, mention in enumerate(ranked)))
