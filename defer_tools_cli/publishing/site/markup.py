"""A plugin's own text as HTML that can do nothing: Markdown as GitHub shows it, and highlighted code."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from html import escape, unescape

MOST_CHARACTERS = 200_000
# Past these, parsing or the page could take seconds and gigabytes, so the text is shown plain.
_MOST_OPENINGS, _MOST_UNCLOSED, _MOST_ADDRESS_CHARACTERS = 10_000, 200, 2_000_000
_MOST_HIGHLIGHTED = 200_000
# A list takes two levels. The parser drops whatever follows a block that is deeper.
_MOST_LEVELS = 40
_CLASS_PREFIX = "hl-"
_OWN_CLASS = re.compile(rf"(?:{_CLASS_PREFIX}|markdown-alert-?)\w*")
_TASK_BOX = re.compile(r'<input class="task-list-item-checkbox"[^<>]*>')
_SOURCE_HEADING = re.compile(rf'<span class="{_CLASS_PREFIX}g[hu]">#+ ([^<]+)')
_MERMAID_LABEL = "<p><em>A Mermaid diagram, shown as its source:</em></p>\n"
ID_PREFIX = "user-content-"
# Given the address of a link or of a picture, the one to use, or None if there is none.
Resolver = Callable[[str], str | None]


def render_markdown(text: str, link: Resolver, picture: Resolver) -> str:
    """Markdown as sanitised HTML. `link` and `picture` rewrite or drop the addresses in it."""
    import nh3
    from markdown_it import MarkdownIt
    from mdit_py_plugins.anchors import anchors_plugin
    from mdit_py_plugins.gfm import gfm_plugin

    text, plain = text[:MOST_CHARACTERS], f"<pre>{escape(text[:MOST_CHARACTERS])}</pre>"
    if (
        max(text.count("["), text.count("<")) > _MOST_OPENINGS
        or text.count("[") - text.count("]") > _MOST_UNCLOSED
    ):
        return plain
    parser = MarkdownIt("commonmark", {"maxNesting": _MOST_LEVELS})
    parser.use(gfm_plugin, front_matter=True).use(anchors_plugin, max_level=6)
    tokens = parser.parse(text.encode(errors="replace").decode())
    if any(token.level >= _MOST_LEVELS - 1 for token in tokens):
        return plain
    inline = [child for token in tokens for child in token.children or ()]
    if sum(len(str(value)) for child in inline for value in child.attrs.values()) > _MOST_ADDRESS_CHARACTERS:
        return plain
    for token in tokens:
        if token.type.startswith("heading_"):
            # The page has the first level.
            token.tag = f"h{min(6, int(token.tag[1]) + 1)}"
        if token.type in ("fence", "front_matter"):
            language = "yaml" if token.type == "front_matter" else token.info.strip().partition(" ")[0]
            token.type, token.hidden, token.content = (
                "html_block",
                False,
                _code_block(token.content, language),
            )
        # The page's content policy forbids inline styles.
        if style := token.attrs.pop("style", None):
            token.attrs["align"] = str(style).rpartition(":")[2]
    room = _MOST_ADDRESS_CHARACTERS

    def filtered(element: str, attribute: str, value: str) -> str | None:
        nonlocal room
        if attribute in ("href", "src"):
            address = (picture if element == "img" else link)(value) if room > 0 else None
            room -= len(address or "")
            return address
        if attribute in ("id", "name"):
            return ID_PREFIX + value.lower()
        if attribute == "class":
            return " ".join(filter(_OWN_CLASS.fullmatch, value.split())) or None
        return value

    attributes = nh3.ALLOWED_ATTRIBUTES | {
        "*": {"id", "align", "title"},
        "a": {"href", "name"},
        "span": {"class"},
        "div": {"class"},
        "p": {"class"},
        "details": {"open"},
    }
    html = parser.renderer.render(tokens, parser.options, {})
    # No form control is let through, so a task list's boxes become characters.
    html = _TASK_BOX.sub(lambda box: "\u2611" if "checked" in box[0] else "\u2610", html)
    return nh3.clean(html, attributes=attributes, attribute_filter=filtered, link_rel="noreferrer nofollow")


def _code_block(code: str, language: str) -> str:
    label = _MERMAID_LABEL if language.lower() == "mermaid" else ""
    return f"{label}<pre><code>{highlighted(code, language=language)}</code></pre>"


def heading_ids(lines: list[str]) -> dict[int, str]:
    """By the index of its line in highlighted Markdown, the id that each heading would have if rendered."""
    from mdit_py_plugins.anchors.index import slugify, unique_slug

    taken: set[str] = set()
    return {
        index: ID_PREFIX + unique_slug(slugify(unescape(heading[1])), taken)
        for index, line in enumerate(lines)
        if (heading := _SOURCE_HEADING.match(line))
    }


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
