import sys

import pytest

from h2go_core import files, ids
from h2go_core.text.quoting import shell_command
from h2go_core.text.sanitising import printable


def test_no_escape_sequence_is_printable():
    assert printable("a\x1b[31mb\x1b]0;title\x07c\x9b\r\u202e\td\n") == "ab]0;titlec\td\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
@pytest.mark.parametrize("argument", ["it's $(here) `x`; *", "my café", "two\nlines\x1b[2J", "", "~"])
def test_a_printed_command_passes_its_argument_unchanged(argument, sandbox):
    command = shell_command(["printf", "%s", argument], str(sandbox.project))
    assert command.isprintable()
    assert sandbox.run("bash", "-c", command).stdout == argument


def test_windows_gets_powershell_quoting():
    command = shell_command([r"C:\Program Files\x.exe", "a$b", "it’s"], r"D:\my 'app'", "win32")
    assert command == r"cd -LiteralPath 'D:\my ''app'''; & 'C:\Program Files\x.exe' 'a$b' 'it’’s'"


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_side_file_must_lie_in_its_folder(tmp_path):
    (store := tmp_path / "store").mkdir()
    for path in (tmp_path / "secret", store / "output"):
        path.touch()
    (store / "link").symlink_to(tmp_path / "secret")
    assert files.inside(store, "output") == (store / "output").resolve()
    for name in ("../secret", str(tmp_path / "secret"), "link", "a\0b", "missing", "."):
        assert files.inside(store, name) is None


def test_an_id_is_safe_only_as_a_plain_word():
    assert all(map(ids.is_safe, ["ses_4aB", "c1a0-de00.1", "x" * 200]))
    assert not any(map(ids.is_safe, ["", "-rf", "..", "a/b", "a b", "a\n", "café", "x" * 201]))
