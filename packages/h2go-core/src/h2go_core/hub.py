"""All harnesses behind one object: a catalogue of their sessions that can also convert them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.model import Session
from h2go_core.store import Summary

if TYPE_CHECKING:
    from h2go_core.convert.conversion import Conversion
    from h2go_core.convert.converter import Converter
    from h2go_core.convert.lineage.ledger import Ledger
    from h2go_core.convert.move import Move
    from h2go_core.transcript.ranges import TurnRange


class Hub(Catalog):
    @property
    def ledger(self) -> "Ledger":
        from h2go_core.convert.lineage.ledger import Ledger

        return Ledger(self.environment)

    def convert(
        self,
        source: Source | Summary | Session,
        target: str,
        directory: str | None = None,
        budget: int | None = None,
        dry_run: bool = False,
        strict: bool = False,
        *,
        turns: "TurnRange | str | None" = None,
        redact: bool = False,
    ) -> "Conversion":
        """Get the conversation into the target's store, reusing or forking an earlier copy where there is one.

        `turns`, such as ":3", takes only part of it. `redact` masks credentials in the copy.
        """
        source = source if isinstance(source, Source) else Source(self, source)
        return new_converter(self, target, directory, budget, dry_run, strict, redact).convert(source.select(turns))

    def move(self, old: str, new: str, harnesses: Iterable[str] | None = None, dry_run: bool = False) -> "Move":
        """Give every session of the folder `old` and below an exact copy in `new`, with the project's memory."""
        from h2go_core.convert.move import Mover

        return Mover(self, old, new, harnesses, dry_run).run()


def new_converter(
    catalog: Catalog,
    target: str,
    directory: str | None = None,
    budget: int | None = None,
    dry_run: bool = False,
    strict: bool = False,
    redact: bool = False,
) -> "Converter":
    """A converter whose copies carry the project's rules."""
    from h2go_core.config.standing import missing_rules
    from h2go_core.convert.converter import Converter

    return Converter(catalog, target, directory, budget, dry_run, strict, missing_rules, redact)
