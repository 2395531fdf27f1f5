import re
import subprocess
from pathlib import Path

import pytest

from defer_tools_cli.marketplace.config import read_config
from scripts.generate_docs import pages
from tests.support.commands import DTM, commit_all, dtm, run
from tests.support.files import MANIFEST, REPOSITORY, manifest, plugin, skill, write

SIZE = re.compile(r"\d+,\d{3}")
PAGES = [
    *sorted(REPOSITORY.glob("*.md")),
    REPOSITORY / "plugins/defer-tools/README.md",
    *sorted(REPOSITORY.glob("docs/*.md")),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)


def steps_in(console):
    """Each command of a console block, with the output that is shown for it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", console, re.MULTILINE)


def pattern_of(shown):
    return ".*?".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))


@pytest.mark.parametrize(("name", "text"), pages().items(), ids=pages())
def test_generated_pages_are_fresh(name, text):
    assert (REPOSITORY / "docs" / name).read_text() == text, "Run `python -m scripts.generate_docs`."


@pytest.mark.claude
def test_the_readmes_examples_run(home):
    examples = [block for block in blocks("README.md", "sh") if block.startswith("dtm ")]
    assert len(examples) == 2
    for example in examples:
        steps, is_serving, _ = example.partition("dtm serve-marketplace")
        run("sh", "-ec", f"{steps}pwd > {home}/folder")
    assert is_serving
    # The server comes last, and runs until it is interrupted.
    folder = (home / "folder").read_text().strip()
    with subprocess.Popen(
        [*DTM, "serve-marketplace", "--port", "0"], cwd=folder, stdout=subprocess.PIPE
    ) as server:
        try:
            assert any(b"claude plugin marketplace add http://127.0.0.1:" in line for line in server.stdout)
        finally:
            server.terminate()


@pytest.mark.claude
@pytest.mark.parametrize("page", ["docs/start-context.md", "docs/start-marketplace.md"])
def test_a_walk_through_shows_real_output(page, monkeypatch):
    ticket = "---\ndescription: Opens a ticket.\n---\nOpen a ticket.\n"
    write("shop/.claude", {"skills/release/SKILL.md": skill(), "commands/ticket.md": ticket})
    steps = steps_in("".join(blocks(page, "console")))
    assert steps
    for command, shown in steps:
        program, *arguments = command.split()
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        said = dtm(*arguments).out
        assert re.fullmatch(pattern_of(SIZE.sub("SIZE", shown)), SIZE.sub("SIZE", said), re.DOTALL), said
        # A request has the date and the folder's path in it, so its size varies a little.
        sizes = [int(number.replace(",", "")) for number in SIZE.findall(said)]
        for size in SIZE.findall(shown):
            assert pytest.approx(int(size.replace(",", "")), rel=0.02) in sizes


def test_the_stories_after_a_release_show_real_output(market):
    upstream = write("../kettle", plugin() | {"notes.md": "Steep for three minutes.\n"}).resolve()
    good = commit_all(upstream)
    commit_all(
        write(upstream, {MANIFEST: manifest(version="2.0.0"), "notes.md": "Steep for five minutes.\n"})
    )
    dtm("add", upstream.as_uri())
    dtm("scaffold", "urn")
    for story in blocks("docs/marketplaces.md", "console"):
        if "--continue" in story:
            write("plugins/kettle", {"notes.md": "Steep for four minutes.\n"})
        for command, shown in steps_in(story):
            said = run("sh", "-c", f"{command.replace('GOOD_COMMIT', good)} 2>&1", code=None).out
            assert re.fullmatch(pattern_of(shown), said, re.DOTALL), said


def test_the_sample_dtm_toml_is_valid(market):
    write(".", {"dtm.toml": blocks("docs/configuration.md", "toml")[0]})
    dtm("validate", "--strict")
    assert read_config(Path.cwd()).plugin_budget


def anchors_in(page):
    """As GitHub makes them of its headings."""
    text = re.sub(r"(?s)```.*?```", "", page.read_text())
    return {
        re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text)
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_in(target), f"{name}#{anchor}"


def test_this_repository_is_a_sound_marketplace():
    assert dtm("validate", "--strict", REPOSITORY, "--json").json["findings"] == []
