"""The git repository that a folder belongs to."""

import os
from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.files import entries


def root(directory: Path) -> Path | None:
    """The top of the work tree that holds the folder."""
    return next((folder for folder in (directory, *directory.parents) if os.path.exists(folder / ".git")), None)


def up_to_root(directory: Path) -> list[Path]:
    """The folder and those above it: to the top of its work tree, or all of them if it is in none."""
    folders, top = [directory, *directory.parents], root(directory)
    return folders[: folders.index(top) + 1] if top else folders


def project_folders(directory: Path, environment: Environment) -> list[str]:
    """The top of the folder's work tree, then the repository's other work trees. Outside any, just the folder.

    A repository that holds the user's home, as one for dotfiles does, is no project.
    """
    top = root(directory)
    if top is None or environment.home.resolve().is_relative_to(top):
        return [str(directory)]
    common = common_folder(top)
    main = [common.parent] if common.name == ".git" else []
    linked = (Path(entry.path, _text(Path(entry.path, "gitdir"))) for entry in entries(common / "worktrees"))
    others = [*main, *(marker.resolve().parent for marker in linked if marker.name == ".git")]
    return list(dict.fromkeys([str(top), *(str(other) for other in others if not other.is_relative_to(top))]))


def own_folder(top: Path) -> Path:
    """A work tree's git folder. In a linked work tree or a submodule, `.git` is a file that says where it is."""
    return top / (_text(top / ".git").removeprefix("gitdir:").strip() or ".git")


def common_folder(top: Path) -> Path:
    """The git folder that all work trees of the repository share."""
    own = own_folder(top)
    return (own / _text(own / "commondir")).resolve()


def ask(directory: Path, environment: Environment, *arguments: str) -> str:
    """What a git command prints. Empty if it fails, or git is not installed."""
    from h2go_core.processes import programs

    git = environment.which("git")
    done = programs.run([git, *arguments], environment.variables, directory) if git else None
    return done.output.decode(errors="replace") if done and not done.code else ""


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace").strip()
    except (OSError, ValueError):
        return ""
