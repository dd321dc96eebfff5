"""How two stored sessions of one conversation stand to each other, for a list."""

from contextlib import suppress

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.errors import H2goError
from h2go_core.store import Summary


def are_same(catalog: Catalog, one: Summary, other: Summary) -> bool:
    """Whether both hold the same turns. They are read only where neither the ledger nor their times tell."""
    with suppress(H2goError):
        with Ledger(catalog.environment).reading() as book:
            first, second = book.get(one.harness, one.id), book.get(other.harness, other.id)
        if not (first and second and first.history and second.history):
            return False
        sides = []
        for summary, record in ((one, first), (other, second)):
            if summary.entry.stamp == record.stamp:
                sides.append([turn.identity for turn in record.turns])
            elif abs((one.updated - other.updated).total_seconds()) < 1:  # Perhaps it was only opened and closed.
                sides.append(Member(Source(catalog, summary), record).identities)
            else:
                return False
        return b"".join(sides[0]) == b"".join(sides[1])
    return False
