import os
import re
import shutil
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from hypothesis import given
from markdown_it import MarkdownIt

from h2go_cli.main import h2go
from h2go_cli.render import blocks, html, markdown, terminal, text
from h2go_core import portable
from h2go_core.errors import RefusedError
from h2go_core.model import Compaction, Context, Media, Reasoning
from h2go_testkit.conversations import call, session, sessions, showcase, turn
from h2go_testkit.terminal import Terminal

TOKEN = "ghp_" + "a1B2" * 9
CONTROL = "[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]"
MARKUP = (
    "\"'></title></summary></code><script>document.title='ran'</script><img src=x.png onerror=alert(1)>\n\n"
    "![a](http://127.0.0.1/a.png) [b](javascript:alert(1)) [c](file:///c) <http://127.0.0.1/%1b%07> &#x202e;\n\n"
    '\x1b]0;title\x07\x1b[2J\x9b [bold]\n\n```"><script>\nnever closed'
)


def everywhere(words):
    """A session that has these words in every place where text can be."""
    calls = [
        call("shell", {"command": words, "description": words}, words),
        call("edit", {"path": words, "old": words, "new": f"{words}\nmore"}),
        call("write", {"path": f"a. {words}", "content": words}),
        call("todo", {"todos": [{"content": words, "status": []}, None]}),
        call("mcp", {"server": words, "tool": words, "input": {words: words}}),
        call("task", {"prompt": words}, child=session(turn(words, words), title=words)),
    ]
    first = turn(words, Reasoning(words), *calls, words)
    first.prompt += [Context(words), Media("image/png", words, words), Media(words, "AAAA")]
    first.steps.append(Compaction(words))
    first.error = first.replies[0].model = words
    return session(first, turn("Last question", "Last answer"), title=words, directory=words)


@pytest.fixture
def show(sandbox):
    def show(shown, *arguments):
        (sandbox.project / "session.json").write_bytes(portable.dumps(shown))
        done = CliRunner().invoke(h2go, ["show", "session.json", *arguments], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return show


def drawn(shown):
    """Without the colours that h2go adds."""
    return re.sub(r"\x1b\[[\d;]*m", "", "".join(terminal.render(blocks.page(shown), 80)))


def tags(page):
    found = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.update([tag, *(name for name, _ in attributes)])
    parser.feed(page)
    return found


def test_text_folds_calls_unless_full(show):
    folded, full = show(showcase()), show(showcase(), "--full")
    for line in ("> Why is the total wrong?", "▸ Run  pytest -q", "▸ Edit  cart.py", "The reviewer agrees."):
        assert line in folded.splitlines()
    for detail in ("total-is-off", "-total = 0", "+total = 1", "[x] Fix the total", "> Review cart.py", "price-is-42"):
        assert detail in full
        assert detail not in folded


@pytest.mark.parametrize("form", ["text", "markdown", "html", "json"])
def test_last_keeps_the_newest_turns(show, form):
    shown = show(showcase(), "--format", form, "--last", "1")
    assert "The reviewer agrees." in shown
    assert "Why is the total wrong?" not in shown
    assert show(showcase(), "--format", form, "--last", "9") == show(showcase(), "--format", form)


def test_json_is_the_session_as_it_is(show):
    shown = everywhere(f"{TOKEN} {MARKUP}")
    assert show(shown, "--format", "json").encode() == portable.dumps(shown)


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_credentials_are_masked_unless_told_not_to(show, form):
    shown = everywhere(f"{'x' * 140} \x1b[1m{TOKEN}")
    assert "a1B2" not in show(shown, "--format", form, "--full")
    assert TOKEN in show(shown, "--format", form, "--no-mask")


def test_no_control_character_gets_through(show):
    shown = everywhere(MARKUP)
    for result in (drawn(shown), *(show(shown, "--format", form, "--full") for form in ("text", "markdown", "html"))):
        assert not re.search(CONTROL, result)


def test_the_terminal_draws_markdown_and_keeps_what_looks_like_html():
    screen = drawn(session(turn("Why?", "Use **this** `Vec<u8>` in <Cart>:\n\n<div>\nblock\n</div>\n\n- one")))
    assert all(words in screen for words in ("Use this Vec<u8> in <Cart>:", "<div> block </div>", "• one"))


def test_markdown_holds_no_markup_from_the_session(show):
    page = MarkdownIt().render(show(everywhere(MARKUP), "--format", "markdown"))
    assert not tags(page) & {"script", "img", "onerror"}
    assert "<p>Last answer</p>" in page


def test_markdown_leaves_code_as_it_was(show):
    answer = "Use `Vec<u8>` in <Cart>:\n\n```html\n<b>x</b>\n```"
    assert answer.replace("<Cart", r"\<Cart") in show(session(turn("Why?", answer)), "--format", "markdown")


def test_the_page_holds_no_markup_from_the_session(show):
    page = show(everywhere(MARKUP), "--format", "html")
    assert not tags(page) & {"script", "img", "onerror", "src"}
    assert {target[:6] for target in re.findall(r'<a href="([^"]*)', page)} == {"#turn-", "http:/"}


@given(sessions())
def test_any_session_can_be_drawn(shown):
    for render in (text.render, markdown.render, html.render):
        assert not re.search(CONTROL, "".join(render(blocks.page(shown))))
    assert not re.search(CONTROL, drawn(shown))


def test_the_name_of_the_output_gives_the_format(show, sandbox):
    for name, start in (("a.html", "<!doctype"), ("a.md", "# Fix"), ("a.json", '{"h2go"'), ("a.txt", "Fix")) * 2:
        assert show(showcase(), "--output", name) == ""
        assert (sandbox.project / name).read_text("utf-8").startswith(start)


def test_output_never_replaces_a_session(show, hub, sandbox):
    native = hub.harness("claude").install(showcase(sandbox.project))[0].path
    for path in ("session.json", native):
        with pytest.raises(RefusedError, match="would be lost"):
            show(showcase(), "--output", path)


@pytest.mark.skipif(not (shutil.which("tmux") and shutil.which("less")), reason="needs tmux and less")
def test_a_long_session_opens_in_the_pager(show, sandbox):
    show(session(*(turn(f"Question {number}", "An **answer**") for number in range(60))))
    with Terminal(sandbox, ["sh", "-c", "h2go show session.json; echo status $?"], size=(80, 24)) as screen:
        assert "Question 59" not in screen.wait_for("Question 0", "An answer")
        screen.type("G")
        screen.wait_for("Question 59")
        screen.type("q")
        screen.wait_for("status 0")


@pytest.fixture
def visit(show, sandbox):
    """Open a session's page in Chromium. Gives the tab, and every address that it asked for."""
    from playwright.sync_api import sync_playwright

    def visit(shown):
        show(shown, "--output", "page.html")
        tab, requests = browser.new_page(), []
        tab.on("request", lambda request: requests.append(request.url))
        tab.route("http*://**", lambda route: route.abort())
        tab.goto((sandbox.project / "page.html").as_uri())
        return tab, requests

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.path.realpath(shutil.which("chromium")))
        yield visit
        browser.close()


@pytest.mark.browser
def test_the_page_in_a_browser(visit):
    shown = showcase()
    shown.turns.append(turn("Show me", "```python\nimport cart\n```"))
    tab, _ = visit(shown)

    def style(selector, name):
        return tab.locator(selector).first.evaluate(f"node => getComputedStyle(node).{name}")

    assert tab.locator("img").evaluate("image => image.naturalWidth") == 1
    assert not tab.locator(".added").is_visible()
    tab.locator("summary", has_text="Edit").click()
    assert tab.locator(".added").inner_text().strip() == "+total = 1"
    assert style(".added", "backgroundColor") != style(".removed", "backgroundColor")
    tab.locator("summary", has_text="Subagent").click()
    tab.locator(".subagent > summary").click()
    assert tab.locator(".subagent .prose").inner_text() == "It is sound."
    tab.locator("nav a", has_text="Show me").click()
    assert tab.locator("section:target .prompt").inner_text() == "Show me"
    assert style(".prose .kn", "color") != style(".prose code", "color")
    light = style("body", "backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert style("body", "backgroundColor") != light
    tab.set_viewport_size({"width": 380, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.browser
def test_the_page_runs_and_fetches_nothing(visit):
    tab, requests = visit(everywhere(MARKUP))
    tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    tab.wait_for_load_state("networkidle")
    assert requests == [tab.url]
    assert tab.title() != "ran"
    assert tab.locator("script, img").count() == 0
    assert "<script>document.title='ran'</script>" in tab.locator(".prompt").first.inner_text()
