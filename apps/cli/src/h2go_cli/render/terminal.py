"""A transcript in a terminal: Markdown drawn by rich, in the terminal's own colours, through a pager."""

import os
from collections.abc import Iterator

import click
from markdown_it import MarkdownIt
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import CodeBlock, Markdown
from rich.padding import Padding
from rich.rule import Rule
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from h2go_cli import layout
from h2go_cli.render.blocks import Block, Code, Failure, Fold, Image, Page, Prompt, Prose
from h2go_cli.render.text import MARKS, spaced
from h2go_core.text.sanitising import printable

_COLOURS = {"call": "green", "failed": "red", "aside": "dim", "compaction": "yellow", "subagent": "magenta"}
_THEME = Theme({"markdown.code": "cyan"})  # rich's own has a black background.
_PARSER = MarkdownIt("js-default").disable("image")
_MAX_BLOCK = 50_000
"""Characters past which a block is printed as it is, since styling it would hold up the pager."""


class _Fence(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(_block(Code(self.text.plain.rstrip(), self.lexer_name)), (0, 0, 0, 2), expand=False)


class _Markdown(Markdown):
    elements = Markdown.elements | {"fence": _Fence, "code_block": _Fence}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)  # rich's parser would drop whatever looks like HTML.


def display(page: Page, pager: bool) -> None:
    pieces, colour = render(page, min(layout.columns(), 120)), layout.has_colour()
    if pager:
        os.environ.setdefault("LESS", "FRX")  # As git does: what fits on the screen is just printed.
        click.echo_via_pager(pieces, color=colour)
    else:
        for piece in pieces:
            click.echo(piece, nl=False, color=colour)


def render(page: Page, width: int) -> Iterator[str]:
    console = Console(width=width, theme=_THEME)
    yield _draw(console, Group(Text(page.title, "bold"), Text(" · ".join(page.facts), "dim")))
    for exchange in page.exchanges:
        heading = Text(exchange.heading, "dim")
        yield f"\n{_draw(console, Rule(heading, style='dim', align='left'))}"
        for has_gap, block in spaced([*exchange.prompt, *exchange.answer]):
            yield "\n" * has_gap + _draw(console, _block(block))


def _draw(console: Console, renderable: RenderableType) -> str:
    # Markdown can spell a control character as an entity or in a link, so the text is cleaned again once decoded.
    return "".join(
        style.render(printable(text), color_system=ColorSystem.STANDARD) if style else printable(text)
        for text, style, _ in console.render(renderable)
    )


def _block(block: Block) -> RenderableType:
    match block:
        case Prose() | Code() if len(block.text) > _MAX_BLOCK:
            return Text(block.text)
        case Prompt():
            return Text(block.text, "bold cyan")
        case Prose():
            return _Markdown(block.text)
        case Code(language=""):
            return Text(block.text, "dim")
        case Code():
            return Syntax(block.text, block.language, theme="ansi_dark", word_wrap=True)
        case Image():
            return Text(f"[{block.caption}]", "dim")
        case Failure():
            return Text(f"! {block.text}", "red")
        case Fold():
            label = (f"{MARKS[block.kind]} {block.label}  ", _COLOURS[block.kind])
            line = Text.assemble(label, (block.subject, "dim"), no_wrap=True, overflow="ellipsis")
            return Group(line, *(Padding(_block(inner), (0, 0, 0, 4), expand=False) for inner in block.body))
