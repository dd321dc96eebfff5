"""Which session is meant when none is named."""

import os
from contextlib import suppress
from pathlib import Path

from h2go_core.errors import H2goError, NotFoundError
from h2go_core.hub import Hub
from h2go_core.lineage.member import Member
from h2go_core.source import Source


def newest(hub: Hub, directory: str, harnesses: list[str]) -> Source:
    """The session of this folder, else of its git root, with the newest last turn. An untouched copy comes last."""
    here = Path(directory).resolve()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    listing = hub.sessions(harnesses, under=str(root))
    copies = []
    for folder in dict.fromkeys((here, root)):
        for summary in listing.sessions:
            if os.path.normcase(summary.directory) == os.path.normcase(folder):
                source = Source(hub, summary)
                if not _is_untouched_copy(hub, source):
                    return source
                copies.append(source)
    if copies:
        return copies[0]
    titles = ", ".join(harness.title for harness in hub.harnesses(harnesses))
    advice = "Name one from `h2go list`." if listing.sessions else "`h2go list --all` shows those of other folders."
    raise NotFoundError(" ".join([f"There is no session for {here} in {titles}.", *listing.problems, advice]))


def _is_untouched_copy(hub: Hub, source: Source) -> bool:
    with suppress(H2goError):
        return Member.of(source, hub.ledger.family(source.harness, source.id)).is_untouched_copy
    return False
