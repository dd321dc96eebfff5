"""Which session is meant when none is named."""

import os
from contextlib import suppress
from pathlib import Path

from h2go_core.catalog import Catalog
from h2go_core.catalog.source import Source
from h2go_core.convert.lineage.ledger import Ledger
from h2go_core.convert.lineage.member import Member
from h2go_core.errors import H2goError, NotFoundError
from h2go_core.files import git
from h2go_core.text.quoting import shell_command
from h2go_core.text.titles import label


def newest(catalog: Catalog, directory: str, harnesses: list[str]) -> tuple[Source, str]:
    """The session of this folder, else of its git root, with the newest last turn. An untouched copy comes last.

    With it comes a remark, if a newer conversation was passed over for that reason.
    """
    here = Path(directory).resolve()
    root = git.root(here) or here
    listing = catalog.sessions(harnesses, under=str(root))
    copies: list[Source] = []
    for folder in dict.fromkeys((here, root)):
        for summary in listing.sessions:
            if os.path.normcase(summary.directory) == os.path.normcase(folder):
                source = Source(catalog, summary)
                if not _is_untouched_copy(catalog, source):
                    return source, _passed_over(catalog, source, copies)
                copies.append(source)
    if copies:
        return copies[0], ""
    titles = ", ".join(harness.title for harness in catalog.harnesses(harnesses))
    if listing.sessions:
        advice = f"Nearby folders have some: name one from `{shell_command(['h2go', 'list', '--dir', str(root)])}`."
    elif others := catalog.sessions(set(catalog.names) - set(harnesses), str(root), limit=1).sessions:
        owner = catalog.harness(others[0].harness)
        advice = f"{owner.title} has one: `h2go to {owner.name} {others[0].id}` opens it."
    else:
        advice = "`h2go list --all` shows those of other folders."
    raise NotFoundError(" ".join([f"There is no session for {here} in {titles}.", *listing.problems, advice]))


def _passed_over(catalog: Catalog, chosen: Source, copies: list[Source]) -> str:
    families = Ledger(catalog.environment).families() if copies else {}
    for copy in copies:
        if families.get((copy.harness, copy.id), copy.id) != families.get((chosen.harness, chosen.id)):
            return (
                f'Passing over "{label(copy.title)}", a copy in which nothing has happened. '
                f"To take that conversation instead, name it: {copy.reference}"
            )
    return ""


def _is_untouched_copy(catalog: Catalog, source: Source) -> bool:
    with suppress(H2goError):
        with Ledger(catalog.environment).reading() as book:
            record = book.get(source.harness, source.id)
        if record and record.is_outdated:  # Format 1 knew no more than this.
            return record.written == len(source.session.turns)
        return bool(record and Member(source, record).is_untouched_copy)
    return False
