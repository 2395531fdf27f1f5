"""A plugin as a zip file, whose bytes depend on its files alone."""

import stat
import zipfile
from pathlib import Path

from defer_tools_cli.marketplace.contents import require_within_limit, without_links
from defer_tools_cli.system.blobs import Files

_DATE = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


def write_archive(files: Files, path: Path) -> None:
    files = without_links(files)
    require_within_limit(files)
    with zipfile.ZipFile(path, "x") as archive:
        for name, content in sorted(files.items()):
            # Claude Code unwraps a lone top folder, which must not be the plugin's own skills/.
            member = zipfile.ZipInfo(f"plugin/{name}", _DATE)
            member.create_system, member.compress_type = _UNIX, zipfile.ZIP_DEFLATED
            member.external_attr = (stat.S_IFREG | (0o755 if content.executable else 0o644)) << 16
            with archive.open(member, "w") as stream:
                stream.writelines(content.chunks())
