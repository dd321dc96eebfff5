"""Remake the picture of run.md: the real Claude Code and Codex, on a scripted model. Needs Node, tmux and Chromium."""

import json
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from screenshots import IMAGES, PALETTE, as_html

from h2go_testkit import drivers
from h2go_testkit.model import Model, streams
from h2go_testkit.sandbox import Sandbox, system_programs
from h2go_testkit.terminal import Terminal

ROOT = IMAGES.parent.parent
TASK = "The checkout total is a cent off. Find out why, and fix it."
CART = "def total(prices, discount):\n    return sum(round(price * (1 - discount), 2) for price in prices)\n"
FIX = "sed -i 's/sum(round(/round(sum(/; s/, 2) for/ for/; s/prices)$/prices), 2)/' cart.py"
ANSWER = "The discount was rounded on every line, so the errors added up. `total` now rounds once, at the end."
LOOKALIKES = str.maketrans("⎿⏸", "└‖")
"""For two signs that the font lacks."""
PAGE = """<style>pre {{ margin: 0; height: 456px; width: 610px; overflow: hidden; border-radius: 8px }}
p {{ margin: 0 0 10px; color: #{colour}; font: 600 17px 'DejaVu Sans' }}</style>
<main style="display: inline-flex; gap: 18px; padding: 18px; background: #2b303b">
<div><p>$ h2go run claude codex</p>{before}</div>
<div><p>→ The same terminal, with no key pressed</p>{after}</div></main>"""


def screens(sandbox: Sandbox, model: Model, patch: pytest.MonkeyPatch) -> tuple[str, str]:
    sandbox.project = sandbox.home / "shop"
    sandbox.project.mkdir()
    (sandbox.project / "cart.py").write_text(CART)
    cache = ROOT / ".cache" / "programs"
    claude, codex = (drivers.set_up(ROOT, cache, name, sandbox, model, "stock") for name in ("claude", "codex"))
    claude.subscribe()
    codex.provider = "custom"
    codex.configure()
    model.run_out(claude.model_name, "anthropic", "cat cart.py")
    plain = streams.answer

    def scripted(api: str, body: dict, text: str, call: streams.Call | None) -> str:
        time.sleep(2)  # Until the logo has stopped moving.
        if api != "responses" or not body.get("tools"):
            return plain(api, body, "Fix the checkout total", call)
        return plain(
            api, body, ANSWER, None if "sed -i" in json.dumps(body["input"]) else streams.Call(None, {"command": FIX})
        )

    patch.setattr(streams, "answer", scripted)
    command = ["h2go", "run", "claude", "codex", "--interactive", "--prompt", TASK]
    with Terminal(sandbox, command, size=(72, 24)) as terminal:
        terminal.wait_until(lambda: model.ran_out)
        while "resets" not in (before := terminal.screen(colours=True, history=False)):
            assert "Codex" not in before, f"Claude Code was closed before its limit was seen:\n{before}"
        terminal.wait_for("rounds once")
        time.sleep(1)
        return before, terminal.screen(colours=True, history=False)


def main() -> None:
    chromium = shutil.which("chromium")
    with tempfile.TemporaryDirectory(prefix="demo") as folder, pytest.MonkeyPatch.context() as patch, Model() as model:
        root = Path(folder).resolve()
        (root / "bin").mkdir()
        sandbox = Sandbox(root, system_programs(root / "bin"), patch)
        try:
            before, after = (as_html(screen.translate(LOOKALIKES)) for screen in screens(sandbox, model, patch))
            with sync_playwright() as playwright:
                tab = playwright.chromium.launch(executable_path=chromium).new_page(
                    viewport={"width": 1400, "height": 600}
                )
                tab.set_content(PAGE.format(colour=PALETTE[7], before=before, after=after))
                tab.locator("main").screenshot(path=IMAGES / "run.png")
        finally:
            sandbox.close()
            model.shutdown()


if __name__ == "__main__":
    main()
