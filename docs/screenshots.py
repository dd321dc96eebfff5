"""Remake the pictures of finding.md from invented sessions in a throwaway home. Needs tmux and Chromium."""

import io
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import Page, sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from h2go_core import Hub, Reasoning, Result, Session, clock
from h2go_testkit.conversations import START, call, session, turn
from h2go_testkit.sandbox import Sandbox, system_programs
from h2go_testkit.terminal import Terminal

IMAGES = Path(__file__).resolve().parent / "images"
PALETTE = ["14161b", "ff8088", "6fd08c", "e3b552", "79aaff", "bd9bff", "63cfdc", "dfe3ea"]
OTHERS = [
    ("codex", 3, "Retry failed payment webhooks", "The total is charged once: retries now carry an idempotency key."),
    ("copilot", 20, "Move the cart to Postgres", "The migration keeps each cart, with its discount and total."),
    ("claude", 50, "Why is the checkout test flaky?", "Two tests shared one connection pool."),
    ("codex", 120, "Write release notes for 2.4", "Drafted from the 31 commits since 2.3."),
    ("claude", 300, "Speed up the product search", "An index on the SKU brings it from 900 ms to 12 ms."),
]
ANSWER = """The discount was **rounded on every line**, so the errors added up. It is now rounded once:

```python
def total(cart: Cart) -> Decimal:
    subtotal = sum(line.price * line.count for line in cart.lines)
    return round_cents(subtotal * (1 - cart.discount))  # half up, as on the invoice
```

All 48 tests in `tests/test_cart.py` pass."""


def ago(hours: float) -> int:
    return (clock.now() - timedelta(hours=hours) - START) // timedelta(minutes=1)


def story(shop: Path) -> Session:
    path = str(shop / "shop" / "cart.py")
    old = "def total(cart: Cart) -> Decimal:\n    return sum(round_cents(line.discounted) for line in cart.lines)"
    new = "\n".join(ANSWER.splitlines()[3:6]).partition("  #")[0]
    first = turn(
        "The total at checkout is a cent off when a discount applies. Find out why, and fix it.",
        Reasoning("A cent suggests rounding. The failing test should show where."),
        call("shell", {"command": "pytest -q tests/test_cart.py"}, result=Result("26.98 != 26.97", True)),
        call("read", {"path": path}, old),
        call("edit", {"path": path, "old": old, "new": new}, "Updated."),
        call("shell", {"command": "pytest -q"}, "48 passed"),
        ANSWER,
        minute=ago(0.6),
    )
    review = {"prompt": "Look for other places that round early.", "description": "Check the other totals"}
    second = turn(
        "Does anything else round too early?",
        call("task", review, "Only refunds.", child=session(turn(review["prompt"], "Only refunds."))),
        "Refunds do, in `refund.py`. Invoices and tax already round once.",
        minute=ago(0.4),
    )
    third = turn("Fix refunds too, and add a test", "Refunds now round once, and a test covers it.", minute=ago(0.2))
    return session(first, second, third, title="Fix the checkout total", directory=shop)


def as_html(screen: str) -> str:
    colours = [tuple(bytes.fromhex(colour)) for colour in PALETTE]
    console = Console(record=True, file=io.StringIO(), width=200)
    console.print(Text.from_ansi(screen.rstrip()), end="")
    code = console.export_html(
        theme=TerminalTheme(colours[0], colours[7], colours), inline_styles=True, code_format="{code}"
    )
    look = "display:inline-block; padding:18px; font:14px/1.35 'DejaVu Sans Mono'"
    return f'<pre style="{look}; background:#{PALETTE[0]}; color:#{PALETTE[7]}">{code}</pre>'


def photograph(tab: Page, terminal: Terminal, name: str) -> None:
    tab.set_content(as_html(terminal.screen(colours=True)))
    tab.locator("pre").screenshot(path=IMAGES / name)


def shoot(sandbox: Sandbox, tab: Page) -> None:
    hub, shop = Hub(), sandbox.home / "shop"
    shop.mkdir()
    id = hub.harness("claude").install(story(shop))[0].id
    for harness, hours, title, answer in OTHERS:
        hub.harness(harness).install(session(turn(title, answer, minute=ago(hours)), title=title, directory=shop))

    scenes = {
        "list-and-search.png": (["list", "search total"], "Carry on", 26),
        "show.png": (["show"], "a test covers it", 50),
    }
    for name, (commands, end, rows) in scenes.items():
        script = "; echo; ".join(f"echo '$ h2go {command}'; h2go {command}" for command in commands)
        with Terminal(sandbox, ["sh", "-c", f"{script}; read _"], shop, (96, rows)) as terminal:
            terminal.wait_for(end)
            photograph(tab, terminal, name)
    with Terminal(sandbox, ["h2go", "show", "--pick"], shop, (96, 15)) as terminal:
        terminal.wait_for("6 of 6")
        terminal.type("chkout")
        terminal.wait_for("> chkout", "a test covers it")
        photograph(tab, terminal, "picker.png")

    sandbox.run("h2go", "show", id, "--output", shop / "page.html")
    tab.goto((shop / "page.html").as_uri())
    tab.locator("summary", has_text="Edit").click()
    tab.mouse.move(0, 0)
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        tab.screenshot(path=IMAGES / f"page-{scheme}.png")


def main() -> None:
    chromium = shutil.which("chromium")
    with tempfile.TemporaryDirectory(prefix="demo") as folder, pytest.MonkeyPatch.context() as monkeypatch:
        root = Path(folder).resolve()
        (root / "bin").mkdir()
        sandbox = Sandbox(root, system_programs(root / "bin"), monkeypatch)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            shoot(sandbox, browser.new_page(viewport={"width": 1120, "height": 820}))
        sandbox.close()


if __name__ == "__main__":
    main()
