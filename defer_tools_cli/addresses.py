"""Addresses of remote plugins, and keeping their credentials out of files and messages."""

import re

OWNER_REPO = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+")
_GIT_URL = re.compile(r"(?:(?:https?|ssh|git|git\+ssh)://[^\s/-]|file://|\w[\w.-]*@\w[\w.-]*:)\S+")
_WEB_USER = re.compile(r"(https?://)[^/\s]*@", re.IGNORECASE)
_PASSWORD = re.compile(r"(://[^/\s:@]*):[^/\s]*@")
_SECRET_PARAMETER = re.compile(
    r"(?<=[?&])[\w-]*(?:token|key|sig|secret|auth|pass|credential|jwt)[\w-]*=[^&\s'\"]*&?", re.IGNORECASE
)


def is_git_url(text: str) -> bool:
    return _GIT_URL.fullmatch(text) is not None


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def git_url(address: str) -> str:
    """The URL of a repository that may be written as owner/repo."""
    if OWNER_REPO.fullmatch(address):
        return f"https://github.com/{address.removesuffix('.git')}.git"
    return address


def without_credentials(text: str) -> str:
    """`text`, less the user, password and secret parameters of any URL in it."""
    if "://" not in text:
        return text
    text, removed = _SECRET_PARAMETER.subn("", _PASSWORD.sub(r"\1@", _WEB_USER.sub(r"\1", text)))
    return text.rstrip("?&") if removed else text
