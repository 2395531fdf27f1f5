"""The catalog page in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import OUTER_ENVIRONMENT
from tests.support.claude import claude_plugin
from tests.support.commands import run, serving
from tests.support.files import CATALOG, catalog, hooks, marketplace, read_json, write

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not OUTER_ENVIRONMENT.get("CI"), reason="There is no chromium on PATH."
)

ATTACK = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
README = f"""# Kettle

**Boils** water. {ATTACK} [script](javascript:alert(1)) [data](data:text/html,x) [site](https://example.com)
![picture](https://example.com/a.png)

| a | b |
|:-:|--:|
| {"wide" * 80} | 2 |
"""


@pytest.fixture
def server():
    far = [
        {"name": f"far-{n}", "source": {"source": "github", "repo": "a/b"}, "category": "remote"}
        for n in range(298)
    ]
    kettle = {
        "name": "kettle",
        "source": "./plugins/kettle",
        "description": ATTACK,
        "category": '"><b>',
        "tags": ["oolong"],
    }
    write(".", marketplace("kettle", "pot") | {CATALOG: catalog(kettle, "pot", *far)})
    write("plugins/kettle", {"README.md": README, "hooks/hooks.json": hooks("echo '<b>hot</b>'")})
    with serving(env={"DTM_TOKEN": "hunter2"}) as served:
        yield served


@pytest.fixture
def page(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        credentials = {"username": "anyone", "password": "hunter2"}
        page = browser.new_context(http_credentials=credentials, permissions=["clipboard-read"]).new_page()
        complaints, requests = [], []
        page.on(
            "console", lambda message: "favicon" in message.location["url"] or complaints.append(message.text)
        )
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(server.page)
        yield page
        browser.close()
    assert complaints == []
    assert all(url.startswith(server.page) for url in requests)


def test_search_filters_and_opening_by_keyboard(page):
    shown = page.locator(".cards li:visible a")
    expect(shown).to_have_count(300)
    page.select_option("#kind", "skill")
    expect(shown).to_have_text(["kettle", "pot"])
    page.select_option("#category", "remote")
    expect(page.get_by_role("status")).to_have_text("0 of 300 plugins")
    for name in ("#kind", "#category"):
        page.select_option(name, "")
    page.keyboard.type("/OOL bre")
    expect(shown).to_have_text(["kettle"])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("kettle 1.0.0")


def test_plugin_text_stays_text(page, server):
    expect(page.locator(".summary").first).to_have_text(ATTACK)
    response = page.goto(f"{server.page}plugins/kettle")
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    expect(page.locator("article strong")).to_have_text("Boils")
    expect(page.locator("article")).to_contain_text(ATTACK)
    expect(page.locator("main li")).to_have_text("hook Stop: echo '<b>hot</b>'")
    assert page.locator("main img, main script, main b").count() == 0
    assert [link.get_attribute("href") for link in page.locator("article a").all()] == ["https://example.com"]


def test_the_copied_commands_and_settings_are_right(page, server, converse):
    page.goto(f"{server.page}plugins/pot")
    page.get_by_label("Copy the command").click()
    run("sh", "-ec", page.evaluate("navigator.clipboard.readText()").replace("TOKEN", "hunter2"))
    assert "- pot:brew" in converse().first.text
    page.get_by_text("Enable it for a whole project").click()
    page.get_by_label("Copy the settings").click()
    write(".", {"shown.json": page.evaluate("navigator.clipboard.readText()")})
    written = run("sh", "-c", 'cat "$CLAUDE_CONFIG_DIR/settings.json"').out.replace("dtm:hunter2@", "")
    write(".", {"written.json": written})
    assert read_json("shown.json").items() <= read_json("written.json").items()
    assert claude_plugin("list").out.count("pot@teahouse") == 1


@pytest.mark.parametrize("path", ["", "plugins/kettle"])
def test_it_fits_a_phone_and_follows_dark_mode(page, server, path):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(server.page + path)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
