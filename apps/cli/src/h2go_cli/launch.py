"""The start and the end of the process, which together are a third of a small conversion."""

import gc
import os
import sys
from typing import Any, NoReturn


def main() -> NoReturn:
    _run()


def standalone() -> NoReturn:
    """`claude2opencode` and its like: the command's own name says which pair."""
    name = os.path.basename(sys.argv[0]).removesuffix(".exe")
    _run(args=[name, *sys.argv[1:]], prog_name="h2go")


def _run(**options: Any) -> NoReturn:
    gc.set_threshold(200_000)  # Importing and reading make many objects to scan, and hardly any cycles.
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

        if not isinstance(error, H2goError | OSError):
            raise
        fail(error)
    sys.exit(1)
