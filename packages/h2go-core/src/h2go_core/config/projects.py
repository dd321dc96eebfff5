"""Which folders make up a project."""

from pathlib import Path

from h2go_core.environment import Environment
from h2go_core.files import git


def folders(directory: Path, environment: Environment) -> list[Path]:
    """From a folder up to its git root. The home is no project, even as a repository: its files are the user's."""
    root, home = git.root(directory) or directory, environment.home.resolve()
    if home.is_relative_to(root):
        return [] if directory == home else [directory]
    return [folder for folder in (directory, *directory.parents) if folder.is_relative_to(root)]


def root(directory: Path, environment: Environment) -> Path:
    """The folder that holds all of a project."""
    return [directory, *folders(directory, environment)][-1]
