"""One rule for going back, repeating and diverging: find the longest run of turns that the target already holds."""

from typing import Literal

from msgspec import Struct

from h2go_core.convert.lineage.alignment import Alignment
from h2go_core.convert.lineage.fingerprint import attachments, ending, holds
from h2go_core.convert.lineage.member import Member
from h2go_core.model import Turn
from h2go_core.transcript.attempts import without_attempt

Action = Literal["created", "reused", "ahead", "updated", "rewound", "diverged", "written"]


class Match:
    """A session of the target, set against the source."""

    def __init__(self, source: Member, other: Member, is_outdated: bool = False, is_only_base: bool = False) -> None:
        """`is_outdated` says that the other is a copy whose rules or mode no longer hold.

        `is_only_base` says that it can give its turns, but not stand for the source: it is in another folder, or
        is the whole of which the source is a part.
        """
        self.source, self.other, self.is_outdated, self.is_only_base = source, other, is_outdated, is_only_base
        self.alignment = Alignment(source.identities, other.identities)
        self.shared = other.turns[: self.alignment.right_shared]
        self.is_converted = all(turn.origin == "converted" for turn in self.shared)
        """Whether none of the shared turns is there as its harness wrote it."""

    @property
    def is_poorer(self) -> bool:
        """Whether the shared turns came by way of a harness that dropped attachments which the source has."""
        if all(turn.origin != "converted" for turn in self.shared):
            return False
        turns = self.source.source.work[: self.alignment.left_shared]
        return sum(map(attachments, turns)) > sum(turn.attachments for turn in self.shared)

    @property
    def action(self) -> Action:
        mine, theirs = self.alignment.only_left, self.alignment.only_right
        if not (mine or theirs):
            return "updated" if self.is_outdated or (self.is_converted and self.is_poorer) else "reused"
        if self.alignment.right_holds_left:
            return "rewound" if _was_abandoned(theirs, self.source) else "ahead"
        if self.alignment.left_holds_right:
            return "rewound" if _was_abandoned(mine, self.other) else "updated"
        return "diverged"

    @property
    def holds_source(self) -> bool:
        return not self.is_only_base and self.action in ("reused", "ahead")

    @property
    def written(self) -> float:
        return self.other.source.summary.entry.written if self.other.source.summary else 0

    def remark(self) -> str:
        source, other = self.source.source.file or self.source.source.reference, self.other.source.reference
        mine = _span(self.alignment.left_shared, self.alignment.only_left, self.alignment.only_right)
        theirs = _span(self.alignment.right_shared, self.alignment.only_right, self.alignment.only_left)
        match self.action:
            case "ahead":
                return f"{other} is ahead: it has {theirs} as well"
            case "updated":
                missing = "the present rules and mode" if self.is_outdated else "the attachments that were missing"
                added = mine or missing
                return f"The new copy adds {added}; the earlier {other} stays as it was"
            case "rewound" if self.alignment.right_holds_left:
                return f"{source} was rewound or cut short. The new copy ends where it does; {other} still has {theirs}"
            case "rewound":
                return f"{other} was rewound and stays so. The new copy also has {mine} of {source}"
            case "diverged":
                shared = self.alignment.left_shared
                return (
                    f"The two went separate ways {f'after turn {shared}' if shared else 'in the first turn'}, "
                    f"and are not merged. The new copy has {mine} of {source}; {other} keeps {theirs} of its own"
                )
        return ""


class Plan(Struct):
    action: Action
    remark: str = ""
    """Which turns are where, if the sessions differ."""
    match: Match | None = None
    """The session to reuse; or the base, whose leading turns the new session takes over as its harness wrote them."""
    native_turns: int = 0
    turns: list[tuple[Turn, bytes]] = []
    """The turns to convert, each with its identity."""
    repairs: str = ""
    """The `first_id` of the refused session whose place the new one takes."""

    @property
    def is_reuse(self) -> bool:
        return self.action in ("reused", "ahead")

    @property
    def kept(self) -> list[Turn]:
        """The base's leading turns, as they will read in the fork."""
        turns = self.match.other.source.session.turns[: self.native_turns] if self.match else []
        work = turns if self.turns else without_attempt(turns)  # A hand-off counts as no work only at the very end.
        return work if len(work) == len(turns) else turns

    @property
    def numbers(self) -> tuple[int, ...]:
        """For each turn of a fork, its number in the source. Empty for a copy that is no fork."""
        if not self.match:
            return ()
        source = self.match.source.identities
        native = Alignment(self.match.other.identities, source)
        converted = range(len(source) - len(self.turns), len(source))
        return tuple(index + 1 for index in (*map(native.counterpart, range(self.native_turns)), *converted))


def plan(source: Member, matches: list[Match]) -> Plan:
    repairs = [match.other for match in matches if match.other.history.repairs]
    matches = [match for match in matches if not any(_stands_in(copy, match.other) for copy in repairs)]
    rivals = [match for match in matches if not match.is_only_base]
    if holders := [match for match in rivals if match.holds_source]:
        # Newer work beats an exact copy, and the harness's own session beats one that h2go wrote.
        best = max(
            holders, key=lambda m: (m.action == "ahead" and m.written, not m.is_poorer, _native(m.other), m.written)
        )
        return Plan(best.action, best.remark(), best)
    # Of bases that give as much, the source itself is taken, or else the newest.
    bases = sorted(matches, key=lambda match: (match.other.record.key != source.record.key, -match.written))
    plans = [_fork(match) for match in bases if not match.is_outdated]
    whole = Plan("created", turns=_turns_from(source, 0))
    chosen = min([whole, *filter(None, plans)], key=lambda plan: sum(len(identity) for _, identity in plan.turns))
    if rivals:
        closest = max(rivals, key=lambda match: (match.alignment.left_shared, match.written))
        chosen.action, chosen.remark = closest.action, closest.remark()
    return chosen


def _stands_in(copy: Member, original: Member) -> bool:
    """A refused session is passed over for its repair, unless the model has answered in it since after all."""
    if copy.history.repairs != original.record.first_id:
        return False
    last = original.source.work[-1]
    return bool(last.error or not last.replies) or Match(original, copy).holds_source


def _fork(match: Match) -> Plan | None:
    """None where h2go itself converted all the shared turns: converting again is as good, with a fresh digest."""
    alignment, source = match.alignment, match.source
    kept = alignment.right_within_left
    if any(turn.origin != "converted" for turn in match.other.turns[alignment.right_shared : kept]):
        # The source added to a turn that the target wrote, such as a shell command's output or a compaction.
        # The target gets its own turn back all the same, and the addition follows as a turn without a prompt.
        at, added = alignment.left_after(kept)
        if addition := ending(source.source.work[at], added):
            return Plan("created", "", match, kept, [(addition, added), *_turns_from(source, at + 1)])
    if match.is_converted and match.other is not source:
        return None
    return Plan("created", "", match, alignment.right_shared, _turns_from(source, alignment.left_shared))


def _turns_from(source: Member, start: int) -> list[tuple[Turn, bytes]]:
    return list(zip(source.source.work[start:], source.identities[start:], strict=True))


def _native(member: Member) -> int:
    return sum(turn.origin != "converted" for turn in member.turns)


def _was_abandoned(turns: list[bytes], by: Member) -> bool:
    """Whether the session once had one of these turns, or more of it than it has now."""
    present = set(by.identities)
    gone = [identity for identity in by.abandoned if identity not in present]
    return any(holds(turn, old) or holds(old, turn) for old in gone for turn in turns if turn not in present)


def _span(shared: int, turns: list[bytes], others: list[bytes]) -> str:
    first, last = shared + 1, shared + len(turns)
    span = f"turn {first}" if first == last else f"turns {first} to {last}"
    return "" if not turns else f"more of {span}" if others and len(turns) == 1 and holds(turns[0], others[0]) else span
