"""What each harness has, by name. No value of an item is in it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from msgspec import Struct

from h2go_core.config import plan
from h2go_core.config.model import KINDS, Kind, Layer, Scope
from h2go_core.errors import H2goError, NotFoundError, PluginError
from h2go_core.harness import Harness


class Row(Struct):
    harness: str
    kind: Kind
    name: str
    scope: Scope
    path: str
    enabled: bool
    plugin: str = ""


def inventory(
    harnesses: Iterable[Harness], directory: Path, scope: Scope | None = None, kinds: Sequence[Kind] = KINDS
) -> tuple[list[Row], list[str]]:
    """The rows, and the files that cannot be parsed. Those hide no other file's items."""
    configs, rows, problems = {}, [], []
    for harness in harnesses:
        try:
            with suppress(NotFoundError):
                configs[harness.name] = plan.config_of(harness)
        except PluginError as error:
            problems.append(str(error))
    project: Path | None = directory
    with suppress(H2goError):  # The same file fails again below.
        project = plan.project_folder(configs.values(), directory) if configs else None
    for name, config in configs.items():
        scopes = [each for each in config.scopes if scope in (None, each) and (project or each == "user")]
        for each, kind in product(scopes, kinds):
            try:
                for item in plan.items(config, Layer(each, project or directory), [kind]):
                    enabled = item.is_loaded and getattr(item, "enabled", True)
                    rows.append(Row(name, kind, item.name, each, str(item.path), enabled, item.plugin))
                    problems += [item.problem] if item.is_broken else []
            except H2goError as error:
                problems.append(str(error))
    rows.sort(key=lambda row: (KINDS.index(row.kind), row.name.casefold()))
    return rows, list(dict.fromkeys(problems))
