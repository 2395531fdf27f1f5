"""Variables that take the place of literal secrets."""

import re
from itertools import chain, count

from defer_tools_cli.formats.secrets import Secret, replaced


class Variables:
    """The variables that replace the secrets in the plugin `name`.

    No two secrets share a variable, or one service could be sent another's secret.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._values: dict[str, str] = {}
        # Where each one's secret was.
        self.places: dict[str, str] = {}

    def in_place_of(
        self,
        secrets: list[Secret],
        text: str,
        place: str,
        label: str,
        usual_name: str = "",
        in_shell: bool = False,
    ) -> str:
        """`text` with each of `secrets` replaced by a variable, recorded as coming from `place`.

        A variable gets its `usual_name` if that is free, and is otherwise named after the plugin and `label`.
        """
        for secret in sorted(secrets, reverse=True):
            before, value = text[: secret.start].rpartition("\n")[2], text[secret.start : secret.end]
            if (own := re.search(r"\$\{(\w+)(:[-=])\Z", before[-100:])) and text.startswith("}", secret.end):
                # It is a variable's default, so that variable will do.
                self._values.setdefault(own[1], value)
                self.places.setdefault(own[1], place)
                text = text[: secret.start - len(own[2])] + text[secret.end :]
                continue
            assigned = re.search(r"(\w{2,40})[\"']? ?[=:] ?[\"']?\Z", before[-50:])
            if re.search(r"://[^\s/:@]*:\Z", before):
                # It holds just the password, not the whole address.
                whole = usual_name or f"{self._name} {label}".removesuffix(" secret")
                names = [f"{whole} password"]
            elif assigned:
                names = [f"{usual_name or self._name} {assigned[1]}"]
            else:
                names = [usual_name, f"{self._name} {label}"]
            variable = self._free_name([_as_variable(name) for name in names if name], value)
            self._values[variable] = value
            self.places.setdefault(variable, place)
            # A shell fills nothing in between single quotes.
            is_quoted = in_shell and before.count("'") % 2 == 1
            text = replaced(text, [secret], f"'\"${{{variable}}}\"'" if is_quoted else f"${{{variable}}}")
        return text

    def _free_name(self, names: list[str], value: str) -> str:
        """The first of `names` that no other secret has, or else the last one with a number added."""
        numbered = (f"{names[-1]}_{number}" for number in count(2))
        return next(name for name in chain(names, numbered) if self._values.get(name, value) == value)


def _as_variable(words: str) -> str:
    return re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")
