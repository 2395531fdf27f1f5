"""What git can do with texts that are in no repository."""

from defer_tools_cli.system.blobs import Blob, Content, save_files
from defer_tools_cli.system.files import encode
from defer_tools_cli.system.folders import scratch_folder
from defer_tools_cli.vcs import git


def diff_hunks(before: str, after: str) -> list[str]:
    """The lines of a unified diff, from its first @@ on."""
    with scratch_folder("diff") as folder:
        save_files({"before": Blob(encode(before)), "after": Blob(encode(after))}, folder)
        options = ("--no-index", "--no-color", "--no-ext-diff", "--no-textconv", "--text", "--unified=3")
        output = git.run("diff", *options, "before", "after", cwd=folder, accepted_codes=(0, 1))
    return output[output.find("\n@@") + 1 :].removesuffix("\n").split("\n")


def merge_texts(base: Content, ours: Content, theirs: Content) -> bytes | None:
    """Merge both sides' changes to `base`. None if they conflict or a file is binary."""
    with scratch_folder("merge") as folder:
        save_files({"base": base, "ours": ours, "theirs": theirs}, folder)
        try:
            git.run("merge-file", "--quiet", "ours", "base", "theirs", cwd=folder)
        except git.GitError:
            return None
        return (folder / "ours").read_bytes()
