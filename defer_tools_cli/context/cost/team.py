"""Reports that a team's members share: counts for one marketplace's plugins, and nothing else."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from defer_tools_cli.context.cost.report import Account, Report, works_unasked
from defer_tools_cli.context.cost.window import Owner
from defer_tools_cli.formats import jsontext
from defer_tools_cli.marketplace.catalog import Marketplace
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.files import UnreadableError, read_text

_KIND, _FORMAT = "dtm cost", 1
_NEXT_STEP = "Give only files that `dtm cost --share` wrote."
_COUNTS = ("tokens", "uses", "hook_seconds")


def shared_report(report: Report, marketplace: Marketplace) -> dict[str, Any]:
    """Each plugin of `marketplace` with its counts. The random `id` tells a copy from a colleague's equal counts."""
    sources, plugins = report.ledger.sources, []
    for name, listed in marketplace.by_name.items():
        installed_as = {plugin_id for plugin_id in sources.ids if plugin_id.rpartition("@")[0] == name}
        is_namesake = bool(installed_as) and f"{name}@{marketplace.name}" not in installed_as
        account = None if is_namesake else report.plugins.get(name)
        account = account or Account(Owner("plugin", name), uses=0, hook_seconds=0)
        plugin = listed if is_namesake else sources.plugins.get(name, listed)
        has_hooks = any(purpose.endswith(" hooks") for purpose in account.parts)
        is_present = bool(installed_as and not is_namesake) or account.total.tokens > 0
        works = is_present and (has_hooks or works_unasked(plugin))
        plugins.append(report.counts(account) | {"installed": is_present, "works_unasked": works})
    return {
        "kind": _KIND,
        "format": _FORMAT,
        "id": uuid4().hex,
        "marketplace": marketplace.name,
        "days": report.ledger.days,
        "plugins": plugins,
    }


def merge_reports(paths: Sequence[Path]) -> dict[str, Any]:
    """The sum of the shared reports at `paths`, each counted once."""
    by_path = {path: read_shared(path) for path in paths}
    marketplace = by_path[paths[0]]["marketplace"]
    for path, report in by_path.items():
        if report["marketplace"] != marketplace:
            cause = f"{path} is about {report['marketplace']}, and {paths[0]} about {marketplace}."
            raise DtmError(cause, "Merge one marketplace's reports at a time.")
    reports = {report["id"]: report for report in by_path.values()}.values()
    rows_by_name = defaultdict(list)
    for report in reports:
        for row in report["plugins"]:
            rows_by_name[row["name"]].append(row)
    plugins = [
        {
            "name": name,
            "users": sum(row["uses"] > 0 or row["works_unasked"] for row in rows),
            "installs": sum(row["installed"] for row in rows),
            **{key: round(sum(row[key] for row in rows), 3) for key in _COUNTS},
            "usd": _sum_if_known([row["usd"] for row in rows]),
        }
        for name, rows in sorted(rows_by_name.items())
    ]
    return {
        "marketplace": marketplace,
        "reports": len(reports),
        "days": sorted({report["days"] for report in reports}),
        "usd": _sum_if_known([plugin["usd"] for plugin in plugins]),
        "plugins": sorted(plugins, key=lambda plugin: -plugin["tokens"]),
        "unused": [plugin["name"] for plugin in plugins if not plugin["users"]],
    }


def read_shared(path: Path) -> dict[str, Any]:
    """The report at `path`. Raises DtmError if it is anything else."""
    try:
        report = jsontext.parse(read_text(path), str(path))
    except UnreadableError as error:
        raise DtmError(error.cause, _NEXT_STEP) from error
    match report:
        case {"kind": kind, "format": int(number)} if kind == _KIND and number > _FORMAT:
            raise DtmError(f"{path} was written by a newer dtm.", "Upgrade dtm.")
        case {
            "kind": kind,
            "format": 1,
            "id": str(),
            "marketplace": str(),
            "days": int(),
            "plugins": [*rows],
        }:
            if kind == _KIND and all(map(_is_row, rows)):
                return dict(report)
    raise DtmError(f"{path} is not a report of `dtm cost --share`.", _NEXT_STEP)


def _is_row(row: Any) -> bool:
    match row:
        case {"name": str(), "installed": bool(), "works_unasked": bool(), "usd": usd}:
            numbers = [0 if usd is None else usd, *map(row.get, _COUNTS)]
            return all(type(number) in (int, float) and 0 <= number < sys.maxsize for number in numbers)
    return False


def _sum_if_known(amounts: list[float | None]) -> float | None:
    return None if None in amounts else round(sum(filter(None, amounts)), 6)
