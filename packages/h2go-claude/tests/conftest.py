"""Fixtures for the tests of the reader."""

import pytest

from h2go_claude import Claude
from h2go_core import Notices

from .rows import save


@pytest.fixture
def read(tmp_path):
    def read(*rows, notices=None):
        told = Notices() if notices is None else notices
        session = Claude().read(save(tmp_path / "chat.jsonl", *rows), told)
        assert notices is not None or not list(told)
        return session

    return read
