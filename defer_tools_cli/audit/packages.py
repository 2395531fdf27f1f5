"""Packages and images that a command fetches and runs with no exact version."""

import re
from collections.abc import Iterator
from itertools import pairwise

from defer_tools_cli.claude_code.names import words

# The arguments are only looked at, since another runner may stand among them.
_PACKAGE_RUN = re.compile(
    r"\b(npx|bunx|uvx|npm exec|(?:pnpm|yarn) dlx|pipx run|uv (?:tool )?run)"
    r"(?! +(?:not|is)\b)(?=((?: +[^\s;&|)]+){1,40}))"
)
# One of a list. A comma also joins the bounds of one version, and a package's own extras.
_LISTED_PACKAGE = re.compile(r"(?:\[[^\[\]]*\]|,(?![A-Za-z])|[^,])+")
# These name the package, and the first other word is then only its command. For uv, -p is --python.
_SOURCE_OPTIONS = words("--from --package -p --spec")
_EXTRA_OPTIONS = words("--with -w")
_OTHER_OPTIONS_WITH_VALUE = words(
    "--python --directory --project --env-file --extra --group --with-requirements --with-editable --constraints"
    " --index --index-url --default-index --extra-index-url --registry --prefix --cache --loglevel"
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
        for package in _packages_among(_unquoted(found[2]), runner=found[1]):
            if not _EXACT_PACKAGE.search(package):
                yield found.start(), package
    for found in _IMAGE_RUN.finditer(command):
        image = _image_among(_unquoted(found[1]))
        if _IMAGE.fullmatch(image) and not _EXACT_IMAGE.match(image.rpartition("/")[2]):
            yield found.start(), image


def _packages_among(arguments: list[str], runner: str) -> list[str]:
    """The runner's own options end at the first other word. The rest are for what it runs."""
    is_uv = runner.startswith("uv")
    sources: list[str] = []
    extras: list[str] = []
    remaining = iter(arguments)
    for word in remaining:
        if not word.startswith("-"):
            sources = sources or [word]
            break
        option, _, value = word.partition("=")
        if option in ("--no", "--no-install", "--offline"):
            return []
        if option in _SOURCE_OPTIONS | _EXTRA_OPTIONS | _OTHER_OPTIONS_WITH_VALUE:
            value = value.strip("\"'") or next(remaining, "")
            if is_uv and option in _EXTRA_OPTIONS:
                extras += _LISTED_PACKAGE.findall(value)
            elif option in _SOURCE_OPTIONS and not (is_uv and option == "-p"):
                sources.append(value)
    # `uv run` starts a local command.
    return [package for package in (extras if runner == "uv run" else sources + extras) if package]


def _image_among(arguments: list[str]) -> str:
    for before, word in pairwise(["", *arguments]):
        is_value = before.startswith("-") and "=" not in before and before not in _IMAGE_FLAGS
        if not word.startswith("-") and not is_value:
            return word
    return ""


def _unquoted(text: str) -> list[str]:
    return [word.strip("\"'") for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)]
