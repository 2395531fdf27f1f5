"""The catalog site in a real Chromium, as served and as exported."""

import json
import shutil
from base64 import b64decode
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import OUTER_ENVIRONMENT
from tests.support.claude import claude_plugin
from tests.support.commands import dtm, run, serving
from tests.support.files import CATALOG, MANIFEST, Script, catalog, manifest, marketplace, skill, under, write
from tests.support.web import static_host

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(
        not CHROMIUM and not OUTER_ENVIRONMENT.get("DTM_TEST_BROWSER_REQUIRED"),
        reason="There is no chromium on PATH.",
    ),
]

ATTACK = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
TOKEN = "hunter/2+&"
PIXEL = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
DRAWING = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>document.title=1</script></svg>'
)
README = f"""# Kettle

**Boils** water. {ATTACK} [script](javascript:alert(1)) [data](data:text/html,x) [site](https://example.com)
![far](https://example.com/a.png) ![dot](docs/dot.png) <img alt="drawing" src="./docs/a.svg"> <kbd>Tea</kbd> <!-- UNSEEN -->
[below](#how-to) [guide](docs/guide.md#steep) [page](docs/evil.html) [pot](../pot) [gone](absent.md)

| a | b |
|:-:|--:|
| {"wide" * 80} | 2 |

## How to

```sh
echo {"long " * 60}
```
"""


@pytest.fixture
def files():
    far = [
        {
            "name": f"far-{n}",
            "source": {"source": "github", "repo": "a/b", "sha": "a" * 40},
            "category": "remote",
        }
        for n in range(300)
    ]
    far[0] |= {"name": "mongodb", "description": "Reviews code for a kettle."}
    kettle = {
        "name": "kettle",
        "source": "./plugins/kettle",
        "description": ATTACK,
        "category": '"><b>',
        "tags": ["oolong"],
    }
    write(
        ".",
        marketplace("kettle", "pot", "code-review")
        | {CATALOG: catalog(*far[:150], kettle, "pot", "code-review", *far[150:], renames={"urn": "pot"})},
    )
    groups = [
        {"matcher": tool, "hooks": [{"type": "command", "command": 'sh "${CLAUDE_PLUGIN_ROOT}/a.sh"'}]}
        for tool in ("Edit", "Bash")
    ]
    docs = {"dot.png": PIXEL, "a.svg": DRAWING, "guide.md": "# Steep", "evil.html": ATTACK}
    write(
        "plugins/kettle",
        {
            "README.md": README,
            "hooks/hooks.json": {"hooks": {"PreToolUse": groups}},
            "a.sh": "echo '<b>hot</b>'",
        }
        | under("docs", docs),
    )
    write(
        "plugins/pot",
        {
            MANIFEST: manifest("pot", dependencies=["kettle"], license="MIT"),
            "agents/go.md": skill("Lints Go modules."),
        },
    )


@contextmanager
def browsing(address, *arguments, token=TOKEN, **options):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)
        context = browser.new_context(
            base_url=address,
            # Credentials turn the browser's cache off.
            http_credentials={"username": "anyone", "password": token} if token else None,
            permissions=["clipboard-read"],
            **options,
        )
        page, complaints, requests = context.new_page(), [], []
        page.on(
            "console", lambda message: "/absent" in message.location["url"] or complaints.append(message.text)
        )
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
        browser.close()
    assert complaints == []
    assert all(url.startswith(address) for url in requests)


@pytest.fixture
def server(files):
    with serving(env={"DTM_TOKEN": TOKEN}) as served:
        yield served


@pytest.fixture(params=["served", "exported"])
def page(request, files, home):
    if request.param == "exported":
        dtm("export", home / "site", "--url", "https://plugins.test/team")
    with (
        static_host(home / "site")
        if request.param == "exported"
        else nullcontext(request.getfixturevalue("server").page) as address,
        browsing(address) as page,
    ):
        yield page


def open_plugin(page, name):
    page.goto(f"./?q={name}")
    page.get_by_role("link", name=name, exact=True).click()


def test_the_focus_stays_where_the_user_was(page):
    link = page.get_by_role("link", name="far-297", exact=True)
    page.get_by_text("Show more").press("Enter")
    expect(link).to_be_focused()
    for go_back in (page.go_back, page.locator("#back").click):
        page.keyboard.press("Enter")
        page.wait_for_url("**/plugins/far-297*")
        go_back()
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()
    page.fill("#q", "kettle")
    page.get_by_text("Clear the search").press("Enter")
    expect(page.locator("#q")).to_be_focused()


def test_finding(page):
    shown, status = page.locator(".cards li a"), page.get_by_role("status")
    page.get_by_text("Show more").click()
    expect(shown).to_have_count(303)
    page.select_option("#kind", "agent")
    expect(status).to_have_text(
        "1 of 303 plugins. Not shown: 300 plugins stored elsewhere, whose components are unknown."
    )
    page.fill("#q", "oolong")
    expect(status).to_have_text("0 of 303 plugins. The filters hide 1 match.")
    page.get_by_text("Clear the search").click()
    for query, expected in {
        "code reviews": ["code-review", "mongodb"],
        "go": ["pot"],
        "kettle": ["kettle", "mongodb"],
        "OOL": ["kettle"],
    }.items():
        page.fill("#q", query)
        expect(shown).to_have_text(expected)
        assert [row["name"] for row in dtm("list", query, "--json").json] == expected
    page.fill("#q", "lint zebra")
    expect(page.locator(".why")).to_have_text("agent go: Lints Go modules.")
    shown.click()
    page.go_back()
    page.reload()
    expect(shown).to_have_text(["pot"])

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("./")
    assert shown.first.bounding_box()["y"] < 350
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_judging(page):
    expect(page.locator("[data-name=kettle] .summary")).to_have_text(ATTACK)
    page.set_viewport_size({"width": 340, "height": 700})
    open_plugin(page, "kettle")
    expect(page.locator("#audit .quiet")).to_have_text(
        ["PreToolUse, matcher Edit", "PreToolUse, matcher Bash"]
    )
    expect(page.locator("main")).to_contain_text("/kettle:brew skill Makes tea.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator("article pre").bounding_box()["height"] < 80
    page.wait_for_load_state()
    assert page.evaluate(
        "[...document.images].filter((image) => image.naturalWidth).map((image) => image.alt)"
    ) == ["dot", "drawing"]
    assert (page.locator("main script, [onerror]").count(), page.locator("article kbd").count()) == (0, 1)
    assert "UNSEEN" not in page.content()
    expect(page.locator("article a[href]")).to_have_text(["site", "below", "guide", "page", "pot"])
    for name, selector, text in [
        ("below", ":target", "How to"),
        ("guide", ":target", "Steep"),
        ("page", ".source", ATTACK),
        ("a.sh", ".hl-s1", "'<b>hot</b>'"),
        ("pot", "#audit", "Its dependency kettle"),
    ]:
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator(selector)).to_contain_text(text)
        assert page.title() != "1"
        page.go_back()
    open_plugin(page, "mongodb")
    expect(page.locator(".about a")).to_have_attribute("href", f"https://github.com/a/b/tree/{'a' * 40}")


def copied(page, label):
    page.get_by_label(f"Copy the {label}").click()
    return page.evaluate("navigator.clipboard.readText()")


def test_getting_several_with_a_token(server, converse):
    with browsing(server.page) as page:
        for name in ("pot", "code-review"):
            page.get_by_label(f"Pick {name}").check()
        page.reload()
        page.get_by_text("2 picked").click()
        page.fill("#token", TOKEN)
        for summary in ("Keep the token out", "Enable it for a whole project"):
            page.get_by_text(summary).click()
        commands, steps, settings = (copied(page, label) for label in ("command", "steps", "settings"))
        expect(page.locator(".alert:visible")).to_contain_text("own machine")
    assert json.loads(settings) == dtm("settings", "pot", "code-review", "--url", server.url).json
    run("sh", "-ec", commands)
    assert "- code-review:brew" in converse().first.text
    claude_plugin("marketplace", "remove", "teahouse")
    # Only the step that asks for the password gets the typed answer.
    answer = write(Path.home(), {"answer": Script(f"#!/bin/sh\necho '{TOKEN}'\n")}) / "answer"
    run("sh", "-ec", steps.replace("git ls-remote", f"GIT_ASKPASS={answer} git ls-remote"))
    assert "- pot:brew" in converse().first.text
    assert "hunter" not in claude_plugin("marketplace", "list", "--json").out
