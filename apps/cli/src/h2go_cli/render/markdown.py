"""A Markdown document, safe to paste where Markdown is rendered: it holds no HTML or image from the session."""

import re
from collections.abc import Iterator
from html import escape

from markdown_it import MarkdownIt

from h2go_cli.render.blocks import Block, Code, Failure, Fold, Image, Page, Prompt, Prose

_PARSER = MarkdownIt("commonmark").enable("table")


def render(page: Page) -> Iterator[str]:
    yield f"# {_escaped(page.title)}\n\n{_escaped(' · '.join(page.facts))}\n"
    for exchange in page.exchanges:
        yield f"\n## Turn {_escaped(exchange.heading)}\n\n{_blocks([*exchange.prompt, *exchange.answer])}\n"


def _blocks(blocks: list[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Prompt():
            return _safe_markdown(block.text, margin="> ")
        case Prose():
            return _safe_markdown(block.text)
        case Code():
            return _fenced(block.text, block.language if block.language.isalnum() else "")
        case Image():
            return f"*Attached: {_escaped(block.caption)}*"
        case Failure():
            return f"**Error:** {_escaped(' '.join(block.text.split()))}"
        case Fold():
            label = f"<b>{escape(block.label)}</b>{' (failed)' * (block.kind == 'failed')}"
            subject = f" <code>{escape(block.subject)}</code>" if block.subject else ""
            return f"<details><summary>{label}{subject}</summary>\n\n{_blocks(block.body)}\n\n</details>"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def _safe_markdown(text: str, margin: str = "") -> str:
    """The text as Markdown that cannot affect what follows: unchanged, else with tags escaped, else as code."""
    escaped = re.sub(
        r"(?ms)^ *```.*?(?:^ *```|\Z)|`[^`\n]*`|\\.|(<|(?<=!)\[)", lambda m: f"\\{m[1]}" if m[1] else m[0], text
    )
    forms = (margin + form.replace("\n", f"\n{margin}") for form in (text, escaped))
    return next(filter(_is_inert, forms), None) or margin + _fenced(text).replace("\n", f"\n{margin}")


def _is_inert(markdown: str) -> bool:
    if not any(sign in markdown for sign in ("<", "![", "```", "~~~", "]:")):
        return True
    definitions: dict[str, object] = {}
    tokens = _PARSER.parse(f"{markdown}\n\n---", definitions)
    kinds = {inner.type for token in tokens for inner in (token, *(token.children or ()))}
    # An open fence swallows the rule at the end, and a link's definition could turn text elsewhere into an image.
    return tokens[-1].type == "hr" and not definitions and not kinds & {"html_block", "html_inline", "image"}
