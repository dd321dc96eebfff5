"""Importing click and msgspec without the modules that they import and seldom use, which are a fifth of start-up."""

import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Stands in for a module, and imports it when asked for anything but the given `answers`."""

    def __init__(self, name: str, **answers: object) -> None:
        super().__init__(name)
        vars(self).update(answers)

    def __getattr__(self, attribute: str) -> Any:
        if attribute == "__path__":  # `from module import name` asks whether it is a package.
            raise AttributeError(attribute)
        self.withdraw()
        return getattr(import_module(self.__name__), attribute)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def _import(name: str, *deferred: _Deferred) -> None:
    """Only what is imported now gets the stand-ins. Later imports get the real modules."""
    for module in deferred:
        sys.modules.setdefault(module.__name__, module)
    try:
        import_module(name)
    finally:
        for module in deferred:
            module.withdraw()


def _cleandoc(text: str) -> str:
    """The help of an option is one line, which has no indentation to take off."""
    if text.isprintable():
        return text.lstrip()
    from inspect import cleandoc

    return cleandoc(text)


def import_click() -> None:
    _import(
        "click",
        _Deferred("inspect", cleandoc=_cleandoc),
        _Deferred("platform", system=lambda: os.uname().sysname),  # `uuid` asks, and only on a POSIX system.
        # h2go has no translations, and click would search the disk for them at each phrase.
        _Deferred("gettext", gettext=str, ngettext=lambda one, many, count: one if count == 1 else many),
    )


def import_for_commands() -> None:
    _import("pathlib", _Deferred("ipaddress"))
    if "typing_extensions" not in sys.modules:  # msgspec loads it if it is installed, and Python 3.11 does not need it.
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            _import("msgspec", _Deferred("textwrap"), _Deferred("msgspec.inspect"))
        finally:
            del sys.modules["typing_extensions"]
