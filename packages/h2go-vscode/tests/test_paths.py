from pathlib import Path

import pytest

from h2go_core import Environment
from h2go_vscode import paths


@pytest.mark.parametrize(
    ("platform", "variables", "base"),
    [
        ("linux", {"HOME": "/h"}, "/h/.config"),
        ("linux", {"HOME": "/h", "XDG_CONFIG_HOME": "/x"}, "/x"),
        ("darwin", {"HOME": "/h", "XDG_CONFIG_HOME": "/x"}, "/h/Library/Application Support"),
        ("win32", {"USERPROFILE": "/h", "APPDATA": "/a"}, "/a"),
        ("win32", {"USERPROFILE": "/h"}, "/h/AppData/Roaming"),
        ("darwin", {"HOME": "/h", "VSCODE_APPDATA": "/v"}, "/v"),
    ],
)
def test_each_product_has_a_user_folder(platform, variables, base):
    folders = paths.user_folders(Environment(variables, platform))
    assert folders[:3] == [Path(base, product, "User") for product in ("Code", "Code - Insiders", "VSCodium")]


def test_a_portable_install_has_one_folder():
    assert paths.user_folders(Environment({"VSCODE_PORTABLE": "/p"}, "linux")) == [Path("/p/user-data/User")]


def test_each_folder_has_its_command():
    commands = [paths.command(folder) for folder in paths.user_folders(Environment({"HOME": "/h"}, "linux"))]
    assert commands[:3] == [["code"], ["code-insiders"], ["codium"]]
    assert ["flatpak", "run", "com.visualstudio.code"] in commands


@pytest.mark.parametrize(
    ("platform", "uri", "path"),
    [
        ("linux", "file:///home/me/my%20caf%C3%A9%20%23%3F%25", "/home/me/my café #?%"),
        ("win32", "file:///c%3A/Users/me/app", r"C:\Users\me\app"),
        ("win32", "file://server/share/app", r"\\server\share\app"),
    ],
)
def test_a_folder_and_its_uri(platform, uri, path):
    assert paths.local_path(uri, platform) == path
    assert paths.folder_uri(path) == uri


@pytest.mark.parametrize("authority", ["wsl%2Bubuntu", "ssh-remote%2Bbox", "dev-container%2B7b22"])
def test_a_remote_folder_has_its_path_on_the_remote(authority):
    assert paths.local_path(f"vscode-remote://{authority}/home/me/app", "win32") == "/home/me/app"


def test_a_link_names_the_window_and_the_chat():
    chat = "?session=vscode-chat-session%3A%2F%2Flocal%2FYS1i"
    assert paths.chat_link("Code", "file:///my%20app", "a-b") == f"vscode://file/my%20app{chat}"
    remote = paths.chat_link("Code - Insiders", "vscode-remote://wsl%2Bubuntu/app", "a-b")
    assert remote == f"vscode-insiders://vscode-remote/wsl%2Bubuntu/app{chat}"


def test_storage_is_named_after_a_lower_case_drive():
    assert paths.workspace_key(r"C:\App", 12, "win32") == rb"c:\App12"
    assert paths.workspace_key("/App", 12, "linux") == b"/App12"
