"""Packages and images that a command fetches and runs with no exact version."""

import re
from collections.abc import Iterator
from itertools import pairwise

from defer_tools_cli.claude_code.names import words

_PACKAGE_RUN = re.compile(
    r"\b(?:npx|bunx|uvx|npm exec|(?:pnpm|yarn) dlx|pipx run|uv tool run)(?! +(?:not|is)\b)((?: +[^\s;&|)]+){1,8})"
)
_EXACT_PACKAGE = re.compile(r".(?:@|==)v?[0-9]+\.[0-9]+|[#@][0-9a-f]{40}$|^[./$~<]")
_IMAGE_RUN = re.compile(r"\b(?:docker|podman) run((?: +[^\s;&|)]+){1,40})")
_IMAGE = re.compile(r"[a-z0-9][\w./:@-]*")
# After the last slash: a tag with a number in it, or a digest.
_EXACT_IMAGE = re.compile(r"[^:]*:.*[0-9]|.*@sha256:")
# Every other option of `docker run` takes a value.
_IMAGE_FLAGS = words("-i -t -d -it -ti -P --rm --init --interactive --tty --detach --privileged --read-only")


def unpinned_packages(command: str) -> Iterator[tuple[int, str]]:
    """Each with the offset of its command."""
    for found in _PACKAGE_RUN.finditer(command):
        arguments = _unquoted(found[1].replace("--from=", "").replace("--package=", ""))
        values = [
            word
            for before, word in pairwise(["", *arguments])
            if not word.startswith("-") and before not in ("--python", "--with")
        ]
        is_local = {"--no", "--no-install", "--offline"}.intersection(arguments)
        if values and not _EXACT_PACKAGE.search(values[0]) and not is_local:
            yield found.start(), values[0]
    for found in _IMAGE_RUN.finditer(command):
        image = _image_among(_unquoted(found[1]))
        if _IMAGE.fullmatch(image) and not _EXACT_IMAGE.match(image.rpartition("/")[2]):
            yield found.start(), image


def _image_among(arguments: list[str]) -> str:
    for before, word in pairwise(["", *arguments]):
        is_value = before.startswith("-") and "=" not in before and before not in _IMAGE_FLAGS
        if not word.startswith("-") and not is_value:
            return word
    return ""


def _unquoted(text: str) -> list[str]:
    return [word.strip("\"'") for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)]
