"""One self-contained page. It has no script at all, and its policy forbids running or fetching anything."""

from collections.abc import Iterator
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

from h2go_cli.render.blocks import Block, Code, Exchange, Failure, Fold, Image, Page, Prompt, Prose
from h2go_core.text.sanitising import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk", "*": "hunk"}
_MAX_BLOCK = 20_000
"""Characters in a block past which it is not highlighted."""
_MAX_HIGHLIGHTED = 300_000
"""Characters highlighted in answers, and as many in tool calls. Colouring all of a huge session would take a minute."""


def render(page: Page) -> Iterator[str]:
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    title = escape(page.title)
    yield (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta http-equiv="x-dns-prefetch-control" content="off">\n'
        '<meta name="referrer" content="no-referrer">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n"
        f"<header><h1>{title}</h1><p>{''.join(f'<span>{escape(fact)}</span>' for fact in page.facts)}</p></header>\n"
    )
    exchanges = list(page.exchanges)
    outline = "".join(
        f'<li><a href="#turn-{turn.number}"><b>{turn.number}</b><span>{escape(turn.headline)}</span></a></li>'
        for turn in exchanges
    )
    yield f'<nav aria-label="Prompts"><ol>{outline}</ol></nav>\n<main>\n'
    yield from map(_Renderer().exchange, exchanges)
    yield "</main>\n</body>\n</html>\n"


class _Renderer:
    def __init__(self) -> None:
        self._answers, self._calls = _Highlighter(), _Highlighter()
        self._formatter = MarkdownIt("js-default", {"highlight": self._fence, "breaks": True}).disable("image")
        self._formatter.add_render_rule("link_open", _link)

    def exchange(self, exchange: Exchange) -> str:
        anchor = f"turn-{exchange.number}"
        label = f"Turn {exchange.number} · {escape(exchange.author)}".removesuffix(" · ")
        heading = f'<h2><a href="#{anchor}">{label}</a><time>{exchange.time}</time></h2>'
        return f'<section id="{anchor}">{heading}\n{self._blocks([*exchange.prompt, *exchange.answer])}</section>\n'

    def _blocks(self, blocks: list[Block]) -> str:
        return "".join(f"{self._block(block)}\n" for block in blocks)

    def _block(self, block: Block) -> str:
        match block:
            case Prompt():
                return f'<div class="prompt" dir="auto">{escape(block.text, quote=False)}</div>'
            case Prose():
                # An entity or a link may have spelled a control character.
                return f'<div class="prose" dir="auto">{printable(self._formatter.render(block.text))}</div>'
            case Code():
                return f"<pre><code>{self._calls.colour(block.text, block.language)}</code></pre>"
            case Image(uri=""):
                return f'<p class="attachment">{escape(block.caption)}</p>'
            case Image():
                return f'<img src="{block.uri}" alt="{escape(block.caption)}">'
            case Failure():
                return f'<p class="failure">{escape(block.text)}</p>'
            case Fold():
                summary = f"<summary><b>{escape(block.label)}</b><span>{escape(block.subject)}</span></summary>"
                return f'<details class="{block.kind}">{summary}<div>{self._blocks(block.body)}</div></details>'

    def _fence(self, code: str, language: str, attributes: str) -> str:
        return self._answers.colour(code, language)


class _Highlighter:
    def __init__(self) -> None:
        self._left = _MAX_HIGHLIGHTED
        self._formatter = HtmlFormatter[str](nowrap=True)

    def colour(self, code: str, language: str) -> str:
        if language == "diff":
            lines = code.removesuffix("\n").split("\n")
            return "".join(
                f'<span class="line {_DIFF_LINES.get(line[:1], "")}">{escape(line)}\n</span>' for line in lines
            )
        if language and len(code) <= min(self._left, _MAX_BLOCK) and (lexer := _lexer(language.lower())):
            self._left -= len(code)
            return highlight(code, lexer, self._formatter)
        return escape(code, quote=False)


@cache
def _lexer(language: str) -> Lexer | None:
    name = _languages().get(language)
    return get_lexer_by_name(name, stripnl=False) if name else None


@cache
def _languages() -> dict[str, str]:
    """Lexers by alias and by extension. Asking pygments for one that it lacks would search every installed package."""
    lexers = [(names, patterns) for _, names, patterns, _ in get_all_lexers(plugins=False) if names]
    by_extension = {pattern.removeprefix("*."): names[0] for names, patterns in lexers for pattern in patterns}
    return by_extension | {name: name for names, _ in lexers for name in names}


def _link(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    """Only a web address is a link. A path would be looked up on whichever machine opens the page."""
    target = str(tokens[index].attrs["href"])
    if target.lower().startswith(("https://", "http://", "mailto:")):
        return f'<a href="{escape(target)}" rel="noreferrer nofollow">'
    return f'<a title="{escape(target)}">'
