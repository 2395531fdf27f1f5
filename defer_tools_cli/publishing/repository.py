"""A scratch git repository of snapshots, which `git fast-import` fills and `git upload-pack` sends."""

import os
import tempfile
import weakref
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen

from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.files import decode, encode
from defer_tools_cli.system.folders import remove_tree, statuses_below
from defer_tools_cli.vcs import git

_SETTINGS = """[core]
ignoreCase = false
fsync = none
# These keep a large file out of memory.
bigFileThreshold = 1m
packedGitWindowSize = 4m
packedGitLimit = 16m
[fastimport]
unpackLimit = 0
[pack]
# Deltas would be searched for anew for each client.
depth = 0
[uploadpack]
# An earlier snapshot is on no branch. The server checks what a client wants.
allowAnySHA1InWant = true
"""
# With no parent and a fixed date, a commit's id depends on its files alone.
_COMMIT_HEADER = b"""reset refs/heads/main
commit refs/heads/main
committer dtm <dtm@localhost> 1700000000 +0000
data <<END
Snapshot of the marketplace
END
"""
_BLOCK_BYTES = 4096


class ScratchRepository:
    """A bare repository in a temporary folder, which is removed when nothing refers to this object."""

    def __init__(self) -> None:
        os.makedirs(tempfile.gettempdir(), exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix="dtm-repository-"))
        weakref.finalize(self, remove_tree, self.folder)
        git.init_scratch(self.folder, bare=True, settings=_SETTINGS)
        self._tree = ""
        self._files: Files = {}
        self._sizes: dict[str, int] = {}

    @property
    def size(self) -> int:
        """The bytes that it takes on disk."""
        return sum(max(size, _BLOCK_BYTES) for size in self._sizes.values())

    def is_intact(self) -> bool:
        """Whether it has just the files that the last commit left: a cleaner or a failed write changes them."""
        return self._sizes == self._sizes_on_disk()

    def commit(self, files: Files) -> str:
        """Make `files` the only commit of the branch main, and return its id."""
        with self._start("fast-import", "--quiet", "--force", "--done", "--depth=0") as process:
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.writelines(self._import_commands(files))
            _, complaint = process.communicate()
        if process.returncode:
            raise OSError(f"git fast-import failed: {decode(complaint).strip()}")
        commit, self._tree = self._git("rev-parse", "main", "main^{tree}").split()
        self._files = files
        # A file that was deleted meanwhile stays on the list, so that it is missed.
        self._sizes = self._sizes | self._sizes_on_disk()
        return commit

    def advertisement(self) -> bytes:
        """The answer to `info/refs` in git's smart HTTP."""
        refs = self._git("upload-pack", "--stateless-rpc", "--advertise-refs", ".")
        return b"001e# service=git-upload-pack\n0000" + encode(refs)

    def upload_pack(self, request: bytes) -> Generator[bytes, None, None]:
        """git's answer to a client's request, as it is produced. Closing the generator stops git."""
        # Not a pipe, which git could stop reading while it waits for its answer to be read.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(request)
            stdin.seek(0)
            process = self._start("upload-pack", "--stateless-rpc", ".", stdin=stdin.fileno())
        with process:
            assert process.stdout
            while chunk := process.stdout.read(2**16):
                yield chunk

    def _import_commands(self, files: Files) -> Iterator[bytes]:
        """The input of `git fast-import`: the last commit's tree, and how `files` differ from it."""
        yield _COMMIT_HEADER
        if self._tree:
            yield b'M 040000 %s ""\n' % self._tree.encode()
        for path in self._files.keys() - files.keys():
            yield b"D %s\n" % _quoted(path)
        for path, content in files.items():
            if content is not self._files.get(path):
                mode = b"120000" if content.is_link else b"100755" if content.executable else b"100644"
                yield b"M %s inline %s\ndata %d\n" % (mode, _quoted(path), content.size)
                yield from content.chunks()
                yield b"\n"
        yield b"done\n"

    def _sizes_on_disk(self) -> dict[str, int]:
        return {path: status.st_size for path, status in statuses_below(self.folder)}

    def _git(self, *arguments: str) -> str:
        return git.run("--git-dir=.", *arguments, cwd=self.folder, isolated=True)

    def _start(self, *arguments: str, stdin: int = PIPE) -> Popen[bytes]:
        return git.start("--git-dir=.", *arguments, cwd=self.folder, isolated=True, stdin=stdin, stderr=PIPE)


def _quoted(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return encode(f'"{escaped}"')
