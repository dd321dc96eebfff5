"""Auto memory: a folder of notes for each repository, beside its sessions."""

from collections.abc import Iterator
from pathlib import Path

from h2go_claude import paths
from h2go_claude.config import settings
from h2go_claude.settings import main_work_tree
from h2go_core.config.kinds import memory
from h2go_core.config.model import Layer, Memory
from h2go_core.config.syntax import documents
from h2go_core.environment import Environment


def read(environment: Environment, layer: Layer, rules: Path) -> Iterator[Memory]:
    if layer.scope == "local":
        is_off = settings.value(environment, layer, "autoMemoryEnabled") is False
        yield from memory.read(_folder(environment, layer), "it is switched off" if is_off else "")
    elif layer.scope == "project":
        yield from memory.read_copy(rules)


def _folder(environment: Environment, layer: Layer) -> Path:
    # Claude Code ignores this in a project's shared settings, or a repository could name any of the user's folders.
    *managed, local, _, user = settings.in_force(environment, layer)
    for path in (*managed, local, user):
        if chosen := documents.strings(documents.load(path).get("autoMemoryDirectory")):
            return environment.home / chosen[0].removeprefix("~/")
    name = paths.project(str(main_work_tree(layer.directory)), environment)
    return paths.projects(environment) / name / "memory"
