"""Plain text for a pipe or a file. What was said stays as it was written, unwrapped, so that grep finds it."""

from collections.abc import Iterator

from h2go_cli.render.blocks import Block, Code, Failure, Fold, Image, Page, Prompt, Prose

MARKS = {"call": "▸", "failed": "✗", "aside": "·", "compaction": "≡", "subagent": "↳"}


def render(page: Page) -> Iterator[str]:
    yield f"{page.title}\n{' · '.join(page.facts)}\n"
    for exchange in page.exchanges:
        yield f"\n── {exchange.heading} ──\n\n{_blocks([*exchange.prompt, *exchange.answer])}\n"


def spaced(blocks: list[Block]) -> Iterator[tuple[bool, Block]]:
    """Each block, and whether a blank line goes before it. Folded lines sit together."""
    was_folded = False
    for number, block in enumerate(blocks):
        is_folded = isinstance(block, Fold) and not block.body
        yield number > 0 and not (is_folded and was_folded), block
        was_folded = is_folded


def _blocks(blocks: list[Block]) -> str:
    return "\n".join("\n" * has_gap + _block(block) for has_gap, block in spaced(blocks))


def _block(block: Block) -> str:
    match block:
        case Prompt():
            return _indent(block.text, "> ")
        case Prose() | Code():
            return block.text
        case Image():
            return f"[{block.caption}]"
        case Failure():
            return f"! {block.text}"
        case Fold():
            line = f"{MARKS[block.kind]} {block.label}  {block.subject}".rstrip()
            return f"{line}\n{_indent(_blocks(block.body), '    ')}" if block.body else line


def _indent(text: str, margin: str) -> str:
    return margin + text.replace("\n", f"\n{margin}")
