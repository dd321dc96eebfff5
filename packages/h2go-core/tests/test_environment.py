import os
import sys
from pathlib import Path

import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

from h2go_core import Environment


@pytest.mark.skipif(sys.platform == "win32", reason="platformdirs' other systems need POSIX")
@pytest.mark.parametrize("chosen", ["", "/srv/own", "relative"])
@pytest.mark.parametrize(("platform", "folders"), [("linux", Unix), ("darwin", MacOS)])
def test_own_folders_are_those_of_platformdirs(platform, folders, chosen, sandbox):
    for purpose in ("data", "state", "cache"):
        sandbox.set(**{f"XDG_{purpose.upper()}_HOME": chosen})
        expected = getattr(folders("h2go", appauthor=False), f"user_{purpose}_path")
        assert Environment(os.environ, platform).own_folder(purpose) == expected


def test_own_folders_on_windows():
    environment = Environment({"LOCALAPPDATA": "D:/Local"}, "win32")
    assert [environment.own_folder(purpose) for purpose in ("data", "cache")] == [
        Path("D:/Local/h2go"),
        Path("D:/Local/h2go/Cache"),
    ]
