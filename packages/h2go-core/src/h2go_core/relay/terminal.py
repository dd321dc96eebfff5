"""The terminal between two programs."""

import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

PAUSE = 1.5
"""Seconds without a key after which the user has stopped typing."""
# Entering the alternate screen first makes leaving it put the cursor right, whichever screen the program was on. Then
# reset the scrolling region, colours, mouse and focus reports, bracketed paste and the keyboard protocols; show the
# cursor; and erase what is left below it.
_RESET = (
    b"\x1b[?2026l\x1b[<9u\x1b[?1049h\x1b[?1049l\x1b7\x1b[r\x1b8\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l"
    b"\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[<9u\x1b[>4m\x1b[?1l\x1b>\x1b[?25h\r\n\x1b[J"
)


def reset() -> None:
    """Undo what a program that did not end by itself has left switched on."""
    with suppress(OSError):  # After a hang-up there is no terminal.
        os.write(1, _RESET)


@contextmanager
def kept(is_flushed: Callable[[], bool]) -> Iterator[None]:
    """Put its settings back afterwards, and then drop the unread keys if `is_flushed`."""
    assert sys.platform != "win32"
    import termios

    settings = termios.tcgetattr(0)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSAFLUSH if is_flushed() else termios.TCSADRAIN, settings)


def discard_keys(until: float, on_typing: Callable[[], None]) -> None:
    """Swallow what is typed until this monotonic time, and from the first key on until the user pauses."""
    assert sys.platform != "win32"
    import termios
    import tty

    with suppress(termios.error, OSError), kept(lambda: True):
        tty.setcbreak(0, termios.TCSANOW)
        is_told = False
        while select.select([0], [], [], max(0, until - time.monotonic()))[0] and os.read(0, 1 << 16):
            if not is_told:
                on_typing()
            is_told, until = True, time.monotonic() + PAUSE
