"""Writing a file for `opencode import` (1.x) or `opencode session import` (2.x)."""

from pathlib import Path
from typing import IO

from h2go_core import clock, files
from h2go_core.jsonl import encode
from h2go_core.model import Json, Session
from h2go_core.notices import Notices
from h2go_opencode.codec import models
from h2go_opencode.codec.composer import COMPOSERS, NO_TOKENS, Composer, Draft, Row
from h2go_opencode.paths import Installation
from h2go_opencode.project import Project
from h2go_opencode.settings import Settings


def write(session: Session, path: Path, notices: Notices, environment: Installation, version: int = 1) -> None:
    directory = Path(session.directory)
    model = models.choose(Settings(environment, session.directory)) if version == 1 else None
    # The importers put a session into the project of the folder that they are run in.
    composer = COMPOSERS[version](directory, Project("global", directory, directory), model, environment)
    composer.add(session)
    with files.publish(path) as file:
        drafts = iter(composer)
        _write_fields(file, composer, next(drafts))
        file.write(b',\n"children":[')
        for number, child in enumerate(drafts):
            file.write(b",\n" if number else b"\n")
            _write_fields(file, composer, child)
            file.write(b"}")
        file.write(b"]}\n")
    if len(composer.drafts) > 1:
        notices.add("store", "The file holds the subagents' transcripts for h2go; the importer passes them over")


def _write_fields(file: IO[bytes], composer: Composer, draft: Draft) -> None:
    file.write(b'{"info":%b,\n"messages":[' % encode(_info(composer, draft)))
    for number, row in enumerate(draft.rows):
        file.write(b",\n" if number else b"\n")
        file.write(encode(_message(row, draft.id)))
    file.write(b"]")


def _info(composer: Composer, draft: Draft) -> Json:
    session, model = draft.session, composer.model
    info: Json = {
        "id": draft.id,
        **({"parentID": draft.parent} if draft.parent else {}),
        "projectID": composer.project.id,
        "title": session.title,
        "agent": draft.agent,
        "time": {"created": clock.millis(session.created), "updated": clock.millis(None)},
        "metadata": composer.origin(draft),
    }
    if model is None:
        return info | {"location": {"directory": session.directory}, "cost": 0, "tokens": NO_TOKENS}
    named = {"id": model.id, "providerID": model.providerID}
    release = composer.product.releases[1]
    return info | {"directory": session.directory, "slug": draft.id[-8:], "version": release, "model": named}


def _message(row: Row, session: str) -> Json:
    if row.type:
        return {"id": row.id, "type": row.type, **row.data}
    parts = [{"id": id, "sessionID": session, "messageID": row.id, **part} for id, part in row.parts]
    return {"info": {"id": row.id, "sessionID": session, **row.data}, "parts": parts}
