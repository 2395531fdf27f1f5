"""Asking a remote as a stranger would: through the user's network settings, and with nothing that signs in."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from defer_tools_cli.formats.addresses import without_credentials
from defer_tools_cli.vcs import git

# What is kept is listed, since git has ever more ways to sign in. Each setting may be for one URL.
_NETWORK_SETTINGS = (
    r"^http\.(.*\.)?(proxy[a-z]*|ssl(verify|cainfo|capath|backend|version|cipherlist)|schannel[a-z]*"
    r"|pinnedpubkey|version|curloptresolve|followredirects|lowspeed[a-z]*)$"
)
_NETWORK_VARIABLES = re.compile(
    r"GIT_(SSL_(CAINFO|CAPATH|NO_VERIFY|VERSION|CIPHER_LIST)|PROXY_SSL_\w+|HTTP_PROXY_\w+)"
)
# The repository around the current folder has settings too, such as the token of a CI job.
_NO_REPOSITORY = f"--git-dir={os.devnull}"
_HOW_TO_ASK = "dtm signs in only under --with-credentials."
_SSH = re.compile(r"[\w+]*ssh[\w+]*://|[^/]{2,}:(?!//)")


class NeedsCredentialsError(git.GitError):
    """A stranger cannot read the repository. The message names no address."""


def public_address(url: str) -> str:
    """`url` with no user, password or secret parameter."""
    return without_credentials(re.sub(r"(?<=://)[^/]*@", "", url, count=1))


def as_stranger(url: str) -> tuple[str, Callable[..., str]]:
    """The address to ask in the place of `url`, and a `git.run` that has no credentials."""
    return _rewritten(url), partial(_run, variables=_network_variables())


def _run(*arguments: str, cwd: Path | None = None, **options: Any) -> str:
    try:
        place = [] if cwd else [_NO_REPOSITORY]
        return git.run(*place, *arguments, cwd=cwd, isolated=True, **options)
    except git.GitError as error:
        if "terminal prompts disabled" in error.cause:
            raise NeedsCredentialsError(
                f"Its repository is private or does not exist. {_HOW_TO_ASK}"
            ) from error
        raise


def _rewritten(url: str) -> str:
    """Where the user's `insteadOf` leads `url`, less any credentials. A rule that leads to SSH is passed over."""
    rewritten = git.run(_NO_REPOSITORY, "ls-remote", "--get-url", "--", url).strip()
    for address in (rewritten, url):
        if not _SSH.match(address):
            return public_address(address)
    raise NeedsCredentialsError(f"Its address is for SSH. {_HOW_TO_ASK}")


def _network_variables() -> dict[str, str]:
    """The variables that give an isolated git the user's proxies and certificate authorities, and no more."""
    listed = git.run(_NO_REPOSITORY, "config", "-z", "--get-regexp", _NETWORK_SETTINGS, accepted_codes=(0, 1))
    # Otherwise git offers the user's Kerberos ticket or Windows sign-in.
    settings = [*listed.split("\0")[:-1], "http.emptyAuth\nfalse"]
    variables = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}
    for number, setting in enumerate(settings):
        key, has_value, value = setting.partition("\n")
        variables[f"GIT_CONFIG_KEY_{number}"] = key
        variables[f"GIT_CONFIG_VALUE_{number}"] = os.path.expanduser(value) if has_value else "true"
    return variables | {
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_ALLOW_PROTOCOL": "https:http:git:file",
        # An empty one also keeps git from trying SSH_ASKPASS.
        "GIT_ASKPASS": "",
        # curl finds a netrc by these.
        **dict.fromkeys(("HOME", "USERPROFILE", "NETRC"), os.devnull),
    }
