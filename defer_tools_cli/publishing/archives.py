"""A plugin as a zip file, whose bytes depend on its files alone."""

import posixpath
import stat
import zipfile
from pathlib import Path

from defer_tools_cli.marketplace.contents import require_within_limit
from defer_tools_cli.system.blobs import Files
from defer_tools_cli.system.paths import contains_path, join

_DATE = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


def write_archive(files: Files, path: Path) -> None:
    with zipfile.ZipFile(path, "x") as archive:
        for name, content in sorted(_without_links(files).items()):
            # Claude Code unwraps a lone top folder, which must not be the plugin's own skills/.
            member = zipfile.ZipInfo(f"plugin/{name}", _DATE)
            member.create_system, member.compress_type = _UNIX, zipfile.ZIP_DEFLATED
            member.external_attr = (stat.S_IFREG | (0o755 if content.executable else 0o644)) << 16
            with archive.open(member, "w") as stream:
                stream.writelines(content.chunks())


def _without_links(files: Files) -> Files:
    """`files` with each symlink replaced by a copy of the file or folder that it leads to."""
    plain = {name: content for name, content in files.items() if not content.is_link}
    targets = {
        name: posixpath.normpath(join(posixpath.dirname(name), link.text(name)))
        for name, link in files.items()
        if link.is_link
    }
    # A linked folder may hold further links.
    for _ in range(min(len(targets), 3)):
        for link, target in targets.items():
            plain |= {
                link + name[len(target) :]: content
                for name, content in plain.items()
                if contains_path(target, name)
            }
    require_within_limit(plain)
    return plain
