"""Pi takes no lock and keeps no file open, so all that tells of an open session is a Pi in its folder."""

from functools import cache

from h2go_core.processes import folders
from h2go_core.store import Activity, Entry
from h2go_pi import paths
from h2go_pi.store import summary


def check_closed(entry: Entry) -> None:
    folders.check_closed(summary.header(entry).cwd or "", "Pi", "pi", paths.PACKAGE)


def activity(entries: list[Entry]) -> dict[str, Activity]:
    """Only the sessions that Pi has added to since it started; otherwise all of a folder's would seem open."""
    running = cache(lambda directory: folders.running_in(directory, "pi", paths.PACKAGE))
    found: dict[str, Activity] = {}
    for entry in entries:
        if any(process.started <= entry.written for process in running(summary.header(entry).cwd or "")):
            last = summary.last_message(entry)
            if last and last.message and not last.h2go:
                is_over = last.message.role == "assistant" and last.message.stop_reason != "toolUse"
                is_over = is_over and not summary.is_hidden(entry, last)  # It hides a failure that it will retry.
                found[entry.id] = "open" if is_over else "working"
    return found
