"""What the user typed as a source."""

import os
import re
from urllib.parse import unquote

from defer_tools_cli.claude_code.names import TOOLS
from defer_tools_cli.components.file_kinds import SKILL_FILE
from defer_tools_cli.deferral.mod import MOD_NAME
from defer_tools_cli.formats.addresses import OWNER_REPO, git_url, is_git_url
from defer_tools_cli.marketplace import locate
from defer_tools_cli.marketplace.origin import Source
from defer_tools_cli.reporting import DtmError
from defer_tools_cli.system.paths import normalized
from defer_tools_cli.vcs.remotes import commit_of, remote_refs

_GITHUB_PAGE = re.compile(
    r"(https://(?:[^/]*@)?)(?:www\.)?(github\.com/[^/]+/[^/?#]+?)(?:\.git)?(?:/(?:tree|blob)/([^?#]+?))?/?(?:[?#].*)?"
)
_FILE_IN_FOLDER = re.compile(rf"(?:^|/)(?:\.claude-plugin(?:/\w+\.json)?|{SKILL_FILE}|README\.md)$")
_WEB_ZIP = re.compile(r"https?://[^?#]*\.zip(?:[?#].*)?", re.IGNORECASE)


def parse_source(text: str, ref: str = "", path: str = "", is_zip: bool = False) -> Source:
    """The Source that the arguments of `dtm add` name. Its location may still hold credentials."""
    inside = normalized(path)
    if inside is None:
        raise DtmError(f"--path {path} leaves the source.", "Give a folder within it.")
    if ref.startswith("-") or re.search(r"[\s:*^~]", ref):
        raise DtmError(f"{ref!r} is not a branch, tag or commit.")
    source = _located(text, Source("git", ref=ref, path=inside), is_zip)
    if ref and source.kind != "git":
        raise DtmError("--ref applies only to a git repository.")
    if is_zip and source.kind != "zip":
        raise DtmError("--sha256 applies only to a zip file.")
    return source


def _located(text: str, source: Source, is_zip: bool) -> Source:
    """`source` with the kind and location that `text` names: the mod, a local path, a zip or a repository."""
    local = locate.real(text)
    if text == MOD_NAME:
        return source._replace(kind="bundled")
    if text and local.is_file() and not _FILE_IN_FOLDER.search(local.as_posix()):
        return source._replace(kind="zip", location=str(local))
    if text and local.exists():
        folder = locate.real(_FILE_IN_FOLDER.sub("", local.as_posix()))
        if source.ref or ((folder / "HEAD").is_file() and (folder / "objects").is_dir()):
            return source._replace(location=folder.as_uri())
        return source._replace(kind="folder", location=str(folder))
    if _WEB_ZIP.fullmatch(text) or (is_zip and text.startswith(("https://", "http://"))):
        return source._replace(kind="zip", location=text)
    if page := _GITHUB_PAGE.fullmatch(text):
        source = source._replace(location=f"{page[1]}{page[2]}.git")
        return _at_page(source, unquote(page[3])) if page[3] else source
    # plugins/foo is more likely a mistyped folder than someone's repository.
    is_repository = OWNER_REPO.fullmatch(text) and not os.path.isdir(text.partition("/")[0])
    if is_git_url(text) or (is_repository and not text.endswith(".zip")):
        return source._replace(location=git_url(text))
    raise DtmError(
        f"There is no folder or file {text!r}, and it is not an address that dtm can fetch.",
        f"To defer the tool, run `dtm add-tool {text}`."
        if text in TOOLS
        else "Give a folder, a zip file, an https zip, a git URL or owner/repo.",
    )


def _at_page(source: Source, ref_and_path: str) -> Source:
    """`source` with the ref and path from the part of a GitHub URL after /tree/ or /blob/."""
    # A branch's name may have slashes, so only the repository can tell where it ends.
    refs = remote_refs(source.location)
    parts = ref_and_path.split("/")
    length = next(
        (count for count in range(len(parts), 0, -1) if commit_of("/".join(parts[:count]), refs)), 1
    )
    path = normalized(_FILE_IN_FOLDER.sub("", "/".join(parts[length:])))
    if path is None:
        raise DtmError(f"{ref_and_path} leaves the repository.")
    return source._replace(ref=source.ref or "/".join(parts[:length]), path=source.path or path)
