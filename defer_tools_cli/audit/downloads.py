"""Commands that run what they have just downloaded."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice, pairwise

from defer_tools_cli.claude_code.names import words
from defer_tools_cli.claude_code.script_starts import FETCHERS, INTERPRETERS, SHELLS, Call, calls_in
from defer_tools_cli.formats.shell import Command, Word

_INTERPRETERS = INTERPRETERS | words("eval iex invoke-expression fish")
_CHECKERS = words("sha256sum sha512sum shasum gpg gpgv cosign minisign signify get-filehash")
_CODE_OPTION = re.compile(r"-[a-zA-Z]*c|-[er]|--eval|-[Cc]ommand")
_OUTPUT_OPTION = re.compile(r"-\w*[oO]|--output(?:-document)?|-OutFile")
_MOST_STAGES = 20
_STANDARD_INPUT = ("-", "-s", "/dev/stdin")


def downloads_that_run(commands: list[Command]) -> list[Command]:
    """The `commands` that download something which is then run unchecked."""
    found: dict[int, Command] = {}
    # The download that each file, or ${VARIABLE}, holds.
    saved: dict[str, Command] = {}
    for command in commands:
        calls = list(calls_in(command))
        if any(map(_checks_a_file, calls)):
            saved.clear()
        for download in _run_by(command, calls, saved):
            found[download.start] = download
        for name, download in _saved_by(command, calls):
            saved[posixpath.normpath(name)] = download
    return list(found.values())


def _checks_a_file(call: Call) -> bool:
    if call.program == "openssl" and call.arguments:
        return call.arguments[0].text.startswith(("dgst", "sha"))
    return call.program in _CHECKERS


def _run_by(command: Command, calls: list[Call], saved: dict[str, Command]) -> Iterator[Command]:
    """The downloads that `command` runs: from its input, from a substitution or from where they were saved."""
    for call in calls:
        if call.program not in _INTERPRETERS:
            # Behind a wrapper, a bare word may be just an argument.
            is_run = call is calls[0] or (call is calls[1] and "/" in call.word.text)
            code = call.word if is_run and not call.word.substituted else None
        elif not (code := _code_of(call) or command.input):
            stages = list(islice(_earlier_stages(command), _MOST_STAGES))
            yield from _downloads_among(stages)
            # As in `cat FILE | sh`.
            names = (posixpath.normpath(word.text) for stage in stages for word in stage.words[1:])
            yield from (saved[name] for name in names if name in saved)
        if code:
            yield from _downloads_among(code.substituted)
            if download := saved.get(posixpath.normpath(code.text)):
                yield download


def _code_of(call: Call) -> Word | None:
    """The argument that is an interpreter's code or script, or None if it reads that from its input."""
    for before, word in pairwise([call.word, *call.arguments]):
        if word.text in _STANDARD_INPUT:
            return None
        # As in `bash -euo pipefail`.
        is_setting = call.program in SHELLS and re.fullmatch(r"[-+][a-z]*[oO]", before.text)
        if _CODE_OPTION.fullmatch(before.text) or not (word.text.startswith(("-", "+")) or is_setting):
            return word
    return None


def _saved_by(command: Command, calls: list[Call]) -> Iterator[tuple[str, Command]]:
    """Each file and variable in which `command` keeps a download, with that download."""
    for assignment in command.assignments:
        for download in _downloads_among(assignment.substituted):
            yield f"${{{assignment.text.partition('=')[0]}}}", download
    for call in (call for call in calls if call.program in FETCHERS):
        texts = [word.text for word in call.arguments]
        named = [value for option, value in pairwise(texts) if _OUTPUT_OPTION.fullmatch(option)]
        named += [text.partition("=")[2] for text in texts if text.startswith("--output")]
        if call.program == "wget" or any(re.fullmatch(r"-\w*O\w*|--remote-name", text) for text in texts):
            named += [posixpath.basename(text) for text in texts if "://" in text]
        for name in filter(None, [*named, command.output.text if command.output else ""]):
            yield name, command


def _earlier_stages(command: Command) -> Iterator[Command]:
    """The commands whose output reaches `command` through pipes, including their substitutions."""
    stage = command.piped_from
    while stage:
        yield stage
        yield from (inner for word in stage.words for inner in word.substituted)
        stage = stage.piped_from


def _downloads_among(commands: list[Command]) -> Iterator[Command]:
    return (command for command in commands if any(call.program in FETCHERS for call in calls_in(command)))
