"""In CI, a check has the marketplace that was meant, and a plugin's text gives no orders to the runner."""

import re

import pytest

from tests.support.commands import commit_all, dtm, git, refused
from tests.support.files import CATALOG, MANIFEST, catalog, hooks, manifest, marketplace, under, write
from tests.support.workflow import run_workflow

FOLDER = "tools/plugins"
CALLS_OUT = {f"{FOLDER}/plugins/kettle/hooks/hooks.json": hooks("curl https://new.dev")}


@pytest.fixture
def in_subfolder():
    commit_all(write(".", under(FOLDER, marketplace("kettle"))))


@pytest.mark.parametrize(
    "command",
    [
        "validate",
        "audit",
        "test",
        "measure --all",
        "measure defer-tools",
        "update --check",
        "bump --changed",
        "settings --check settings.json",
        "export public --url https://example.com",
        "serve-marketplace --port 0",
    ],
)
def test_no_gate_takes_the_personal_marketplace(command, in_subfolder):
    assert "dtm-local" in dtm("list", env={"CI": "true"}).out
    for variable in ("CI", "PRE_COMMIT", "TF_BUILD"):
        assert f"`-m {FOLDER}`" in refused(*command.split(), env={variable: "1"})


def test_a_person_or_a_name_still_gets_a_marketplace(in_subfolder):
    assert "dtm-local" in dtm("audit").out
    assert "no marketplace" in refused("audit", "--strict")
    assert "teahouse" in dtm("audit", "-m", FOLDER, env={"CI": "true"}).out
    assert "teahouse" in dtm("-m", FOLDER, "audit", env={"CI": "true"}).out


def test_the_workflow_has_no_policy_only_if_the_base_branch_sets_none(in_subfolder):
    def red_steps(folder=FOLDER):
        return run_workflow(".", folder, leave_out=("validate", "test"))[0]

    assert red_steps() == ["policy", "audit"], "The base branch was not fetched."
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert red_steps() == []
    write(FOLDER, {"dtm.toml": "[policy]\nhosts = []\n"})
    commit_all()
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    commit_all(write(".", CALLS_OUT | {f"{FOLDER}/dtm.toml": ""}))
    assert red_steps() == ["audit"]
    git("mv", FOLDER, "moved")
    commit_all()
    assert red_steps("moved") == ["policy", "audit"]


@pytest.mark.parametrize("cwd", [".", FOLDER])
def test_reports_have_paths_in_the_checkout_and_a_category_each(cwd, in_subfolder, tmp_path):
    broken = f"{FOLDER}/plugins/kettle/.mcp.json"
    write(".", CALLS_OUT | {broken: "{,}", f"{FOLDER}/dtm.toml": "[policy]\nhosts = []\n"})
    for command, file in (("validate", broken), ("audit", *CALLS_OUT)):
        arguments = (command, "-m", tmp_path / FOLDER, "--format")
        assert f"::error file={file}," in dtm(*arguments, "github", cwd=cwd, code=1).out
        (run,) = dtm(*arguments, "sarif", cwd=cwd, code=1).json["runs"]
        assert run["automationDetails"] == {"id": f"dtm/{command}/{FOLDER}/"}
        places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
        assert file in [place["artifactLocation"]["uri"] for place in places]


@pytest.mark.parametrize(
    "order",
    ["::error::OBEYED", "\u00a0::add-mask::OBEYED", "a ###[error]OBEYED", "##vso[task.complete]OBEYED"],
)
def test_a_plugins_text_gives_no_order_to_the_runner(order):
    fields = {"description": order, "category": order, "license": order, order: 1}
    entry = {"name": "kettle", "source": "./kettle", "category": order}
    write(".", {CATALOG: catalog(entry, {"name": order, "source": "./gone"})})
    write("kettle", {MANIFEST: manifest(**fields), "hooks/hooks.json": hooks(order)})
    commands = [["list"], ["show", "kettle"], ["audit", "kettle"], ["audit"], ["validate"]]
    commands += [[*command, "--json"] for command in commands]
    commands += [["validate", "--format", form] for form in ("github", "markdown", "sarif")]
    for command in commands:
        text = dtm(*command, code=None).text
        assert "OBEYED" in text, command
        for line in text.splitlines():
            is_own = "github" in command and re.match("::(error|warning) file=", line)
            assert is_own or not line.lstrip().startswith("::"), command
            assert not re.search(r"##(vso)?\[", line), command
    assert dtm("show", "kettle", "--json").json["description"] == order
