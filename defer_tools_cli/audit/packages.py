"""Packages and images that a command fetches, to run or to install, with no exact version."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.formats.shell import without_continuations

# The arguments are matched by lookahead, since another runner may be among them.
_PACKAGE_RUN = re.compile(
    r"\b(npx|bunx|uvx|npm exec|(?:pnpm|yarn) dlx|pipx run|uv (?:tool )?run)(?:\.cmd|\.exe)?"
    r"(?! +(?:not|is)\b)(?=((?: +[^\s;&|)]+){1,40}))"
)
# One package in a comma-separated list. A comma also joins the bounds of one version, and a package's own extras.
_LISTED_PACKAGE = re.compile(r"(?:\[[^\[\]]*\]|,(?![A-Za-z])|[^,])+")
# These name the package, and the first other word is then only its command. For uv, -p is --python.
_SOURCE_OPTIONS = words("--from --package -p --spec")
_EXTRA_OPTIONS = words("--with -w")
_OTHER_OPTIONS_WITH_VALUE = words(
    "--python --directory --project --env-file --extra --group --with-requirements --with-editable --constraints"
    " --index --index-url --default-index --extra-index-url --registry --prefix --cache --loglevel"
)
_EXACT_PACKAGE = re.compile(r".(?:@|==)v?[0-9]+\.[0-9]+|[#@][0-9a-f]{40}$|^[./$~<]")
# Only where a command starts, since messages often suggest an install command.
_INSTALL = re.compile(
    r"(?:^|[;&|(]|-[cm] [\"']?|\b(?:then|do|sudo) )[ \t]*+"
    r"(?P<command>(?:(?:uv )?pip3?|pipx|uv tool) install|npm (?:install|i))(?P<arguments>(?: +[^\s;&|)]+){1,40})",
    re.MULTILINE,
)
_INSTALL_OPTIONS_WITH_VALUE = words(
    "-r --requirement -c --constraint -e --editable -t --target -i -f --find-links"
)
_PACKAGE_NAME = re.compile(r"@?[A-Za-z][\w./-]*(?:$|[\[@<>=~!])")
# Go and Deno name a package in a form that can be recognised anywhere.
_MOVING_MODULE = re.compile(
    r"\b(?:go (?:run|install)|deno run)(?: +-\S+){0,20} +(\S+@(?:latest|main|master)\b|(?:npm|jsr):@?[\w./-]++(?!@))"
)
# A command as a list of strings, as programs start one.
_LISTED_COMMAND = re.compile(r"""["'](?:npx|bunx|uvx)(?:\.cmd)?["'](?:,[\s\[]*["'][^"'\n]*["']){1,40}""")
# What uv installs for a Python script that lists it in a comment (PEP 723).
_SCRIPT_DEPENDENCIES = re.compile(
    r"^# /// script\r?\n(?:#.*\n){0,40}?# dependencies = \[((?:\"[^\"]*\"|[^\]\"])*+)\]", re.MULTILINE
)
_IMAGE_RUN = re.compile(r"\b(?:docker|podman) run((?: +[^\s;&|)]+){1,40})")
_IMAGE = re.compile(r"[a-z0-9][\w./:@-]*")
# After the last slash: a tag with a number in it, or a digest.
_EXACT_IMAGE = re.compile(r"[^:]*:.*[0-9]|.*@sha256:")
# Every other option of `docker run` takes a value.
_IMAGE_FLAGS = words("-i -t -d -it -ti -P --rm --init --interactive --tty --detach --privileged --read-only")


def unpinned_packages(command: str) -> Iterator[tuple[int, str]]:
    """Each package or image that shell code fetches with no exact version, after its command's offset."""
    command = without_continuations(command)
    named = [
        (match.start(), package)
        for match in _PACKAGE_RUN.finditer(command)
        for package in _packages_among(_unquoted_words(match[2]), runner=match[1])
    ]
    for match in _INSTALL.finditer(command) if " i" in command else ():
        named += [
            (match.start("command"), package)
            for package in _installed_among(_unquoted_words(match["arguments"]))
        ]
    yield from ((offset, package) for offset, package in named if not _EXACT_PACKAGE.search(package))
    yield from ((match.start(), match[1]) for match in _MOVING_MODULE.finditer(command))
    yield from (
        (offset, image)
        for offset, image in images_in(command)
        if not _EXACT_IMAGE.match(image.rpartition("/")[2])
    )


def unpinned_in_code(text: str) -> Iterator[tuple[int, str]]:
    """Each package that a non-shell script fetches with no exact version, after its offset."""
    for match in (
        _LISTED_COMMAND.finditer(text) if any(map(text.__contains__, ("npx", "bunx", "uvx"))) else ()
    ):
        command = " ".join(re.findall(r"""["']([^"']*)["']""", match[0]))
        yield from ((match.start(), package) for _, package in unpinned_packages(command))
    if "# /// script" in text and (found_list := _SCRIPT_DEPENDENCIES.search(text)):
        packages = re.findall(r'"([^"]+)"', found_list[1])
        # One finding will do for the list. It is at the start of a line, so not inside a comment.
        if package := next(
            (requirement for requirement in packages if not _EXACT_PACKAGE.search(requirement)), None
        ):
            yield found_list.start(), package


def images_in(command: str) -> Iterator[tuple[int, str]]:
    """The offset of each `docker run` or `podman run` in `command`, and the image that it runs."""
    for match in _IMAGE_RUN.finditer(command):
        if _IMAGE.fullmatch(image := _image_among(_unquoted_words(match[1]))):
            yield match.start(), image


def _installed_among(arguments: list[str]) -> list[str]:
    """The package names among the arguments of an install command."""
    with_value = _INSTALL_OPTIONS_WITH_VALUE | _OTHER_OPTIONS_WITH_VALUE
    until_redirection = takewhile(lambda word: not re.match(r"[0-9]?>|#", word), arguments)
    return [
        word
        for before, word in pairwise(["", *until_redirection])
        if before not in with_value and _PACKAGE_NAME.match(word)
    ]


def _packages_among(arguments: list[str], runner: str) -> list[str]:
    """The packages that a `runner` such as npx or uvx fetches, given its arguments."""
    # The runner's own options end at the first other word. The rest are for what it runs.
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
    """The image among the arguments of `docker run`, or "" if there is none."""
    for before, word in pairwise(["", *arguments]):
        is_value = before.startswith("-") and "=" not in before and before not in _IMAGE_FLAGS
        if not word.startswith("-") and not is_value:
            return word
    return ""


def _unquoted_words(text: str) -> list[str]:
    return [word.strip("\"'") for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)]
