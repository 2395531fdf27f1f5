"""Addresses of remote plugins, and keeping their credentials out of files and messages."""

import re
from ipaddress import ip_address

OWNER_REPO = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+")
_GIT_URL = re.compile(r"(?:(?:https?|ssh|git|git\+ssh)://[^\s/-]|file://|\w[\w.-]*@\w[\w.-]*:)\S+")
# An address may stand in a shell command, of which no code may be hidden.
_NO_CODE = r"(?:(?!\$\(|`)[^/\s])*"
_WEB_USER = re.compile(rf"(https?://)(?P<value>{_NO_CODE})@", re.IGNORECASE)
_PASSWORD = re.compile(rf"(://[^/\s:@]*):(?P<value>{_NO_CODE})@")
# With a plain word, `key` is more likely to say how a list is sorted.
_PARAMETER = re.compile(
    r"(?<=[?&])(?!key=[a-z]{1,12}\b)([\w-]++)=(?P<value>(?:(?!\$\()[^&\s'\";|<>`])++)(?:&(?=\w+=))?"
)
_SECRET_NAME = re.compile(
    r"(?:token|key|signature|secret|password|credential|jwt|(?:^|[_-])(?:sig|auth|pass))$", re.IGNORECASE
)
_METADATA_HOSTS = ("metadata.google.internal", "fd00:ec2::254", "100.100.100.200", "0.0.0.0", "::")


def is_url(text: str) -> bool:
    """Whether JavaScript's URL parser would accept `text`, approximately."""
    parts = re.match(r"\s*([A-Za-z][A-Za-z0-9+.-]*):[/\\]*(?:[^/?#]*@)?([^/?#\\]*)", text)
    if not parts or parts[1].lower() not in ("http", "https", "ws", "wss", "ftp"):
        return bool(parts)
    host = re.fullmatch(r"(?:\[[0-9A-Fa-f:.]+\]|[^\s<>^|%:\[\]]+)(?::([0-9]{0,5}))?\s*", parts[2])
    return host is not None and int(host[1] or 0) < 2**16


def host_of(url: str) -> str:
    host = re.match(r"\s*\w+:/*(?:[^/?#]*@)?(\[[^\]]*\]|[^/?#:]*)", url)
    return host[1].strip("[]").lower().rstrip(".") if host else ""


def is_archive_url(url: str) -> bool:
    """Whether Claude Code would fetch an archive from `url`."""
    host = host_of(url)
    is_internal = is_loopback(host) or host in _METADATA_HOSTS or re.match(r"169\.254\.[0-9.]+$|fe80:", host)
    return url.lower().startswith("https://") and is_url(url) and not is_internal


def is_git_url(text: str) -> bool:
    return _GIT_URL.fullmatch(text) is not None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def git_url(address: str) -> str:
    """The URL of a repository that may be written as owner/repo."""
    if OWNER_REPO.fullmatch(address):
        return f"https://github.com/{address.removesuffix('.git')}.git"
    return address


def credentials_in(text: str) -> list[re.Match[str]]:
    """What `without_credentials` would take out of `text`, each as the group `value`."""
    if "://" not in text:
        return []
    parameters = [found for found in _PARAMETER.finditer(text) if _SECRET_NAME.search(found[1])]
    return [*_WEB_USER.finditer(text), *_PASSWORD.finditer(text), *parameters]


def without_credentials(text: str) -> str:
    """`text` without the user, password and secret parameters of any URL in it."""
    if "://" not in text:
        return text
    text = _PASSWORD.sub(r"\1@", _WEB_USER.sub(r"\1", text))
    cleaned = _PARAMETER.sub(lambda found: "" if _SECRET_NAME.search(found[1]) else found[0], text)
    return cleaned.rstrip("?&") if cleaned != text else text
