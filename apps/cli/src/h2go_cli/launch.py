"""The start and the end of the process, which together are a third of a small conversion."""

import errno
import gc
import os
import sys
from typing import Any, NoReturn

from h2go_cli.libraries import import_click


def main() -> NoReturn:
    _run(args=_arguments())


def standalone() -> NoReturn:
    """`claude2opencode` and its like: the command's own name says which pair."""
    name = os.path.basename(sys.argv[0]).removesuffix(".exe")
    _run(args=[name, *_arguments()], prog_name="h2go")


def _arguments() -> list[str]:
    """Windows' shells leave `~` to the program. Left to itself, click would also put variables' values in a message."""
    if sys.platform != "win32":
        return sys.argv[1:]
    return [os.path.expanduser(word) if word[:2] in ("~", "~/", "~\\") else word for word in sys.argv[1:]]


def _run(**options: Any) -> NoReturn:
    gc.set_threshold(200_000)  # Importing and reading make many objects to scan, and hardly any cycles.
    if sys.argv[1:2] == ["convert"] and "--all" not in sys.argv:
        gc.disable()  # The process ends with its one session, and scanning a long one is 4% of converting it.
    _use_utf8()
    import_click()
    from h2go_cli.main import h2go

    try:
        try:
            h2go.main(**options)
        except SystemExit as end:
            sys.stdout.flush()
            sys.stderr.flush()
            if "multiprocessing" not in sys.modules:  # That one has work to do at exit.
                os._exit(int(end.code or 0))  # Without freeing a large session object by object.
            raise
    except Exception as error:
        from h2go_cli.output import fail
        from h2go_core.errors import H2goError

        if not isinstance(error, H2goError | OSError | MemoryError):
            raise
        error.__traceback__ = None  # It holds the session that took the memory.
        if not _is_closed_pipe(error):  # Its reader has seen enough.
            fail("There is not enough memory for this session." if isinstance(error, MemoryError) else error)
    os._exit(1)  # An orderly exit would try again to write what is left.


def _is_closed_pipe(error: Exception) -> bool:
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (is_invalid and sys.platform == "win32")


def _use_utf8() -> None:
    """Whatever the system's code page is, since agents read h2go through a pipe. A closed stream takes anything."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if stream := getattr(sys, name):
            stream.reconfigure(encoding="utf-8", errors="replace")
        else:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
