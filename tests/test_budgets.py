"""A model that the target's settings show to have a small window gets less history."""

import json

import pytest

from h2go_core import Hub
from h2go_core.harness import BUDGET, budgets
from h2go_testkit import conversations as make

SMALL = 32_000
"""The budget for a window of 64,000 tokens."""
LOCAL = {"model": "local/house", "provider": {"local": {"models": {"house": {"limit": {"context": 64_000}}}}}}
LISTED = {"corp": {"models": {"a/b": {"limit": {"context": 64_000, "output": 32_000}}}}}
PROFILE = 'profile = "p"\nmodel_context_window = 400000\n[profiles.p]\nmodel_context_window = 64_000'
TRUST = '[projects.PROJECT]\ntrust_level = "trusted"'
CASES = [
    ("codex", {}, {"~/.codex/config.toml": "\ufeffmodel_context_window = 64000\r\n"}, SMALL),
    ("codex", {}, {"~/.codex/config.toml": PROFILE}, SMALL),
    ("codex", {}, {"~/.codex/config.toml": 'model = "gpt-oss:20b"'}, 80_000),
    ("codex", {}, {"~/.codex/config.toml": TRUST, ".codex/config.toml": "model_context_window = 64000"}, SMALL),
    ("codex", {}, {".codex/config.toml": "model_context_window = 64000"}, BUDGET),
    ("codex", {}, {"~/.codex/config.toml": "not toml"}, BUDGET),
    ("opencode", {}, {"opencode.jsonc": f"// Mine\n{json.dumps(LOCAL)}"}, SMALL),
    ("opencode", {}, {"opencode.json": {"model": "corp/a/b"}, "~/.cache/opencode/models.json": LISTED}, 16_000),
    ("opencode", {}, {"opencode.json": {"model": "ollama/qwen2.5-coder:7b"}}, 8_576),
    ("opencode", {}, {"opencode.json": {"model": 3, "provider": []}}, BUDGET),
    ("copilot", {"COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "64000"}, {}, SMALL),
    ("copilot", {"COPILOT_MODEL": "gpt-4"}, {}, budgets.SMALLEST),
    ("copilot", {"COPILOT_MODEL": "gpt-4", "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "900000"}, {}, BUDGET),
    ("copilot", {}, {"~/.copilot/settings.json": {"model": "gpt-4o"}}, 80_000),
    ("claude", {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": "64000"}, {}, 16_000),
    ("claude", {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": "-1", "ANTHROPIC_MODEL": "opus"}, {}, BUDGET),
    ("claude", {}, {".claude/settings.local.json": {"env": {"ANTHROPIC_MODEL": "deepseek-chat"}}}, 80_000),
    ("claude", {"ANTHROPIC_DEFAULT_OPUS_MODEL": "glm-4.5"}, {"~/.claude/settings.json": {"model": "opus"}}, 80_000),
    ("claude", {}, {"~/.claude/settings.json": "[1"}, BUDGET),
    ("vscode", {}, {}, BUDGET),
]


@pytest.mark.parametrize(("name", "variables", "files", "expected"), CASES)
def test_the_budget_follows_the_harness_s_own_settings(name, variables, files, expected, sandbox):
    sandbox.set(**variables)
    for place, content in files.items():
        path = sandbox.home / place[2:] if place.startswith("~/") else sandbox.project / place
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_text(text.replace("PROJECT", json.dumps(str(sandbox.project))), "utf-8")
    assert Hub().harness(name).budget(str(sandbox.project)) == expected


@pytest.mark.parametrize("model", ["gpt-4.1", "gpt-5.3-codex", "claude-sonnet-4.5", "qwen3-coder", "qwen2.5-14b-1m"])
def test_a_large_or_unknown_model_gets_the_default(model):
    assert budgets.for_model(model) == BUDGET


def test_a_budget_that_is_given_wins(sandbox):
    sandbox.set(COPILOT_PROVIDER_MAX_PROMPT_TOKENS="64000")
    copilot, session = Hub().harness("copilot"), make.session(*[make.turn("Go", "word " * 400)] * 60)
    assert ["32,000 tokens" in notice.message for notice in copilot.install(session)[1]] == [True]
    assert not copilot.install(session, BUDGET)[1]
