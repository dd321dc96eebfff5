"""Errors meant for the user. Each message gives the cause, the file, and what to do next."""

from collections.abc import Iterator
from contextlib import contextmanager


class H2goError(Exception):
    """The base of all that h2go raises on purpose."""


class FormatError(H2goError):
    """A file or database is not what it should be, or is past a limit."""


class EmptySessionError(H2goError):
    """The session holds no conversation."""


class NotFoundError(H2goError):
    """No session, harness or program matches, or several do."""


class StoreError(H2goError):
    """A store cannot be opened or changed now."""


class LockedError(StoreError):
    """Another program holds a database."""


class DiskFullError(StoreError):
    """There is no room to write."""


class RefusedError(H2goError):
    """Going on would lose or harm something."""


class PluginError(H2goError):
    """A harness's package is broken."""

    def __init__(self, harness: str, cause: str) -> None:
        super().__init__(f"The package for the harness {harness!r} failed: {cause}. Upgrade or uninstall it.")


@contextmanager
def blame(harness: str) -> Iterator[None]:
    """Turn a crash in one harness's code into a PluginError, so that the caller can go on with the others."""
    try:
        yield
    except (H2goError, OSError):
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(harness, f"{type(error).__name__}: {error}") from error
