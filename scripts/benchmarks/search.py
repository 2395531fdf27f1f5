"""How often a search in ordinary words has a fitting plugin among its first three, beside a plain FTS5 query."""

import re
import sqlite3
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path
from statistics import median

from defer_tools_cli.components.registry import inventory
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.marketplace.search import FILLER, search
from defer_tools_cli.marketplace.search_index import fields_of, index_of
from defer_tools_cli.marketplace.summary import summarize


def main(work: Path, agents: Path) -> None:
    marketplace = Marketplace.open(agents)
    lines = Path(__file__).with_name("searches.txt").read_text().splitlines()[1:]
    fitting = dict(line.split(": ") for line in lines)
    plugins = marketplace.plugins
    index = index_of([fields_of(summarize(plugin), inventory(plugin)) for plugin in plugins])
    ours = {query: [plugins[hit.plugin].name for hit in search(index, query)] for query in fitting}
    for label, results in (("dtm", ours), ("Plain FTS5", _plain_results(marketplace, list(fitting)))):
        ranks = {query: _rank(names, fitting[query].split()) for query, names in results.items()}
        missed = [query for query, rank in ranks.items() if rank not in (1, 2, 3)]
        print(
            f"{label}: first for {list(ranks.values()).count(1)} of {len(ranks)}, in the first three for "
            f"{len(ranks) - len(missed)}, median {median(map(len, results.values()))} results. Missed: {missed}"
        )


def _rank(names: list[str], patterns: list[str]) -> int | None:
    fits = (rank for rank, name in enumerate(names, 1) if any(fnmatch(name, glob) for glob in patterns))
    return next(fits, None)


def _plain_results(marketplace: Marketplace, queries: list[str]) -> dict[str, list[str]]:
    results = {}
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE plugin USING fts5(name, about, parts, texts, tokenize=porter)")
        for plugin in marketplace.plugins:
            parts = inventory(plugin)
            names, texts = " ".join(part.name for part in parts), " ".join(part.description for part in parts)
            database.execute(
                "INSERT INTO plugin VALUES (?, ?, ?, ?)", (plugin.name, plugin.description, names, texts)
            )
        for query in queries:
            words = " OR ".join(word for word in re.findall(r"\w+", query) if word not in FILLER.split())
            rows = database.execute("SELECT name FROM plugin(?) ORDER BY bm25(plugin, 8, 4, 3, 1)", [words])
            results[query] = [name for (name,) in rows]
    return results
