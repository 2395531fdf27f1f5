"""Zip files, on disk or on the web."""

import errno
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from defer_tools_cli.authoring.upstream.unpack import Member, Unpacked, unpack
from defer_tools_cli.formats.addresses import is_loopback, without_credentials
from defer_tools_cli.reporting import DtmError, Progress
from defer_tools_cli.system.blobs import DiskFile, digest_of, read_chunks
from defer_tools_cli.system.concurrency import raise_if_cancelled

if TYPE_CHECKING:
    import httpx

MAX_DOWNLOAD_BYTES = 200 * 2**20
_TIMEOUT_SECONDS = 30


def download(url: str, target: Path, progress: Progress) -> None:
    import httpx

    from defer_tools_cli.system.web import web_client

    shown = without_credentials(url)
    too_large = DtmError(f"{shown} is over the download limit of {MAX_DOWNLOAD_BYTES // 2**20} MiB.")
    client = web_client(_TIMEOUT_SECONDS, _require_tls)
    client.headers["Accept-Encoding"] = "identity"
    try:
        with client, client.stream("GET", url) as response, target.open("wb") as file:
            if not response.is_success:
                raise DtmError(f"{shown} answers {response.status_code} {response.reason_phrase}.")
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_bytes():
                if max(total, file.tell() + len(chunk)) > MAX_DOWNLOAD_BYTES:
                    raise too_large
                raise_if_cancelled()
                file.write(chunk)
                progress(file.tell(), total or None)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DtmError(f"The download of {shown} failed: {without_credentials(str(error))}") from error


def checked_digest(archive: Path, expected: str) -> str:
    """The archive's sha256. Raises DtmError if a different one is `expected`."""
    digest = digest_of(DiskFile(archive))
    if expected and digest != expected.lower():
        raise DtmError(f"The zip's sha256 is {digest}, not {expected}.", "Check the address and the digest.")
    return digest


def unzip(archive: Path, folder: Path, name: str) -> Unpacked:
    """Unpack `archive` into `folder`. `name` is what to call it in an error message."""
    # Some builds of Python lack it.
    from lzma import LZMAError

    damage = (zipfile.BadZipFile, zlib.error, LZMAError, struct.error, RuntimeError, EOFError, ValueError)
    try:
        with zipfile.ZipFile(archive) as opened:
            return unpack(
                [_member(opened, info) for info in opened.infolist() if _is_content(_name_of(info))], folder
            )
    except (*damage, OSError) as error:
        # Damaged bzip2 gives an OSError with no number, and a damaged offset one for a bad seek.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise DtmError(f"{name} cannot be read as a zip file: {error}") from error


def _require_tls(request: "httpx.Request") -> None:
    if request.url.scheme != "https" and not is_loopback(request.url.host):
        raise DtmError(
            f"{without_credentials(str(request.url))} is not https, so anyone on the way could alter it."
        )


def _name_of(member: zipfile.ZipInfo) -> str:
    return member.filename.replace("\\", "/")


def _is_content(name: str) -> bool:
    """Whether a zip member is a real file, not a folder or macOS metadata."""
    return not name.endswith(("/", ".DS_Store")) and not name.startswith("__MACOSX/")


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    def chunks() -> Iterator[bytes]:
        with archive.open(info) as file:
            # Asking for more than the stated size makes zipfile check the end.
            yield from read_chunks(file, info.file_size + 1)

    return Member(_name_of(info), info.external_attr >> 16, info.file_size, chunks)
