"""One rule for going back, repeating and diverging: find the longest run of turns that the target already holds."""

from typing import Literal

from msgspec import Struct

from h2go_core.lineage.fingerprint import PROMPT_BYTES, common
from h2go_core.lineage.member import Member

Action = Literal["created", "reused", "ahead", "updated", "rewound", "diverged", "written"]


class Plan(Struct):
    action: Action
    reuse: Member | None = None
    base: Member | None = None
    native_turns: int = 0
    """How many of the base's turns the new session takes over as its harness wrote them."""
    remark: str = ""
    """Which turns are where, if the sessions differ."""


class _Match:
    """A session of the target, set against the source."""

    def __init__(self, source: Member, other: Member) -> None:
        self.source, self.other = source, other
        self.shared = common(source.turns, other.turns)
        self.only_source, self.only_other = source.turns[self.shared :], other.turns[self.shared :]

    @property
    def action(self) -> Action:
        mine, theirs = self.only_source, self.only_other
        if not mine:
            return "reused" if not theirs else "rewound" if theirs[:1] == self.source.dropped[:1] else "ahead"
        if not theirs:
            return "rewound" if mine[:1] == self.other.dropped[:1] else "updated"
        if mine[0][:PROMPT_BYTES] == theirs[0][:PROMPT_BYTES]:  # A turn was copied while it was still going on.
            if len(theirs) == 1 and self.other.is_untouched_copy:
                return "updated"
            if len(mine) == 1 and self.source.is_untouched_copy:
                return "ahead"
        return "diverged"

    @property
    def written(self) -> float:
        return self.other.source.summary.entry.written if self.other.source.summary else 0

    def remark(self) -> str:
        source, other = self.source.source.reference, self.other.source.reference
        mine, theirs = self._span(self.only_source), self._span(self.only_other)
        match self.action:
            case "ahead":
                return f"{other} is ahead: it has {theirs} as well"
            case "updated":
                return f"The new copy adds {mine}; the earlier {other} stays as it was"
            case "rewound" if theirs:
                return f"{source} was rewound. The new copy ends where it does; {other} still has {theirs}"
            case "rewound":
                return f"{other} was rewound and stays so. The new copy also has {mine} of {source}"
            case "diverged":
                return (
                    f"The two went separate ways after turn {self.shared}, and are not merged. "
                    f"The new copy has {mine} of {source}; {other} keeps its own {theirs}"
                )
        return ""

    def _span(self, turns: list[bytes]) -> str:
        first, last = self.shared + 1, self.shared + len(turns)
        return "" if not turns else f"turn {first}" if first == last else f"turns {first} to {last}"


def plan(source: Member, relatives: list[Member]) -> Plan:
    matches = [_Match(source, other) for other in relatives]
    if holders := [match for match in matches if match.action in ("reused", "ahead")]:
        # Newer work beats an exact copy, and the harness's own session beats one that h2go wrote.
        best = max(holders, key=lambda m: (m.action == "ahead" and m.written, -m.other.record.converted, m.written))
        return Plan(best.action, reuse=best.other, remark=best.remark())
    if not matches:
        return Plan("created")
    closest = max(matches, key=lambda match: (match.shared, match.written))
    # A run that h2go itself converted is no better than converting again, and may hold an outdated digest.
    native = [match for match in matches if match.other.record.converted < match.shared]
    base = max(native, key=lambda match: (match.shared, match.written), default=None)
    return Plan(closest.action, None, base.other if base else None, base.shared if base else 0, closest.remark())
