"""What the site answers, without a browser."""

from base64 import b64encode
from pathlib import Path

import pytest

from defer_tools_cli.publishing.builder import SnapshotBuilder
from defer_tools_cli.publishing.site.markup import render_markdown
from tests.publishing.client import ask, clone, head
from tests.support.commands import dtm, serving
from tests.support.files import CATALOG, MANIFEST, catalog, edit_json, entry_of, marketplace, write


@pytest.fixture(autouse=True)
def files():
    write(
        ".",
        marketplace("kettle") | {CATALOG: catalog("kettle", "lost", renames={"urn": "kettle", "old": None})},
    )


def test_refusals_and_redirects():
    with serving("--force", env={"DTM_TOKEN": "right"}) as server:

        def get(path, token="right"):
            return ask(
                server,
                path,
                Accept="text/html",
                Authorization=token and "Basic " + b64encode(f"a:{token}".encode()).decode(),
            )

        assert b"needs a token</h1>" in get("/", "").body
        assert b"token is wrong</h1>" in get("/", "wrong").body
        assert [get(path).headers["Location"] for path in ("/plugins/urn", "/plugins/kettle/")] == [
            "../plugins/kettle",
            "../../plugins/kettle",
        ]
        assert b"Did you mean kettle?" in get("/plugins/ketle").body
        assert b"was removed" in get("/plugins/old").body
        assert b"folder is missing" in get("/plugins/lost").body


def test_an_edit_shows_and_a_broken_one_says_what_is_wrong():
    write(".", {CATALOG: catalog("kettle")})
    dtm("scaffold", "tea", "--description", "First.")
    with serving() as server:
        edit_json(f"plugins/tea/{MANIFEST}", description="Second.")
        assert entry_of("tea", clone(server))["description"] == "Second."
        assert b"Second." in ask(server).body
        write(".", {"plugins/tea/.mcp.json": "{"})
        head(server)
        assert b"plugins/tea/.mcp.json" in ask(server).body


@pytest.mark.parametrize(
    "text",
    [f"[a]: https://a.test/{'x' * 100_000}\n\n" + "[a] " * count for count in (20_000, 9000)]
    + ["![" * 100_000, "<div>" * 40_000, "![a](a.svg)" * 9000],
    ids=range(5),
)
def test_a_readme_cannot_grow_without_bound(text):
    assert len(render_markdown(text, lambda address: address, lambda _: "x" * 200_000)) < 3_000_000


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("# A `b`\n# A b", '<h2 id="user-content-a-b-1">'),
        ("- [x] done\n- [ ] open", "\u2611 done"),
        ("> [!WARNING]\n> Hot.", 'class="markdown-alert markdown-alert-warning"'),
        ("Tea.[^1]\n\n[^1]: Green.", '<li id="user-content-fn1">'),
        ("See www.example.dev", 'href="http://www.example.dev"'),
        ("See CLAUDE.md and setup.py", "<p>See CLAUDE.md and setup.py</p>"),
        ('<div class="card"><input name="token"></div>', "<div></div>"),
    ],
)
def test_markdown_is_shown_as_on_github(text, html):
    assert html in render_markdown(text, lambda address: address, lambda address: address)


def test_only_the_plugins_that_changed_are_read_again():
    write(".", marketplace("kettle", "pot"))
    builder = SnapshotBuilder(Path.cwd(), force=False)
    before = builder.build().folders
    write(".", {"plugins/pot/new/file.md": ""})
    assert builder.has_changed()
    after = builder.build().folders
    assert after["plugins/kettle"] is before["plugins/kettle"]
    assert "new/file.md" in after["plugins/pot"].files
    write(".", {".gitignore": "new/"})
    assert builder.has_changed()
    assert "new/file.md" not in builder.build().folders["plugins/pot"].files


def test_nesting_beyond_the_parser_loses_no_text():
    assert "The end." in render_markdown(f"{'- ' * 60}deep\n\nThe end.", str, str)
