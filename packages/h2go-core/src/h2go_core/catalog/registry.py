"""Finding the installed harnesses, each loaded on first use."""

import os
import sys
from functools import cache
from importlib import import_module

from h2go_core.errors import PluginError, blame
from h2go_core.files import entries
from h2go_core.harness import Harness

GROUP = "[h2go.harnesses]"


@cache
def _entry_points() -> dict[str, str]:
    # importlib.metadata would do this, but importing it takes longer than converting a small session.
    found: dict[str, str] = {}
    for folder in reversed(sys.path):
        for package in entries(folder or "."):
            if package.name.endswith("-info") and os.access(listing := f"{package.path}/entry_points.txt", os.R_OK):
                with open(listing, encoding="utf-8", errors="replace") as file:
                    section = file.read().partition(GROUP)[2].partition("\n[")[0]
                for line in section.splitlines():
                    name, equals, target = line.partition("=")
                    if equals and not line.startswith(("#", ";")):
                        found[name.strip()] = target.partition("[")[0].replace(" ", "")
    return found


def names() -> list[str]:
    return sorted(_entry_points())


def load(name: str) -> type[Harness]:
    module, _, attribute = _entry_points()[name].partition(":")
    with blame(name):
        harness = getattr(import_module(module), attribute)
    if not (isinstance(harness, type) and issubclass(harness, Harness) and getattr(harness, "name", "") == name):
        raise PluginError(name, f"{module}:{attribute} is not a Harness of that name")
    return harness
