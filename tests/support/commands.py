"""Running dtm and git as a user does."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.announcement import read_announcement
from tests.support.capabilities import require
from tests.support.in_process import run_in_process

DTM = (sys.executable, "-m", "defer_tools_cli")
# Not a test's own, which some tests require to stay empty.
_OUTER_TEMPORARY_FOLDER = tempfile.gettempdir()


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


def run(*command, code=0, env=None, may_crash=False, **options):
    """Run a program, and require the exit code `code` unless that is None."""
    environment = os.environ | (env or {})
    if "preexec_fn" in options:
        require("signals")
        # Under a limit, coverage could not save its own data, and Python would leave half a .pyc.
        environment.pop("COVERAGE_PROCESS_CONFIG", None)
        environment["PYTHONDONTWRITEBYTECODE"] = "1"
    done = subprocess.run(
        list(map(str, command)),
        env=environment,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **({} if "input" in options else {"stdin": subprocess.DEVNULL}),
        **options,
    )
    return _checked(done, code, may_crash)


def _checked(done, code, may_crash=False):
    result = Result(done.returncode, done.stdout, done.stderr)
    assert code is None or result.code == code, result.text
    assert "Traceback" not in result.err, result.err
    assert may_crash or "fault of its own" not in result.err, result.err
    return result


def dtm(*arguments, code=0, cwd=".", env=None, preexec_fn=None):
    """Run dtm in this process. With `preexec_fn`, which sets limits on a process, it gets one of its own."""
    if preexec_fn:
        return dtm_process(*arguments, code=code, cwd=cwd, env=env, preexec_fn=preexec_fn)
    with tempfile.TemporaryDirectory(dir=_OUTER_TEMPORARY_FOLDER) as folder:
        return _checked(run_in_process(arguments, cwd, env or {}, folder), code)


def dtm_process(*arguments, **options):
    """Run dtm as a program, for a test of its locks, signals, streams or start-up."""
    return run(*DTM, *arguments, **options)


def refused(*arguments, **options):
    """The message of a command that exits with 1."""
    return dtm(*arguments, code=1, **options).err


def git(*arguments, **options):
    return run("git", *arguments, **options).out.strip()


def commit_all(folder="."):
    git("init", "-q", cwd=folder)
    git("add", "-A", cwd=folder)
    git("commit", "-qm", "Change", "--allow-empty", cwd=folder)
    return git("rev-parse", "HEAD", cwd=folder)


@dataclass
class Served:
    url: str
    page: str
    process: subprocess.Popen
    log_file: object

    @property
    def log(self):
        return Path(self.log_file.name).read_text("utf-8")

    @property
    def port(self):
        return int(self.page.rstrip("/").rpartition(":")[2])


@contextmanager
def serving(*arguments, program=DTM, env=None):
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("ab") as log:
        command = [*map(str, program), "serve-marketplace", "--port", "0", "--json", *map(str, arguments)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, env=os.environ | (env or {})
        ) as process:
            try:
                try:
                    started = read_announcement(process)
                except EOFError as error:
                    raise AssertionError(Path(log.name).read_text("utf-8")) from error
                yield Served(started["url"], started["page"], process, log)
            finally:
                process.terminate()
