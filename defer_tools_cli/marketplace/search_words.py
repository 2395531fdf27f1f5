"""The words of a search: their forms, and the correction of typing mistakes. The site's words.js does the same."""

import re
from collections.abc import Mapping

FILLER = ("a", "an", "and", "for", "in", "of", "the", "to", "with")
# Names such as .NET, C# and C++ are words too, and are the same as dotnet, csharp and cpp.
_WORD = re.compile(r"(?:(?<![^\W_])|(?<=asp)|(?<=vb))\.n(?:et?)?(?![^\W_])|[cf]#|c\+\+?|[^\W_]+")
_SPELT_OUT = str.maketrans({".": "dot", "#": "sharp", "+": "p"})
_ENDINGS = ("ings", "ed", "es", "s")


def words_in(text: str) -> list[tuple[int, str]]:
    """The offset of each word in `text`, and the word in lower case."""
    return [(word.start(), word[0].translate(_SPELT_OUT)) for word in _WORD.finditer(text.lower())]


def closeness(typed: str, word: str) -> float:
    """1 if `typed` is a form of `word`, 0.5 if it is the start of one, else 0.

    So a word that matches still did with fewer letters, and results only narrow as it is typed.
    """
    # Chinese and Japanese have no spaces between words.
    if typed >= "\u3040":
        return 1 if typed == word else 0.5 * (typed in word)
    if typed[0] != word[0]:
        return 0
    stem = _stem(word)
    forms = (
        [word, *(stem + ending for ending in _ENDINGS), re.sub("y$", "ies", stem)]
        if len(stem) > 2
        else [word]
    )
    if not any(form.startswith(typed) for form in forms):
        return 0
    return 1 if _stem(typed) == stem else 0.5


def correction_of(typed: str, vocabulary: Mapping[str, int]) -> str:
    """`typed`, or the nearest known word if it matches none. `vocabulary` counts the plugins that have each."""
    if not re.fullmatch("[a-z]{4,40}", typed) or any(closeness(typed, word) for word in vocabulary):
        return typed
    most = 1 if len(typed) < 8 else 2
    candidates = []
    for word in (word for word in vocabulary if word[0] == typed[0]):
        distances = _distances(typed, word[: len(typed) + 10])
        # A longer word may be half typed.
        nearest = min(distances) if len(typed) > 5 else distances[-1]
        if nearest <= most:
            candidates.append((nearest, distances[-1], -vocabulary[word], word))
    return min(candidates)[-1] if candidates else typed


def _distances(typed: str, word: str) -> list[int]:
    """How many typing mistakes lie between `typed` and each start of `word`. Two swapped letters are one."""
    rows = [list(range(len(word) + 1))]
    for row, letter in enumerate(typed, 1):
        rows.append([row])
        for column, other in enumerate(word, 1):
            costs = [
                rows[row - 1][column] + 1,
                rows[row][column - 1] + 1,
                rows[row - 1][column - 1] + (letter != other),
            ]
            if row > 1 and column > 1 and (letter, typed[row - 2]) == (word[column - 2], other):
                costs.append(rows[row - 2][column - 2] + 1)
            rows[row].append(min(costs))
    return rows[-1]


def _stem(word: str) -> str:
    singular = re.sub(r"(?<=.[^su])s$" if len(word) > 3 else "$", "", re.sub(r"(?<=..)ies$", "y", word))
    return re.sub(r"(?<=...)(?:ing|ed|e)$", "", singular)
