"""Commands that run what they have just downloaded."""

import re

from defer_tools_cli.formats.shell import without_continuations

_FETCHERS = ("curl", "wget", "iwr", "irm", "Invoke-WebRequest", "Invoke-RestMethod")
_FETCHER = rf"(?:{'|'.join(_FETCHERS)})\b"
_READING_INPUT = r"(?:python3?|node|perl|ruby)(?= +-(?:\s|$)|\s*(?:$|[;\")]))"
_PREFIXES = r"(?:(?:sudo|env|-\w+|\w+=\S*) +){0,8}"
_RUNNER = rf"{_PREFIXES}(?:/\S*/)?(?:(?:ba|z|da)?sh\b|iex\b|Invoke-Expression|{_READING_INPUT})"
_PIPED = rf"\b{_FETCHER}[^|\n;]{{0,500}}\|\s*{_RUNNER}"
_SUBSTITUTED = rf"\b(?:(?:ba|z)?sh(?: -c)?|eval|source|iex) +[\"']?[<$]?\({_FETCHER}"
# The file that a download is saved as: the name that an option gives, or the last part of its address.
_SAVED_AS = r"""(?:(?:-\w*[oO]|--output|>) *(?P<file>[^\s;&|-][^\s;&|]{0,200}+)|/(?P<last>[\w.-]{1,200}+)(?![^\s"';&]))"""
# A download that is saved and then run, with no check in between.
_SAVED_AND_STARTED = (
    rf"\b{_FETCHER}(?=[^|\n;&]{{0,1000}}+[\n;&])[^|\n;&]{{0,500}}?{_SAVED_AS}[^|\n;&]{{0,500}}+"
    r"(?:&&|;|\n)\s*(?:chmod [^\n;&]{1,200}(?:&&|;|\n)\s*)?"
    r"(?:sudo +)?(?:(?:(?:ba|z)?sh|python3?|node) +)?(?:\./)?(?:(?P=file)|(?P=last))(?!\S)"
)
_DOWNLOAD_AND_RUN = re.compile("|".join([_PIPED, _SUBSTITUTED, _SAVED_AND_STARTED]), re.MULTILINE)


def downloads_that_run(text: str) -> list[int]:
    """The offset of each command in `text` that downloads something and runs it."""
    # This is `\bword\b`. With the word first, the search can skip ahead to it, and is far quicker.
    if not any(re.search(rf"{word}(?<!\w{word})\b", text) for word in _FETCHERS):
        return []
    return [match.start() for match in _DOWNLOAD_AND_RUN.finditer(without_continuations(text))]
