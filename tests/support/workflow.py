"""Running the manual's workflow for pull requests, as a GitHub runner would."""

import re
import tempfile
from pathlib import Path

import yaml

from tests.support.commands import run
from tests.support.files import REPOSITORY


def run_workflow(checkout, folder, leave_out=()):
    """The steps that fail, each as dtm's command or as "policy", and the job's summary."""
    manual = (REPOSITORY / "docs/pull-requests.md").read_text("utf-8")
    (workflow,) = re.findall(r"```yaml\n(on: pull_request.*?)```", manual, re.DOTALL)
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    (folder_variable,) = job["env"]
    red = []
    with tempfile.TemporaryDirectory() as scratch:
        summary = Path(scratch, "summary.md")
        summary.touch()
        variables = {
            folder_variable: folder,
            "CI": "true",
            "GITHUB_BASE_REF": "main",
            "RUNNER_TEMP": scratch,
            "GITHUB_STEP_SUMMARY": str(summary),
        }
        for step in job["steps"]:
            script = step.get("run", "")
            if not script.startswith(("git ", "dtm ")):
                continue
            name = script.split()[1] if script.startswith("dtm ") else "policy"
            if name in leave_out or (red and "if" not in step):
                continue
            if run("bash", "-e", "-c", script, env=variables, cwd=checkout, code=None).code:
                red.append(name)
        return red, summary.read_text("utf-8")
