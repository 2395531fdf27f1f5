"""The server's side of git's smart HTTP, version 0, for one parentless commit."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

MAX_BODY_BYTES = 2**20
FLUSH, NAK = b"0000", b"0008NAK\n"

_CAPABILITIES = "multi_ack_detailed shallow no-progress symref=HEAD:refs/heads/main agent=dtm"
_LENGTH = re.compile(rb"[0-9a-fA-F]{4}")
_LINE = re.compile(
    rb"(?:want ([0-9a-f]{40})(?: .*)?|(?:have|shallow) [0-9a-f]{40}|deepen [0-9]{1,10}|done)\n?"
)


class BadRequestError(ValueError):
    def __init__(self, reason: str, status: int = 400) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Request:
    """A client's fetch request: the commit it wants, and whether it has deepen, have and done lines."""

    commit: str
    deepens: bool
    negotiates: bool
    is_done: bool

    @property
    def interim_answer(self) -> bytes:
        """The answer to a client that has not said "done" yet."""
        # No commit has a parent, so there is no shallow boundary and no common history to report.
        return (FLUSH if self.deepens else b"") + (NAK if self.negotiates else b"")

    @property
    def before_pack(self) -> bytes:
        """The part of the final answer that comes before the pack."""
        return (FLUSH if self.deepens else b"") + NAK


def advertisement(commit: str) -> bytes:
    """The answer to `info/refs`, with `commit` as HEAD and as the branch main."""
    refs = _packet(f"{commit} HEAD\0{_CAPABILITIES}\n") + _packet(f"{commit} refs/heads/main\n")
    return _packet("# service=git-upload-pack\n") + FLUSH + refs + FLUSH


def read_request(body: bytes, encoding: str = "") -> Request:
    wanted, verbs = set(), set()
    for packet in _packets(_decoded(body, encoding)):
        line = _LINE.fullmatch(packet)
        if not line:
            raise BadRequestError("The request has a line that git's protocol does not.")
        verbs.add(packet.split()[0])
        if line[1]:
            wanted.add(line[1].decode())
    if len(wanted) != 1:
        raise BadRequestError("The request must want exactly one commit.")
    return Request(wanted.pop(), b"deepen" in verbs, b"have" in verbs, b"done" in verbs)


def _packet(text: str) -> bytes:
    """`text` as one pkt-line."""
    return f"{len(text) + 4:04x}{text}".encode()


def _packets(body: bytes) -> Iterator[bytes]:
    """The payload of each pkt-line in `body`, without the flush packets."""
    offset = 0
    while offset < len(body):
        header = _LENGTH.match(body, offset)
        length = int(header[0], 16) if header else 1
        if 0 < length <= 4 or offset + length > len(body):
            raise BadRequestError("The request is not made of git's packets.")
        if length:
            yield body[offset + 4 : offset + length]
        offset += length or 4


def _decoded(body: bytes, encoding: str) -> bytes:
    """`body` with its Content-Encoding undone, within the size limit."""
    if encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip"):
        raise BadRequestError("The only encoding understood is gzip.", 415)
    unzipper = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        body = unzipper.decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error as error:
        raise BadRequestError("The body is not gzip.") from error
    if len(body) > MAX_BODY_BYTES:
        raise BadRequestError("The body is over the limit of 1 MiB.", 413)
    if not unzipper.eof:
        raise BadRequestError("The gzip body is truncated.")
    return body
