import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

from defer_tools_cli.claude_code.stub_api import stub_api
from defer_tools_cli.system.host import can_make_links
from scripts.scratch import PINNED_CLAUDE, environment_in
from tests.support.capabilities import require
from tests.support.claude import Conversation
from tests.support.commands import dtm

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("DTM_EXAMPLES", 150)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# For the tests that install packages.
OUTER_ENVIRONMENT = dict(os.environ)
CLAUDE = Path(os.environ.get("DTM_TEST_CLAUDE", PINNED_CLAUDE))


SLOW_MARKS = ("claude", "browser", "install", "large", "process")


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help=f"Leave out the tests marked {', '.join(SLOW_MARKS)}."
    )


def pytest_configure(config):
    if config.getoption("quick"):
        config.option.markexpr = f"not ({' or '.join(SLOW_MARKS)})"


def pytest_itemcollected(item):
    if "converse" in item.fixturenames:
        item.add_marker("claude")
    if is_hypothesis_test(item.function):
        item.add_marker("large")


@pytest.fixture(scope="session")
def idle_api():
    with stub_api() as stub:
        yield stub


@pytest.fixture(autouse=True)
def home(request, tmp_path_factory, tmp_path, monkeypatch, idle_api):
    """Give every test an empty home and a fresh environment, and start it in tmp_path."""
    scratch = tmp_path_factory.mktemp("machine")
    environment = environment_in(scratch, idle_api.url, CLAUDE)
    # So a test that needs Claude Code, and lacks the mark, fails.
    if not request.node.get_closest_marker("claude"):
        next((scratch / "bin").iterdir()).unlink()
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST", "COVERAGE_PROCESS_CONFIG"}:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    if not can_make_links():
        monkeypatch.setattr(os, "symlink", lambda *arguments, **options: require("links"))
    return scratch / "home"


@pytest.fixture(scope="session")
def first_market(tmp_path_factory):
    """Where the first test that needs a marketplace makes it. Copying is much quicker than `dtm init`."""
    return tmp_path_factory.mktemp("first") / "team"


@pytest.fixture
def market(tmp_path, monkeypatch, first_market):
    """A new marketplace called team, with defer-tools, as the current folder."""
    if not first_market.exists():
        dtm("init", first_market)
    shutil.copytree(first_market, tmp_path / "team")
    monkeypatch.chdir(tmp_path / "team")
    return tmp_path / "team"


@pytest.fixture
def converse(tmp_path_factory):
    return Conversation(tmp_path_factory.mktemp("project")).run
