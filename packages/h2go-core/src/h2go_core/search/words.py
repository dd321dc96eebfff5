"""What counts as the same word, in a session and in a query."""

import re
import unicodedata
from functools import cache

from msgspec import Struct

# Thai and Lao, Burmese, Korean, Khmer, Japanese and Chinese. Each of their characters is a word, and a run a phrase.
_UNSPACED = ((0xE00, 0xEFF), (0x1000, 0x11FF), (0x1780, 0x17FF), (0x2E80, 0x9FFF), (0x20000, 0x3FFFF))
_LETTER = r"[^\0-/:-`{-\x7f]"
_GAP = r"[\0-/:-`{-\x7f]"


def fold(text: str) -> str:
    """In lower case, without accents, and with only ASCII between words, as SQLite's `ascii` tokenizer wants it."""
    if not text.isascii():
        text = re.sub(r"[^\0-\x7f][^\0-\x7f]*", lambda run: "".join(map(fold_character, run[0])), text)
    return text.lower()


@cache
def fold_character(character: str) -> str:
    return "".join(map(_fold_decomposed, unicodedata.normalize("NFKD", character.casefold()).casefold()))


def _fold_decomposed(character: str) -> str:
    if "\u0300" <= character <= "\u036f" or "\ufe00" <= character <= "\ufe0f":
        return ""
    if unicodedata.category(character)[0] not in "LNM":
        return " "
    return f" {character} " if any(low <= ord(character) <= high for low, high in _UNSPACED) else character


class Term(Struct, frozen=True):
    """One thing that a session must hold. `src/cart.py` is the words src, cart and py in a row."""

    words: tuple[str, ...]
    is_prefix: bool = False
    """Whether the last word may go on, so that "migrat" finds "migrations"."""
    literal: str = ""
    """For a term such as `=>` or `c++`, whose punctuation matters: its exact text, with ASCII in lower case."""

    @property
    def expression(self) -> str:
        """For FTS5. Words hold no punctuation, so nothing in them is syntax."""
        return f'"{" ".join(self.words)}"{"*" * self.is_prefix}'

    @property
    def pattern(self) -> str:
        """For folded text. Looking behind after the first word lets `re` skip ahead to that word."""
        first, *rest = self.words
        following = "".join(f"{_GAP}++{word}" for word in rest)
        end = f"{_LETTER}*" if self.is_prefix else f"(?!{_LETTER})"
        return f"{first}(?<!{_LETTER}{first}){following}{end}"


def parse(query: str) -> list[Term]:
    """Words, and phrases in double quotes. There are no operators, so no query is malformed."""
    terms = []
    for phrase, word in re.findall(r'["“]([^"“”]+)["”]|(\S+)', query):
        typed = (phrase or word).strip()
        words = tuple("".join(c if c.isalnum() or not c.isascii() else " " for c in fold(typed)).split())
        if words and not typed.endswith(("++", "#")):
            terms.append(Term(words, is_prefix=not phrase and len(words[-1]) >= 3))
        elif typed:
            terms.append(Term(words, literal=typed.encode(errors="replace").lower().decode()))
    # Stray punctuation among words, such as a dash, is not something to look for.
    meant = [term for term in terms if term.words or len(term.literal.encode()) > 1]
    return list(dict.fromkeys(meant or terms))
