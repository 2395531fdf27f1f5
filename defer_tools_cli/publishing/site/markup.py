"""A plugin's own text as HTML that can do nothing: Markdown as GitHub shows it, and highlighted code."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

MOST_CHARACTERS = 200_000
# Past these, parsing or the page could take seconds and gigabytes, so the text is shown plain.
_MOST_OPENINGS, _MOST_UNCLOSED, _MOST_ADDRESS_CHARACTERS = 10_000, 200, 2_000_000
_MOST_HIGHLIGHTED = 200_000
_CLASS_PREFIX = "hl-"
ID_PREFIX = "user-content-"
# Given the address of a link or of a picture, the one to use, or None if there is none.
Resolver = Callable[[str], str | None]


def render_markdown(text: str, link: Resolver, picture: Resolver) -> str:
    """Markdown as sanitised HTML. `link` and `picture` rewrite or drop the addresses in it."""
    import nh3
    from markdown_it import MarkdownIt

    text, plain = text[:MOST_CHARACTERS], f"<pre>{escape(text[:MOST_CHARACTERS])}</pre>"
    if (
        max(text.count("["), text.count("<")) > _MOST_OPENINGS
        or text.count("[") - text.count("]") > _MOST_UNCLOSED
    ):
        return plain
    parser = MarkdownIt(
        "gfm-like",
        {"highlight": lambda code, language, _: highlighted(code, language=language), "maxNesting": 12},
    )
    # GitHub links www.NAME whatever it ends in. The library knows only the older endings.
    assert parser.linkify
    parser.linkify.tlds(["app", "blog", "cloud", "dev", "page", "site", "tech", "xyz"], True)
    tokens = parser.parse(text.encode(errors="replace").decode())
    inline = [child for token in tokens for child in token.children or ()]
    if sum(len(str(value)) for child in inline for value in child.attrs.values()) > _MOST_ADDRESS_CHARACTERS:
        return plain
    _as_on_github(tokens)
    _unlink_bare_names(inline)
    _mark_callouts(tokens)
    room = _MOST_ADDRESS_CHARACTERS

    def filtered(element: str, attribute: str, value: str) -> str | None:
        nonlocal room
        if attribute in ("href", "src"):
            address = (picture if element == "img" else link)(value) if room > 0 else None
            room -= len(address or "")
            return address
        if attribute in ("id", "name"):
            return ID_PREFIX + value
        return (
            value
            if attribute != "class" or re.fullmatch(rf"(?:{_CLASS_PREFIX}|callout-)\w+", value)
            else None
        )

    attributes = nh3.ALLOWED_ATTRIBUTES | {
        "*": {"id", "align", "title"},
        "a": {"href", "name"},
        "span": {"class"},
        "blockquote": {"class"},
        "details": {"open"},
    }
    html = parser.renderer.render(tokens, parser.options, {})
    return nh3.clean(html, attributes=attributes, attribute_filter=filtered, link_rel="noreferrer nofollow")


def highlighted(code: str, file_name: str = "", language: str = "") -> str:
    """`code` as HTML, highlighted by its `language`, else by its file's suffix, else by its shebang."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    program = re.match(r"#!\S*?(?:env +)?([a-z]+)[0-9.]*(?:\s|$)", code)
    for name in (language, posixpath.splitext(file_name)[1][1:], program[1] if program else ""):
        with suppress(ClassNotFound):
            if name and len(code) <= _MOST_HIGHLIGHTED:
                lexer = get_lexer_by_name(
                    {"mjs": "js", "cjs": "js", "node": "js", "yml": "yaml"}.get(name, name), stripnl=False
                )
                return str(highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix=_CLASS_PREFIX)))
    return escape(code)


def _as_on_github(tokens: list["Token"]) -> None:
    """Edit `tokens` in place to give anchors on headings, task lists and aligned cells, as on GitHub."""
    seen: Counter[str] = Counter()
    for token, following in pairwise([*tokens, *tokens[:1]]):
        words = following.children or []
        if token.type == "heading_open":
            title = "".join(word.content for word in words if word.type in ("text", "code_inline"))
            anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            token.attrs["id"] = f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1
        if token.type.startswith("heading_"):
            # The page has the first level.
            token.tag = f"h{min(6, int(token.tag[1]) + 1)}"
        # The page's content policy forbids inline styles.
        if style := token.attrs.pop("style", None):
            token.attrs["align"] = str(style).rpartition(":")[2]
        if token.type == "paragraph_open" and words and words[0].content[:4] in ("[ ] ", "[x] "):
            words[0].content = ("\u2610" if words[0].content[1] == " " else "\u2611") + words[0].content[3:]


def _unlink_bare_names(inline: list["Token"]) -> None:
    """Undo the links that GitHub would not make: CLAUDE.md and setup.py look like domains."""
    for opening, text, closing in zip(inline, inline[1:], inline[2:], strict=False):
        is_found_link = opening.type == "link_open" and opening.markup == "linkify"
        if is_found_link and not re.match(
            r"https?://|www\.|(?:mailto:)?[\w.+-]+@", text.content, re.IGNORECASE
        ):
            opening.hidden = closing.hidden = True


def _mark_callouts(tokens: list["Token"]) -> None:
    """Give each quotation that starts with [!WARNING] or its kin a class and a title."""
    for quotation, _, paragraph in zip(tokens, tokens[1:], tokens[2:], strict=False):
        marker = re.match(
            r"\[!(note|tip|important|warning|caution)\] *(?:\n|$)", paragraph.content, re.IGNORECASE
        )
        if quotation.type == "blockquote_open" and marker and paragraph.children:
            quotation.attrs["class"] = f"callout-{marker[1].lower()}"
            paragraph.children[0].type = "html_inline"
            paragraph.children[0].content = f"<strong>{marker[1].capitalize()}</strong><br>"
