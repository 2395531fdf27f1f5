"""`dtm test` beside a bare Claude Code, and where its verdicts differ from `validate`'s. No plugin's code runs."""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from scripts.benchmarks.timing import Timing, report, side_by_side


def main(work: Path, *marketplaces: Path) -> None:
    (bare,) = side_by_side(["claude", "-p", "hi"])
    for root in marketplaces:
        start = time.perf_counter()
        tested = _report_of("test", "-m", str(root))["plugins"]
        report(
            f"{root.name}, {len(tested)} plugins", Timing(time.perf_counter() - start, 0), "claude -p", bare
        )
        print(
            f"  {dict(Counter(component['status'] for plugin in tested for component in plugin['components']))}"
        )
        errors: dict[str, set[str]] = {}
        for finding in _report_of("validate", str(root))["findings"]:
            if finding["severity"] == "error" or finding["rule"] == "skill-shadowed":
                errors.setdefault(finding["plugin"], set()).add(f"{finding['rule']} in {finding['file']}")
        for plugin in tested:
            failures = [component for component in plugin["components"] if component["status"] == "failed"]
            if failures and plugin["name"] not in errors:
                print(f"  only test: {failures[0]['file']}: {failures[0]['message'][:200]!r}")
            elif not failures and plugin["name"] in errors:
                print(f"  only validate: {min(errors[plugin['name']])}")
        print(
            f"  both: {sum(not plugin['ok'] and plugin['name'] in errors for plugin in tested)}", flush=True
        )


def _report_of(*arguments: str) -> Any:
    done = subprocess.run(["dtm", *arguments, "--json"], capture_output=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr.decode())
