"""The hosts that code and configuration name, and whether they may connect to them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from defer_tools_cli.audit.code.base import Use
from defer_tools_cli.audit.code.shell import CONNECTING_PROGRAMS
from defer_tools_cli.audit.code.sources import Source
from defer_tools_cli.audit.packages import packages_in
from defer_tools_cli.formats.addresses import is_loopback
from defer_tools_cli.validation.rules.servers import lacks_tls

_ADDRESS = re.compile(
    r":(?://|\\/\\/)(?:[^\s/@\"']*@)?([A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9-]+)+|\[[0-9a-fA-F:]+\])(?![\w.-]*[${])"
)
# With a variable before it, as in https://$TENANT.example.com.
_SUBDOMAIN = re.compile(r"://[\w.-]*(?:\$\w+|\$?\{[^{}\s]+\})[\w-]*((?:\.[A-Za-z0-9-]+){2,}+)(?![\w.-]*[${])")
_BARE = r"""((?:[a-z0-9-]+\.)+[a-z]{2,}|[0-9]+(?:\.[0-9]+){3})(?=[/:\s"']|$)"""
# A host with no scheme is known by what precedes it.
# Each pattern starts with plain text, which is many times faster to search for than \b or a choice.
_BARE_HOSTS = [
    re.compile(rf"{name}(?<!\w{name}){rest}")
    for names, rest in {
        "curl wget nc ssh": rf"(?: +-[\w-]*(?<![oOiFTK]))* +(?:\w+@)?{_BARE}",
        "scp rsync": rf" [^\n;&|]{{0,200}}?(?<![\w./-]){_BARE}(?=:)",
        "psql mysql redis-cli": rf"\b[^\n;&|]{{0,200}}? -h ?{_BARE}",
        "git": rf"@{_BARE}(?=:)",
    }.items()
    for name in names.split()
] + [
    re.compile(rf"""host(?:name)?["']? ?[:=] ?["']{_BARE}"""),
    re.compile(rf"""onnect(?:ion)?\(\(?["']{_BARE}"""),
    re.compile(rf"""HOST(?:NAME)?(?:=|"?: | = (?=["']))["']?{_BARE}"""),
    re.compile(rf"""--host(?:name)?[= ]["']?{_BARE}"""),
]
_REGISTRY = re.compile(r"([\w-]+(?:\.[\w-]+)+)(?::[0-9]+)?/")
# These name formats and licences, or are reserved for examples and tests by RFC 2606.
_NAMES_ONLY = re.compile(
    r"(?:.*\.)?(?:w3\.org|json-schema\.org|schemastore\.org|openxmlformats\.org|purl\.org|sitemaps\.org|schema\.org"
    r"|xmlns\.com|example\.(?:com|net|org)|example|test|invalid)|(?:schemas|ns|xmlns|purl)\..*"
)
_EXAMPLE_NETWORKS = [ip_network(f"{start}.0/24") for start in ("192.0.2", "198.51.100", "203.0.113")]
# What comes before an address that is a namespace, or a link for a person to follow.
_LABELLED = re.compile(
    r"""(?:[{<]|\]\(|<a [^<>]*href=\\?["']|<!DOCTYPE[^>]*|(?:xmlns[\w:]*|Type|[nN]amespace|schemaLocation)=\\?["']"""
    r"""|(?:\$schema|\$id|@context)["']?: ?["']?)\w+\Z""",
    re.IGNORECASE,
)
# The key of a link in data. A variable with such a name may well be connected to.
_DOCUMENTATION_KEY = re.compile(
    r"""(?:homepage|docs?|documentation|help|information|license)(?:_?ur[li])?["']?: ["']?\w+\Z""",
    re.IGNORECASE,
)
# An address that has the form of a page for a person to read.
_PAGE = re.compile(
    r"""://(?:(?:docs?|help|support|learn|developers?|wiki|blog)\.|[^\s"'`]*?"""
    r"""(?:\.(?:md|html?|pdf)\b|#\w|/(?:docs?|blob|tree|wiki|issues|blog|products?|licenses?)\b))"""
)
_CAN_CONNECT = re.compile(
    r"\b(?:fetch|curl|wget|urllib\.request|urlopen|requests|httpx|aiohttp|axios|got|https?\.(?:get|request|client)"
    r"|socket|playwright|puppeteer|selenium|download\w*|\w*Client|Invoke-\w+)\b"
)
_DTD = re.compile(r"""[^\s"']*\.dtd\\?["']\s*>""")
# In a test, this sets the scene, and connects to nothing.
_STAGED = re.compile(r"remote\W+(?:add|set-url)\b|\breturn_value\b")
_SENTENCE = re.compile(r"(?:[A-Za-z]{2} [A-Za-z]+|[,.] [Ss]ee)\**[:,]?\** \(?\w+\Z")


class Address(NamedTuple):
    """A host where code names it. It `connects` unless the code only mentions it."""

    offset: int
    host: str
    connects: bool
    lacks_tls: bool


def addresses_in(source: Source) -> Iterator[Address]:
    """Each host that `source` names, other than this machine."""
    text = source.code.text
    named = [(match.start(), match[1]) for match in _ADDRESS.finditer(text)]
    named += [(match.start(1), match[1]) for pattern in _BARE_HOSTS for match in pattern.finditer(text)]
    named += [(match.start(), f"*{match[1]}") for match in _SUBDOMAIN.finditer(text)]
    for offset, written in sorted(named):
        host = written.lower().strip("[]")
        # 0.0.0.0 is an address to listen on.
        if not is_loopback(host) and host != "0.0.0.0":
            scheme = re.search(r"[A-Za-z]*\Z", text[max(0, offset - 8) : offset])
            is_plain = scheme is not None and lacks_tls(f"{scheme[0]}://{host}")
            yield Address(offset, host, connects=_connects(source, offset, host), lacks_tls=is_plain)
    for package in packages_in(source.code.commands):
        if package.registry == "image" and (registry := _REGISTRY.match(package.name)):
            yield Address(package.offset, registry[1], connects=True, lacks_tls=False)


def _connects(source: Source, offset: int, host: str) -> bool:
    """Whether the code may connect to the `host` that it names at `offset`."""
    use, before = source.code.use_at(offset), source.code.line_before(offset)
    if use == Use.MENTION or _LABELLED.search(before) or (source.is_sample and _is_only_a_name(host)):
        return False
    if Use.CONNECTION in (use, source.usual_use):
        return not (source.is_sample and _STAGED.search(before))
    if _DTD.match(source.code.text, offset):
        return False
    if source.usual_use == Use.MENTION or _DOCUMENTATION_KEY.search(before) or _is_only_a_name(host):
        return False
    if _PAGE.match(source.code.text, offset) and not _can_connect(source.code.text):
        return False
    # In a sentence it is a link for a person, unless a program that connects is named before it.
    earlier_words = re.findall(r"[\w-]+", before)[:-1]
    return not (_SENTENCE.search(before) and CONNECTING_PROGRAMS.isdisjoint(earlier_words))


@lru_cache(maxsize=1)
def _can_connect(code: str) -> bool:
    return _CAN_CONNECT.search(code) is not None


def _is_only_a_name(host: str) -> bool:
    try:
        return any(ip_address(host) in network for network in _EXAMPLE_NETWORKS)
    except ValueError:
        return _NAMES_ONLY.fullmatch(host) is not None
