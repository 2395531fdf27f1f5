"""What git can do with texts that are in no repository."""

import os

from defer_tools_cli.system.blobs import Blob, save_files
from defer_tools_cli.system.files import decode, encode
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.vcs import git

# The temporary folder may lie in a repository, whose settings would then count.
_NO_REPOSITORY = f"--git-dir={os.devnull}"


def diff_hunks(before: str, after: str) -> list[str]:
    """The lines of a unified diff, from its first @@ on."""
    with scratch_folder("diff") as folder:
        save_files({"before": Blob(encode(before)), "after": Blob(encode(after))}, folder)
        options = ("--no-index", "--no-color", "--no-ext-diff", "--no-textconv", "--text", "--unified=3")
        command = (_NO_REPOSITORY, "diff", *options, "before", "after")
        output = git.run(*command, cwd=folder, accepted_codes=(0, 1), isolated=True)
    return output[output.find("\n@@") + 1 :].removesuffix("\n").split("\n")


def merge_texts(base: str, ours: str, theirs: str) -> tuple[str, bool]:
    """Merge both sides' changes to `base`. Returns the text, and whether it has conflict markers."""
    with scratch_folder("merge") as folder:
        sides = {"local": ours, "base": base, "upstream": theirs}
        save_files({name: Blob(encode(text)) for name, text in sides.items()}, folder)
        try:
            git.run(_NO_REPOSITORY, "merge-file", "--quiet", *sides, cwd=folder, isolated=True)
        except git.GitError:
            # git exits with the number of conflicts. If it wrote none, it failed.
            if (marked := decode((folder / "local").read_bytes())) == ours:
                raise
            return marked, True
        return decode((folder / "local").read_bytes()), False
