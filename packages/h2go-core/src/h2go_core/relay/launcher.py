"""What a harness must say so that h2go can start its program, follow it, and see it hit a limit."""

from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

from h2go_core import files
from h2go_core.catalog import describe, scan
from h2go_core.files import folders
from h2go_core.harness import Harness
from h2go_core.processes.folders import running_in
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
    package: ClassVar[str] = ""
    """The npm package, where the program runs as `node .../package/cli.js`. It tells other windows for `session`."""
    ignoring: ClassVar[str] = ""
    """An argument that marks a process of the program as no window, such as its shared server."""
    reads_errors: ClassVar[bool] = False
    """Whether `session` or `limit` reads `launch.errors`. Standard error then never reaches the terminal."""
    settle: ClassVar[float] = 0.2
    """Seconds for which a limit must stand. Raise it if the program records a failed request that it then retries."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self._foreign: set[Entry] = set()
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

    def session(self, launch: Launch) -> str | None:
        """The id of the session that this very program is in now, after a `/clear` too. Never another window's.

        None if that cannot be told just now, and h2go keeps to `launch.id`. It is asked about once a second, and once
        more after an unattended program has ended. Where the program records its pid, use `launch.nearest`.

        By default it is the one whose files the program holds, or that an unattended program's output names. Failing
        that, and without `holds_files`, it is the one last written in the folder while no other window ran there.
        """
        if launch.is_unattended and launch.id:
            return None
        entries = [entry for entry in scan(self.harness, launch.directory) if self._may_be_open(entry, launch)]
        entries.sort(key=lambda entry: -entry.written)
        if launch.is_unattended:
            with suppress(OSError), launch.output.open("rb") as file:
                head = file.read(files.BUFFER).decode(errors="replace")
                if named := [entry.id for entry in entries if entry.id in head]:
                    return min(named, key=head.index)
        if entries == self._seen:  # Looking at processes is dear, and nothing happens in a chat without a write.
            return None
        self._seen = entries
        if not self.holds_files:
            return self._last_written(entries, launch)
        for paths in map("\n".join, launch.open_files() if entries else ()):
            # A subagent's session has no summary.
            if held := next((e for e in entries if e.id in paths and describe(self.harness, e)), None):
                return held.id
        return None

    def limit(self, launch: Launch) -> str:
        """What the program said of a limit that it sits at now but does not store in the session. Otherwise empty.

        It is asked five times a second, so it may look at one small file at most.
        """
        return ""

    def _may_be_open(self, entry: Entry, launch: Launch) -> bool:
        return entry.written >= int(launch.started) or entry.id == launch.id

    def _last_written(self, entries: list[Entry], launch: Launch) -> str | None:
        for entry in (entry for entry in entries if entry not in self._foreign):
            if entry.id == launch.id:
                return None
            summary = describe(self.harness, entry)
            if not summary or summary.directory not in folders.Area(launch.directory):
                continue
            running = running_in(summary.directory, self.harness.program, self.package, self.ignoring)
            is_alone = all(launch.nearest([process.pid]) for process in running)
            is_here = folders.is_same(summary.directory, launch.directory)
            if is_alone and is_here and summary.is_scripted <= launch.is_unattended:
                return entry.id
            self._foreign.add(entry)  # It stays foreign after that window has closed, until it is written again.
        return None


def unless_given(own: Sequence[str], options: Sequence[str]) -> list[str]:
    """h2go's own arguments, unless the user gave one of those options: some programs refuse an option twice."""
    given = {argument.partition("=")[0] for argument in options}
    return [] if any(word.startswith("-") and word.partition("=")[0] in given for word in own) else list(own)
