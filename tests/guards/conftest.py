"""A project in git, bare or with a setup of every kind."""

import json

import pytest

from h2go_testkit.config import write_files

from .setups import DB, SECRET, SETTINGS, hook, install, remember


@pytest.fixture
def project(sandbox):
    sandbox.run("git", "init", "-q")
    return sandbox.project


@pytest.fixture
def whole_setup(sandbox, project):
    lists = {
        "deny": ["Bash(rm -rf:*)", "Read(./.env)", "mcp__db__wipe", "WebFetch"],
        "ask": ["Bash(git push *)", "Edit(*.lock)"],
        "allow": [f"Bash(curl -u me:{SECRET} *)", "Read"],
    }
    hooks = hook("PreToolUse", "./guard.sh --strict", "Bash") | hook("Notification", "beep")
    write_files(project, DB | {SETTINGS: json.dumps({"permissions": lists, "hooks": hooks}), "guard.sh": "exit 2"})
    install(sandbox, {"skills/tidy/SKILL.md": "---\ndescription: Tidy\n---\nTidy.", ".lsp.json": "{}"})
    remember(sandbox, MEMORY="Deploy on Fridays.")
