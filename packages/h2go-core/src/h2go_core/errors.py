"""Errors meant for the user. Each message gives the cause, the file, and what to do next."""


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
