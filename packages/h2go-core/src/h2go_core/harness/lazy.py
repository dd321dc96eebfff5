"""Class attributes that are imported on first use. Every `h2go list` loads each harness, so that must cost little."""

from functools import partial
from importlib import import_module
from typing import Any


def imported(target: str, *arguments: str) -> Any:
    """The function or value `module:name`.

    A function gets the owner's attributes of these names as its first arguments, where "self" names the owner.
    """
    return _Lazy(target, arguments, is_called=False)


def constructed(target: str, *arguments: str) -> Any:
    """One instance of the class `module:name`, made from such arguments."""
    return _Lazy(target, arguments, is_called=True)


class _Lazy:
    def __init__(self, target: str, arguments: tuple[str, ...], is_called: bool) -> None:
        self._target, self._arguments, self._is_called = target, arguments, is_called

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        module, _, name = self._target.partition(":")
        value = getattr(import_module(module), name)
        if self._arguments:
            value = partial(value, *(instance if a == "self" else getattr(instance, a) for a in self._arguments))
        return vars(instance).setdefault(self._name, value() if self._is_called else value)
