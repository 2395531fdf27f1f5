"""Access to the server: its token, and the host names that it answers to."""

import hmac
import os
import re
from base64 import b64decode
from dataclasses import dataclass, field
from hashlib import sha256
from urllib.parse import quote

from defer_tools_cli.formats.addresses import is_loopback
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.files import BOM, encode, read_text

TOKEN_VARIABLE = "DTM_TOKEN"
GIT_PATH = "/marketplace.git"
# Strict, because the page puts the address in a command that people paste into a shell.
_AUTHORITY = r"(?:\[(?P<ip>[0-9A-Fa-f:.]+)\]|(?P<name>[A-Za-z0-9][A-Za-z0-9._-]*))(?::[0-9]{1,5})?"
_PUBLIC_URL = re.compile(rf"https?://{_AUTHORITY}(?:/[\w.~-]+)*", re.ASCII)


@dataclass(frozen=True)
class Access:
    host: str
    public_url: str = ""
    token: str = field(default="", repr=False)

    def allows_host(self, header: str) -> bool:
        """Whether to answer a request with this Host header."""
        # On loopback, a foreign name means DNS rebinding: a web page is trying to reach this server.
        name = _name_in(re.fullmatch(_AUTHORITY, header))
        if not name or not is_loopback(self.host):
            return bool(name)
        return is_loopback(name) or name == _name_in(_PUBLIC_URL.fullmatch(self.public_url))

    def allows(self, authorization: str) -> bool:
        """Whether the Authorization header has the token as its password, or no token is needed."""
        if not self.token:
            return True
        scheme, _, credentials = authorization.partition(" ")
        try:
            password = b64decode(credentials.strip(), validate=True).partition(b":")[2]
        except ValueError:
            return False
        # Digests have one length, so the comparison does not reveal the token's length.
        is_right = hmac.compare_digest(sha256(password).digest(), sha256(encode(self.token)).digest())
        return is_right and scheme.lower() == "basic"

    def page_url(self, authority: str) -> str:
        return self.public_url or f"http://{authority}"

    def git_url(self, authority: str, with_placeholder: bool = True) -> str:
        url = self.page_url(authority) + GIT_PATH
        return url.replace("://", "://dtm:TOKEN@", 1) if self.token and with_placeholder else url

    def redacted(self, text: str) -> str:
        """`text` with the token hidden."""
        if self.token:
            text = text.replace(self.token, "***").replace(quote(encode(self.token)), "***")
        return text


def decide_access(host: str, token_file: str | None, no_auth: bool, public_url: str) -> Access:
    """The Access that the server's options ask for. Raises DtmError if they conflict or are unsafe."""
    written = read_text(token_file) if token_file else os.environ.get(TOKEN_VARIABLE, "")
    token = written.removeprefix(BOM).strip()
    if token_file and (not token or "\n" in token):
        raise DtmError(f"{token_file} must hold the token, on one line.")
    if token and no_auth:
        raise DtmError("There is both a token and --no-auth.", "Leave one of them out.")
    public_url = public_url.rstrip("/").removesuffix(GIT_PATH)
    if public_url and not _PUBLIC_URL.fullmatch(public_url):
        raise DtmError("--public-url must be an http(s) address with no credentials or query.")
    if not token and not no_auth and not is_loopback(host):
        raise DtmError(
            f"On {host or 'every address'}, others could read the marketplace.",
            f"Set {TOKEN_VARIABLE} or give --token-file. To let anyone in, add --no-auth.",
        )
    return Access(host, public_url, token)


def _name_in(address: re.Match[str] | None) -> str:
    """The host name or IP address in a match of `_AUTHORITY`. Empty if there is no match."""
    return (address["ip"] or address["name"]).lower() if address else ""
