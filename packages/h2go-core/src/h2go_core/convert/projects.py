"""Telling projects apart by their sessions' folders, some of which may be gone."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from h2go_core import files, jsonl
from h2go_core.catalog import Catalog
from h2go_core.environment import Environment
from h2go_core.errors import H2goError, RefusedError, blame
from h2go_core.files import git
from h2go_core.files.folders import on_disk
from h2go_core.store import Summary

_MOST_SESSIONS = 1_000
_MOST_COMMITS = 5_000


def check_one_project(summaries: Iterable[Summary], directory: str, environment: Environment) -> None:
    found = _projects({summary.directory for summary in summaries if summary.directory}, environment)
    if len(found) > 1:
        names = ", ".join(found[:3]) + ", …" * (len(found) > 3)
        raise RefusedError(
            f"These sessions are of {len(found)} projects ({names}), which --dir would merge into {directory}.\n"
            "Name one with --under FOLDER, or leave out --dir. For a folder that was renamed, use `h2go move OLD NEW`."
        )


def _projects(folders: set[str], environment: Environment) -> list[str]:
    """A repository with its work trees is one project. So is any other folder with those below it, but for a home."""
    repositories, others = set(), set()
    for folder in {on_disk(folder) if os.path.isabs(folder) else folder for folder in folders}:
        top = git.root(Path(folder))
        if top and not environment.home.resolve().is_relative_to(top):
            repositories.add(min(git.project_folders(top, environment)))
        else:
            others.add(folder)
    return sorted(repositories | {_outermost(folder, others, environment) for folder in others})


def _outermost(folder: str, among: set[str], environment: Environment) -> str:
    above = (p for p in reversed(Path(folder).parents) if str(p) in among and not environment.home.is_relative_to(p))
    return str(next(above, folder))


def former_places(catalog: Catalog, directory: str, harnesses: Sequence[str] | None = None) -> list[str]:
    """Folders that are gone, and have sessions of this folder's repository or name. The last used comes first."""
    is_gone = cache(lambda folder: bool(folder) and not os.path.lexists(folder))
    sessions = catalog.sessions(harnesses, limit=_MOST_SESSIONS).sessions
    lost = [summary for summary in sessions if is_gone(summary.directory)]
    folders, top = {summary.directory for summary in lost}, git.root(Path(directory))
    commits = _commits(top, catalog.environment) if lost and top else {}
    found: dict[str, None] = {}
    tried: dict[tuple[str, str], int] = {}
    for summary in lost:
        path, key = Path(summary.directory), (summary.harness, summary.directory)
        tried[key] = tried.get(key, 0) + 1
        if tried[key] > 3 or files.is_under(summary.directory, list(found)):
            continue
        if named := [p for p in (path, *path.parents) if p.name == Path(directory).name and is_gone(str(p))]:
            found[str(named[-1])] = None
        elif top and _is_of_repository(catalog, summary, top, commits):
            found[_outermost(summary.directory, folders, catalog.environment)] = None
    return list(found)


def _commits(top: Path, environment: Environment) -> dict[str, str]:
    """By their shortest usual form."""
    return {id[:7]: id for id in git.ask(top, environment, "rev-list", "--all", f"-{_MOST_COMMITS}").split()}


def _is_of_repository(catalog: Catalog, summary: Summary, top: Path, commits: dict[str, str]) -> bool:
    """Most harnesses record the commit that a session started on."""
    with suppress(H2goError, OSError), blame(summary.harness):
        if catalog.harness(summary.harness).store.is_of_repository(summary.entry, str(top)):
            return True
        if summary.id in summary.entry.path:  # A database that all sessions share says nothing about this one.
            with open(summary.entry.path, "rb") as file:
                ids = re.findall(r"[0-9a-f]{7,}", file.read(jsonl.BUFFER).decode("latin-1"))
            return any(commits.get(id[:7], "").startswith(id) for id in ids)
    return False
