"""The report of one conversion."""

from msgspec import Struct

from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.plan import Action
from h2go_core.harness import Harness
from h2go_core.model import Media, Mode, Reasoning, Reply, Session, ToolCall
from h2go_core.notices import Notice, Notices
from h2go_core.store import Entry

NO_FOLDER = "Its folder, {}, does not exist. Create it before you resume"


class Moved(Struct):
    """What a new copy holds."""

    turns: int = 0
    native_turns: int = 0
    """Of those, how many are the target's own records, as it wrote them."""
    tool_calls: int = 0
    reasoning: int = 0
    images: int = 0
    subagents: int = 0

    @classmethod
    def of(cls, session: Session, native_turns: int = 0) -> "Moved":
        moved = cls(len(session.turns), native_turns)
        for turn in session.turns:
            moved.images += [type(part) for part in turn.prompt].count(Media)
            for part in [part for step in turn.steps if type(step) is Reply for part in step.parts]:
                if type(part) is ToolCall:
                    moved.tool_calls += 1
                    moved.images += len(part.result.media) if part.result else 0
                    moved.subagents += part.child is not None
                elif type(part) is Reasoning:
                    moved.reasoning += 1
        return moved


class Conversion(Struct):
    """The copy. After a dry run that would have made one, `id`, `path` and `resume` are empty."""

    harness: str
    id: str
    directory: str
    action: Action
    resume: list[str]
    notices: list[Notice]
    title: str
    source: str
    path: str
    moved: Moved
    mode: Mode = ""
    """The mode in which it opens, if that is plan or read-only."""

    @classmethod
    def of(
        cls,
        target: Harness,
        source: Source,
        action: Action,
        directory: str,
        entry: Entry | None,
        notices: Notices,
        moved: Moved,
        mode: Mode,
    ) -> "Conversion":
        id, path, resume = "", "", []
        if entry:
            id, path, resume = entry.id, entry.path, target.resume_command(entry)
            resume += target.store.mode_arguments(mode) if mode else []
        return cls(
            target.name, id, directory, action, resume, list(notices), source.title, source.reference, path, moved, mode
        )
