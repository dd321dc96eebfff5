"""Config in a project's other folders. It is counted, and copied only by a run for that folder."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from h2go_core.config import projects
from h2go_core.config.plan.steps import Step
from h2go_core.config.repository import Repository
from h2go_core.harness import Harness

_ADVICE = "and only a run with --dir {} --exact copies that folder's config"


def folders(source: Harness, directory: Path) -> Iterator[Path]:
    """Those above the project's, up to the git root, and those below it, that may hold config of the source's."""
    names = {name.partition("/")[0] for name in (*source.config_files, *source.instruction_files)}
    below = (folder for folder in Repository(directory, source.environment).folders() if directory in folder.parents)
    # Hidden folders hold the config itself, or other work trees.
    plain = (f for f in below if not any(p[0] == "." or p == "node_modules" for p in f.relative_to(directory).parts))
    for folder in (*projects.folders(directory, source.environment)[1:], *sorted(plain)):
        if any(os.path.lexists(os.path.join(folder, name)) for name in names):
            yield folder


def left_behind(step: Step, folder: Path, directory: Path) -> Step:
    """A step of the plan for `folder`, as the plan for `directory` reports it."""
    name = Path(os.path.relpath(folder, directory)).as_posix()
    step = replace(step, item=replace(step.item, name=f"{name}/{step.item.name}"), widened=None, is_private=False)
    if step.edits or step.status not in ("present", "shared"):
        shown = name if directory == Path.cwd() else str(folder)
        step.skip(f"it belongs to {name}, {_ADVICE.format(shlex.quote(shown))}")
        step.shared_reason = f"it belongs to another folder of the project, {_ADVICE.format('FOLDER')}"
    elif step.status == "shared":
        step.notes = [*step.notes, f"the target loads it when it starts in {name}"]
    return step
