"""What a harness must say so that h2go can start its program, follow it, and see it hit a limit."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from h2go_core import files
from h2go_core.catalog import describe, scan
from h2go_core.files import folders
from h2go_core.harness import Harness
from h2go_core.relay.launch import Launch
from h2go_core.store import Entry


class Launcher:
    """Most harnesses set only the attributes. The limit itself is `Turn.stop`, from the harness's reader."""

    unattended: ClassVar[tuple[str, ...]] = ()
    """The arguments that make the program take one prompt from standard input, answer it, and end."""
    prompt_option: ClassVar[str] = ""
    """The option that gives the terminal interface a first prompt. Without one, the prompt follows `--`."""
    prompts_old_session: ClassVar[bool] = True
    """False if there is no way to give it a prompt along with a session to open. It then waits for its user."""
    id_option: ClassVar[str] = ""
    """The option that sets a new chat's id, if there is one."""
    holds_files: ClassVar[bool] = False
    """Whether the program keeps a file open whose path has the session's id in it, such as a lock."""
    tells_only_new: ClassVar[bool] = False
    """Whether `session` names only chats that the program began. Their limit counts, however late they are stored."""
    tells_late: ClassVar[bool] = False
    """Whether `session` learns of a change of chat only with the next prompt. A swap then asks `may_have_moved`."""
    forgetful: ClassVar[tuple[str, ...]] = ()
    """The options with which the program stores no session. They are refused."""
    checks_options: ClassVar[bool] = False
    """Whether the program stops at its first unknown option, with a line `error: ...`, before it does anything."""
    chatter: ClassVar[re.Pattern[str] | None] = None
    """Finds the lines of its standard error that are only a log, and say nothing of a failure."""
    reads_errors: ClassVar[bool] = False
    """Whether `session` or `limit` reads `launch.errors`. Standard error then never reaches the terminal."""
    settle: ClassVar[float] = 0.2
    """Seconds for which a limit must stand. Raise it if the program records a failed request that it then retries."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self._seen: list[Entry] = []

    @property
    def own_server(self) -> tuple[str, ...]:
        """The options that keep the program from running its chats in a server that other windows share."""
        return ()

    def can_prompt(self, is_unattended: bool) -> bool:
        """`prompts_old_session`. Override this instead where that depends on having a terminal."""
        return self.prompts_old_session

    def command(self, launch: Launch) -> list[str]:
        """The program and its arguments. Add no permission, and choose no model.

        It is also asked before the first agent starts, so raise `RefusedError` here if the program would not work.
        """
        store = self.harness.store
        program, *session = store.resume_command(launch.entry) if launch.entry else [self.harness.program]
        if self.id_option and not launch.entry and launch.is_watched:
            launch.id = store.new_id()
            session = unless_given([self.id_option, launch.id], launch.options)
        mode = unless_given(store.mode_arguments(launch.mode) if launch.mode else [], launch.options)
        server = unless_given(self.own_server if launch.is_watched else [], launch.options)
        arguments = [*session, *mode, *server, *launch.options]
        if launch.is_unattended:
            return [program, *self.unattended, *arguments]
        prompt = [f"{self.prompt_option}={launch.prompt}"] if self.prompt_option else ["--", launch.prompt]
        return [program, *arguments, *(prompt if launch.prompt else ())]

    def variables(self, launch: Launch) -> dict[str, str]:
        """What to add to the program's environment."""
        return {}

    def attend(self, launch: Launch) -> None:
        """Called five times a second while the program runs, as to give it a prompt that no argument can."""

    def tidy(self, launch: Launch) -> None:
        """Called when the program has ended or failed to start, to remove what was put outside `launch.folder`."""

    def session(self, launch: Launch) -> str | None:
        """The id of the session that this very program is in now, after a `/clear` too. Never another window's.

        None if that cannot be told just now, and h2go keeps to `launch.id`. It is asked about once a second, and once
        more after an unattended program has ended. Where the program records its pid, use `launch.nearest`.

        By default it is the one whose files the program holds, or that an unattended program's output names.
        """
        if launch.id if launch.is_unattended else not self.holds_files:
            return None
        entries = self.candidates(launch)
        if launch.is_unattended:
            with suppress(OSError), launch.output.open("rb") as file:
                head = file.read(files.BUFFER).decode(errors="replace")
                if named := [entry.id for entry in entries if entry.id in head]:
                    return min(named, key=head.index)
        if entries == self._seen:  # Looking at processes is dear, and nothing happens in a chat without a write.
            return None
        self._seen = entries
        for paths in map("\n".join, launch.open_files() if entries and self.holds_files else ()):
            # A subagent's session has no summary.
            if held := next((e for e in entries if e.id in paths and describe(self.harness, e)), None):
                return held.id
        return None

    def limit(self, launch: Launch) -> str:
        """What the program said of a limit that it sits at now but does not store in the session. Otherwise empty.

        It is asked five times a second, so it may look at one small file at most.
        """
        return ""

    def candidates(self, launch: Launch) -> list[Entry]:
        """The session that it was in, and those written since it started, by any window. The newest is first."""
        entries = scan(self.harness, launch.directory)
        found = [entry for entry in entries if entry.written >= int(launch.started) or entry.id == launch.id]
        return sorted(found, key=lambda entry: -entry.written)

    def may_have_moved(self, launch: Launch) -> bool:
        """Where `session` tells nothing: whether another chat of the folder was written after the one it opened."""
        summaries = filter(None, (describe(self.harness, entry) for entry in self.candidates(launch)))
        here = (summary for summary in summaries if folders.is_same(summary.directory, launch.directory))
        return next((summary.id for summary in here), launch.id) != launch.id


def unless_given(own: Sequence[str], options: Sequence[str]) -> list[str]:
    """h2go's own arguments, unless the user gave one of those options: some programs refuse an option twice."""
    given = {argument.partition("=")[0] for argument in options}
    return [] if any(word.startswith("-") and word.partition("=")[0] in given for word in own) else list(own)
