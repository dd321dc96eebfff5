"""Making a working copy, in the same harness, of a session that is refused."""

from msgspec.structs import asdict

from h2go_core.catalog.source import Source
from h2go_core.config.standing import missing_rules
from h2go_core.convert.conversion import Conversion
from h2go_core.convert.converter import Converter
from h2go_core.convert.handoff import Terms
from h2go_core.convert.lineage.family import Family
from h2go_core.convert.lineage.plan import Match, Plan, plan
from h2go_core.convert.lineage.stores import Stores
from h2go_core.errors import RefusedError, blame
from h2go_core.hub import Hub
from h2go_core.prepare.fit import fits
from h2go_core.repair import diagnosis
from h2go_core.store import Fault, Summary

_NOTHING = "Nothing wrong was found. Only the API can check signed reasoning, so the copy has that as text"


class Repair(Conversion):
    """The copy, and what was wrong with the original."""

    faults: list[Fault] = []  # noqa: RUF012 (msgspec makes a list for each)


def repair(
    hub: Hub, session: Source | Summary, directory: str | None = None, budget: int | None = None, dry_run: bool = False
) -> Repair:
    """Repairing again makes a new copy only if the session has changed."""
    source = session if isinstance(session, Source) else Source(hub, session)
    if source.harness not in hub.names:
        raise RefusedError("This session is of no installed harness. `h2go convert --to HARNESS` mends it on the way.")
    repairer = _Repairer(hub, source.harness, directory, budget, dry_run, find_rules=missing_rules)
    found, refusal = list(diagnosis.faults(source.work)), diagnosis.refusal(source.work)
    with source.native() as entry, blame(source.harness):
        found = list(dict.fromkeys([*found, *(repairer.target.store.faults(entry) if entry else ())]))
    repairer.native_turns = _sound_turns(found, refusal, len(source.work)) if entry else 0
    if refusal and not _explains(found, refusal):
        found.append(refusal)
    return Repair(**asdict(repairer.convert(source)), faults=found or [Fault("unknown", _NOTHING)])


def _sound_turns(found: list[Fault], refusal: Fault | None, total: int) -> int:
    """How many leading turns may stay native. None unless the cause is known, since a signature cannot be checked."""
    # A harness that cannot load a session asks no API, and so records no error.
    is_known = _explains(found, refusal) if refusal else any(fault.kind in ("chain", "provider") for fault in found)
    return min((fault.turn - 1 for fault in found if fault.turn), default=total) if is_known else 0


def _explains(found: list[Fault], refusal: Fault) -> bool:
    return any(fault.kind == refusal.kind for fault in found)


class _Repairer(Converter):
    native_turns = 0

    def _plan(self, family: Family, stores: Stores, directory: str, terms: Terms) -> Plan:
        member, work = family.member, family.member.source.work
        others = family.members(self.target, stores)
        copies = (Match(member, other) for other in others if other.history.repairs == member.record.first_id != "")
        usable = (m for m in copies if self._is_in(m.other.source, directory) and self._has_budget(m.other, directory))
        if holders := [match for match in usable if match.holds_source]:
            return plan(member, holders)
        has_worked = any(known.origin == "own" and turn.replies for known, turn in zip(member.turns, work, strict=True))
        is_second_try = member.history.repairs and not has_worked
        needs_digest = self.budget and not fits(work, self.budget)  # Which needs a converted turn to stand in.
        kept = 0 if is_second_try or needs_digest else self.native_turns
        turns = list(zip(work[kept:], member.identities[kept:], strict=True))
        base = Match(member, member) if kept else None
        return Plan("created", "", base, kept, turns, repairs=member.record.first_id)
