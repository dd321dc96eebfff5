"""An item that cannot be read or copied is still listed, with its problem. It hides no other item."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from h2go_core.config.model import Item, Unsupported
from h2go_core.config.syntax import documents
from h2go_core.errors import FormatError

T = TypeVar("T", bound=Item)


@contextmanager
def recorded_on(item: Item) -> Iterator[None]:
    """What goes wrong becomes the item's problem."""
    try:
        yield
    except (Unsupported, FormatError) as error:
        item.problem, item.is_broken = str(error), isinstance(error, FormatError)


def or_broken(kind: type[T], path: Path, read: Callable[[Path], Iterable[T]], name: str = "") -> list[T]:
    """The items of a file, or one that stands for them and says why it cannot be read."""
    try:
        if not name and os.path.lexists(path):
            documents.require(path)
        return list(read(path))
    except FormatError as error:
        return [kind(name=name or path.name, path=path, problem=str(error), is_broken=True)]
