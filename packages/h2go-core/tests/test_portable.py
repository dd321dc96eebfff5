import io
from pathlib import Path

import pytest
from hypothesis import given

from h2go_core import portable
from h2go_core.errors import FormatError
from h2go_testkit import conversations as make


@given(make.sessions())
def test_json_holds_the_whole_session(session):
    assert portable.load(io.BytesIO(portable.dumps(session)), "a.json") == session


def test_a_file_of_version_1_opens_whole(hub):
    path = Path(__file__).parent / "fixtures" / "portable-1.json"
    assert portable.dumps(hub.read(path)) == path.read_bytes()


@pytest.mark.parametrize(
    ("data", "cause"), [(b'{"h2go":2,"session":{}}', "Upgrade h2go"), (b'{"h2go":1,"session":{}}', "turns")]
)
def test_other_files_are_refused_with_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        portable.load(io.BytesIO(data), "a.json")
