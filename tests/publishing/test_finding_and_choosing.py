"""Finding plugins, picking several and reading one, in a real Chromium at the width of a phone."""

import json
import os

import pytest
from playwright.sync_api import expect

from tests.publishing.test_page import TOKEN, browsing, pytestmark  # noqa: F401
from tests.support.commands import dtm, run, serving
from tests.support.files import CATALOG, catalog, marketplace, write
from tests.support.web import static_host

PHONE = {"viewport": {"width": 375, "height": 700}}
PADDING = "A long description, which goes on well past what a card has room for. " * 4
DESCRIPTIONS = {
    "netlify": "Deploys sites to the network.",
    "language-finance": "Plain language on money, from an MCP server.",
    "clangd-lsp": "C/C++ language server.",
    "csharp-lsp": "A language server.",
    "unity": "Games in C# and ASP.NET.",
    "aspire": "Builds .NET apps.",
    "terraform": "Infrastructure as code, with tests.",
    "watch": "Monitoring for Terraform, and testing.",
    "code-review": "Reviews a change.",
    "slack": "Chat.",
    "stack": f"{PADDING}It runs on Kubernetes.",
    "github": "Repositories for code.",
    "helm": "Charts. 数据库工具",
    "python-tools": "Lints and formats.",
    "logs": "Tracing for Python, Ruby and Go.",
}
ANSWERS = {
    "terraform": ["terraform", "watch"],
    "terraf": ["terraform", "watch"],
    "terrafrom": [],
    "monitored": ["watch"],
    "please review my pull request": ["code-review"],
    "python": ["python-tools", "logs"],
    "c#": ["csharp-lsp", "unity"],
    "c++": ["clangd-lsp"],
    ".net": ["aspire", "unity"],
    "language server": ["language-finance", "csharp-lsp", "clangd-lsp"],
    "slack": ["slack"],
    "数据库": ["helm"],
    # Every remote plugin here is in the category "tools".
    "python tools": ["python-tools", "logs"],
    "help": [],
    "gamestop": [],
    "constructor": [],
    '"(*': [],
}
README = """See CLAUDE.md, setup.py, www.tea.dev, https://tea.dev/a and tea@tea.dev, or [line 60](run.sh#L60-L62).

> [!WARNING]
> It is hot.

> [!OTHER] stays.
"""


@pytest.fixture
def files():
    remote = {"source": {"source": "github", "repo": "a/b", "sha": "a" * 40}, "category": "tools"}
    entries = [{"name": name, "description": text} | remote for name, text in DESCRIPTIONS.items()]
    fillers = [{"name": f"x-{number}"} | remote for number in range(40)]
    server = {"command": "tea-lsp", "extensionToLanguage": {".tea": "tea"}, "env": {"API_KEY": "plainwords"}}
    bare = {"name": "bare", "source": "./plugins/bare", "strict": False, "lspServers": {"oolong": server}}
    write(
        ".",
        marketplace("kettle")
        | {
            CATALOG: catalog(bare, "kettle", *fillers, *entries, renames={"urn": "kettle"}),
            "plugins/bare/a.txt": "",
        },
    )
    write(
        "plugins/kettle",
        {
            "README.md": README,
            "run.sh": "date\n" * 120,
            "skills/brew/SKILL.md": f"---\ndescription: Brews.\nuser-invocable: false\n---\n{'Steep it long. ' * 80}\n",
            "commands/pour.md": "---\nargument-hint: [cups]\n---\n\n# Pour a cup\n\nSlowly.\n",
        },
    )


@pytest.fixture(params=["served", "exported"])
def page(request, files, home):
    if request.param == "served":
        with serving(env={"DTM_TOKEN": TOKEN}) as server, browsing(server.page, **PHONE) as page:
            yield page
    else:
        dtm("export", home / "site", "--url", "https://plugins.test/team")
        with static_host(home / "site") as address, browsing(address, **PHONE) as page:
            yield page


def shown_for(page, query):
    page.fill("#q", query)
    return page.locator(".cards li a").all_text_contents()


def test_the_site_and_the_command_give_the_right_answers(page):
    for query, expected in ANSWERS.items():
        listed = dtm("list", query, "--json")
        assert (query, shown_for(page, query), [row["name"] for row in listed.json]) == (
            query,
            expected,
            expected,
        )
        is_slip = query == "terrafrom"
        assert (page.locator("#suggestion").is_visible(), "Did you mean" in listed.err) == (is_slip, is_slip)
    assert 'Did you mean "terraform"?' in dtm("list", "terrafrom").err
    page.fill("#q", "terrafrom")
    page.get_by_text('Did you mean "terraform"?').click()
    expect(page.locator(".cards li a")).to_have_text(ANSWERS["terraform"])
    for query in ("testing", "code review", "c++", "kubernetes"):
        typed = [query[:length] for length in range(1, len(query) + 1)]
        found = [shown_for(page, start) for start in typed]
        assert found == [[row["name"] for row in dtm("list", start, "--json").json] for start in typed]
        assert all(found)
    expect(page.locator(".why")).to_contain_text("It runs on Kubernetes.")
    assert "Kubernetes" in dtm("list", "kubernetes").out


def test_picks_stay_in_view_and_outlast_a_visit_with_the_keyboard_alone(page):
    def tab_to(target, key="Tab"):
        for _ in range(150):
            page.keyboard.press(key)
            if target.evaluate("(element) => element === document.activeElement"):
                return
        raise AssertionError("The keyboard does not reach it.")

    def search_for(query):
        page.keyboard.press("/")
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type(query)

    tab_to(page.get_by_label("Pick github"), "Shift+Tab")
    page.keyboard.press("Space")
    expect(page.get_by_text("1 picked")).to_be_in_viewport()
    assert page.get_by_label("Pick github").bounding_box()["y"] < page.locator("#picks").bounding_box()["y"]
    search_for("terraform")
    tab_to(page.locator("#category"))
    page.keyboard.press("ArrowDown")
    tab_to(page.get_by_label("Pick watch"))
    page.keyboard.press("Space")
    left = page.evaluate("location.href")
    tab_to(page.get_by_role("link", name="watch"), "Shift+Tab")
    page.keyboard.press("Enter")
    page.wait_for_url("**/plugins/watch*")
    tab_to(page.locator("nav a"))
    page.keyboard.press("Enter")
    expect(page).to_have_url(left)
    expect(page.locator("#category")).to_have_value("tools")
    expect(page.get_by_text("2 picked")).to_be_in_viewport()
    tab_to(page.get_by_label("Remove github"))
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#install")).to_be_in_viewport()
    assert page.locator("#install").inner_text().splitlines()[1:] == ["claude plugin install watch@teahouse"]
    search_for("github")
    expect(page.get_by_label("Pick github")).not_to_be_checked()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_an_old_address_follows_renames_and_mentions_a_pick_that_is_gone(page):
    page.goto("./?pick=urn&pick=<b>samovar&pick=slack")
    expect(page.locator("#pick-list button")).to_have_text(["kettle", "slack"])
    expect(page.get_by_role("alert")).to_have_text(
        "urn was replaced by kettle, which is picked instead. <b>samovar is no longer available, so it is not picked."
    )
    expect(page.locator("#install")).to_contain_text("install kettle@teahouse")


def test_a_visitor_with_a_warm_cache_searches_the_new_export(home):
    def export(*names):
        write(".", marketplace(*names))
        dtm("export", home / "site", "--url", "https://plugins.test/team")

    export("pdf", "slides")
    # A browser keeps a file without asking again for a tenth of its age.
    for path in (home / "site/static").iterdir():
        os.utime(path, (10**9, 10**9))
    with static_host(home / "site") as address, browsing(address, token=None) as page:
        assert shown_for(page, "pdf") == ["pdf"]
        export("audio", "pdf", "slides")
        page.goto("./?pick=slides")
        sizes = page.evaluate("performance.getEntriesByType('resource').map((file) => file.transferSize)")
        assert 0 in sizes
        assert [shown_for(page, query) for query in ("pdf", "audio")] == [["pdf"], ["audio"]]
        expect(page.locator("#pick-list button")).to_have_text(["slides"])


def test_the_token_lasts_as_long_as_the_tab_and_is_in_no_address(files):
    with serving(env={"DTM_TOKEN": TOKEN}) as server, browsing(server.page, **PHONE) as page:
        page.locator("#getting > summary").click()
        page.fill("#token", "hunter2")
        for step in (page.get_by_role("link", name="kettle").click, page.reload, page.locator("nav a").click):
            step()
            expect(page.locator("#install")).to_contain_text("//dtm:hunter2@")
            assert "hunter2" not in page.url + "".join(
                page.locator("a").evaluate_all("(links) => links.map((link) => link.href)")
            )
        other_tab = page.context.new_page()
        other_tab.goto(server.page)
        expect(other_tab.locator("#token")).to_have_value("")


def test_a_plugins_page_tells_the_truth(page):
    suffix = ".html" if page.url.endswith("/team/") else ""
    page.goto(f"plugins/urn{suffix}")
    expect(page.locator("h1")).to_contain_text("kettle")
    expect(page.locator("article a")).to_have_text(
        ["www.tea.dev", "https://tea.dev/a", "tea@tea.dev", "line 60"]
    )
    expect(page.locator("article :is(blockquote, .markdown-alert)")).to_have_text(
        ["Warning It is hot.", "[!OTHER] stays."], use_inner_text=True
    )
    expect(page.locator(".rows").first.locator("li")).to_have_text(
        ["brew skill, which only Claude calls Brews.", "/kettle:pour [cups] command Pour a cup"]
    )
    page.get_by_role("link", name="line 60").click()
    expect(page.locator("#L60")).to_be_in_viewport()
    page.go_back()
    page.get_by_role("link", name="brew").click()
    expect(page.locator(".source")).to_contain_text("Steep")
    assert page.locator(".source").evaluate("(text) => text.scrollWidth") <= 375
    page.goto(f"plugins/bare{suffix}")
    page.get_by_role("link", name="lsp oolong").click()
    expect(page.locator(":target + pre")).to_be_in_viewport()
    assert ("extensionToLanguage" in page.content(), "plainwords" in page.content()) == (True, False)


def test_a_first_line_describes_a_command_as_it_does_in_claude_code(files, converse, tmp_path):
    write("plugins/kettle", {"commands/long.md": "Word " * 40})
    options = ("--plugin-dir", tmp_path / "plugins/kettle")
    asking = json.dumps({"type": "control_request", "request_id": "1", "request": {"subtype": "initialize"}})
    streams = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
    menu = run("claude", "-p", *streams, *options, input=f"{asking}\n").out
    commands = [
        part for part in dtm("show", "kettle", "--json").json["components"] if part["kind"] == "command"
    ]
    assert [f'{command["description"]}"' in menu for command in commands] == [True, True]
    # Only users see such a command, so it adds nothing to a request.
    assert "kettle:pour" not in converse(*options).first.text
