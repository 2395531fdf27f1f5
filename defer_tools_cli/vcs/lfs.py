"""The small files that git LFS commits in the place of large ones."""

import re

from defer_tools_cli.system.blobs import Content

_POINTER = re.compile(rb"version https://git-lfs\S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\n")
_LONGEST_POINTER = 1024


def digest_pointed_at(file: Content) -> str | None:
    """The SHA-256 of the file that `file` stands for, if it is a pointer."""
    pointer = _POINTER.match(file.head(_LONGEST_POINTER)) if file.size <= _LONGEST_POINTER else None
    return pointer[1].decode() if pointer else None
