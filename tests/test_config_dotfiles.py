"""A bare repository for dotfiles has no `.git` above its files, and commits them all the same."""

import json

import pytest

from h2go_core.config.plan import Planner
from h2go_testkit.config import write_files

SOURCE, TARGET = ".claude.json", ".codex/config.toml"


@pytest.mark.parametrize("place", [".dotfiles", "dotfiles.git", ".config/dots", ".local/share/yadm/repo.git"])
@pytest.mark.parametrize(
    ("tracked", "status"), [([TARGET], "skipped"), ([TARGET, SOURCE], "new"), ([".codex/other"], "new")]
)
def test_a_private_item_reaches_no_file_that_it_tracks(hub, sandbox, place, tracked, status):
    servers = {"mcpServers": {"db": {"command": "serve", "env": {"API_KEY": "hunter2-Zx81"}}}}
    write_files(sandbox.home, {SOURCE: json.dumps(servers), TARGET: "", ".codex/other": ""})
    sandbox.run("git", "init", "-q", "--bare", sandbox.home / place)
    sandbox.run(
        "git", "--git-dir", sandbox.home / place, "--work-tree", sandbox.home, "add", *tracked, cwd=sandbox.home
    )
    (step,) = Planner(hub.harness("claude"), hub.harness("codex"), sandbox.project).plan("user")
    assert (step.status, "git would commit" in step.reason) == (status, status == "skipped")
