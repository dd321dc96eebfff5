"""What the next model is told besides the history, and whether an earlier copy has told it already."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from xxhash import xxh3_64_digest

from h2go_core.convert.lineage.member import Member
from h2go_core.harness import Harness
from h2go_core.model import Compaction, Context, Mode, Session
from h2go_core.notices import Notices
from h2go_core.transcript import markers

RuleFinder = Callable[[Sequence[Harness], Harness, str, int, Notices], str]
"""From the harnesses that did the work, the target, the folder and a size in characters: the rules to carry."""


class Terms(Struct, frozen=True):
    """The rules and the mode under which the next model works."""

    rules: str
    mode: Mode

    @property
    def hash(self) -> bytes:
        return xxh3_64_digest(self.rules.encode(errors="replace")) if self.rules else b""

    def outdates(self, copy: Member) -> bool:
        """Whether this is an untouched copy that was made under other rules or in another mode."""
        told = copy.history.told
        return told is not None and (told.rules, told.mode) != (self.hash, self.mode) and copy.is_untouched_copy

    def is_among(self, base: Member, turns: int) -> bool:
        """Whether the model would still get these very rules from the base's leading turns."""
        told = base.history.told
        if not (told and told.rules == self.hash and told.turn < turns):
            return False
        since = told.turn if base.turns[told.turn].has_grown else told.turn + 1
        return not any(type(s) is Compaction for turn in base.source.session.turns[since:turns] for s in turn.steps)

    def is_in(self, prepared: Session) -> bool:
        return Context(markers.frame(markers.note(self.rules))) in prepared.turns[-1].steps[-2:]
