"""The git repository that a folder belongs to."""

import os
from pathlib import Path

from h2go_core.environment import Environment


def root(directory: Path) -> Path | None:
    """The top of the work tree that holds the folder."""
    return next((folder for folder in (directory, *directory.parents) if os.path.exists(folder / ".git")), None)


def up_to_root(directory: Path) -> list[Path]:
    """The folder and those above it: to the top of its work tree, or all of them if it is in none."""
    folders, top = [directory, *directory.parents], root(directory)
    return folders[: folders.index(top) + 1] if top else folders


def ask(directory: Path, environment: Environment, *arguments: str) -> str:
    """What a git command prints. Empty if it fails, or git is not installed."""
    from h2go_core.processes import programs

    git = environment.which("git")
    done = programs.run([git, *arguments], environment.variables, directory) if git else None
    return done.output.decode(errors="replace") if done and not done.code else ""
