"""The hosts that code and configuration name."""

import re
from collections.abc import Iterator

from defer_tools_cli.audit.files import is_comment
from defer_tools_cli.audit.packages import images_in
from defer_tools_cli.formats.addresses import is_loopback
from defer_tools_cli.formats.shell import without_continuations

_ADDRESS = re.compile(
    r":(?://|\\/\\/)(?:[^\s/@\"']*@)?([A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9-]+)+|\[[0-9a-fA-F:]+\])(?![\w.-]*[${])"
)
# With a variable before it, as in https://$TENANT.example.com.
_SUBDOMAIN = re.compile(r"://[\w.-]*(?:\$\w+|\$?\{[^{}\s]+\})[\w-]*((?:\.[A-Za-z0-9-]+){2,}+)(?![\w.-]*[${])")
_BARE = r"((?:[a-z0-9-]+\.)+(?:[a-z]{2,}|[0-9]+))(?=[/:\s\"']|$)"
# A host with no scheme is known by what precedes it. The words are far quicker to look for than the pattern.
_BARE_HOSTS = {
    ("curl", "wget", "nc ", "ssh ", "scp "): re.compile(
        rf"\b(?:curl|wget|nc|ssh|scp)(?: +-[\w-]+)* +(?:\w+@)?{_BARE}"
    ),
    ("psql", "mysql", "redis-cli"): re.compile(
        rf"\b(?:psql|mysql|redis-cli)\b[^\n;&|]{{0,200}}? -h ?{_BARE}"
    ),
    ("host", "Connection("): re.compile(rf"""(?:host(?:name)?["']? ?[:=] ?|Connection\()["']{_BARE}"""),
    ("git@",): re.compile(rf"\bgit@{_BARE}(?=:)"),
    ("HOST", "--host"): re.compile(
        rf"""(?:HOST(?:NAME)?(?:=|"?: | = (?=["']))|--host(?:name)?[= ])["']?{_BARE}"""
    ),
}
_REGISTRY = re.compile(r"([\w-]+(?:\.[\w-]+)+)(?::[0-9]+)?/")
# These name a format, and nothing is fetched from them.
_NAMESPACE_HOSTS = re.compile(
    r"(?:.*\.)?(?:w3\.org|json-schema\.org|schemastore\.org|openxmlformats\.org|purl\.org|sitemaps\.org)|schemas\..*"
)


def hosts_in(text: str, skips_comments: bool = True) -> Iterator[tuple[int, str]]:
    """The offset and name of each host that `text` names, except loopback and XML or schema namespaces."""
    bare = [pattern for signs, pattern in _BARE_HOSTS.items() if any(map(text.__contains__, signs))]
    named = [(match.start(), match[1]) for pattern in (_ADDRESS, *bare) for match in pattern.finditer(text)]
    named += [(match.start(), f"*{match[1]}") for match in _SUBDOMAIN.finditer(text)]
    if "docker " in text or "podman " in text:
        images = images_in(without_continuations(text))
        named += [(offset, match[1]) for offset, image in images if (match := _REGISTRY.match(image))]
    for offset, written in named:
        host = written.lower().strip("[]")
        if (
            not _NAMESPACE_HOSTS.fullmatch(host)
            and not is_loopback(host)
            # This is an address to listen on, not a host to contact.
            and host != "0.0.0.0"
            and not (skips_comments and is_comment(text, offset))
        ):
            yield offset, host
