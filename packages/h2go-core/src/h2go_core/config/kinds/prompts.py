"""What a harness fills in or runs in the text of a command or a skill: arguments, variables and !`commands`."""

import re
from collections.abc import Callable

from h2go_core.config.model import Command, Prompted, Unsupported

SHELL = r"!`[^`]+`"
SHELL_AS_WORD = r"(?<!\S)!`[^`]+`|```![^`]*```"
"""For a harness that runs only what starts a word, and blocks too."""
UNFILLED = "the target does not fill in its arguments; the model sees them after the prompt"
_DOLLAR = r"\$(?:ARGUMENTS(?:\[(?P<index>\d{1,6})\])?|(?P<number>\d+))"


def parse(command: Command, body: str, first: int | None, escape: str = "") -> None:
    """Give a command its prompt. `first` is the number of the first word, where the source fills words in.

    `escape` matches the source's way to write a dollar sign that is plain text. A number that looks like an amount
    is plain text too: `$500`, `$1.50`, or a `$7` where there is no `$6`.
    """
    lone = {int(digit) for digit in re.findall(r"\$(\d)(?!\w|[.,]\d)", body)}
    last = (first or 0) + max(3, len(command.hint.split())) - 1
    while last + 1 in lone:
        last += 1
    pieces, done, length, literals = [], 0, 0, set()
    for match in re.finditer(rf"(?P<escape>{escape or '(?!)'})(?=\d|ARGUMENTS)|{_DOLLAR}", body):
        number = match["index"] or match["number"]
        is_amount = match["number"] and (len(number) > 1 or re.match(r"\w|[.,]\d", body[match.end() : match.end() + 2]))
        is_word = number and first is not None and not is_amount and (match["index"] or first <= int(number) <= last)
        text = "$" if match["escape"] else f"${int(number) + 1 - (first or 0)}" if is_word else match[0]
        length += match.start() - done
        if match["escape"] or (match["number"] and not is_word):
            literals.add(length)
        pieces += [body[done : match.start()], text]
        done, length = match.end(), length + len(text)
    command.prompt, command.literals, command.first = (
        "".join([*pieces, body[done:]]),
        frozenset(literals),
        1 if first is None else first,
    )


def spell(
    command: Command, first: int, literal: Callable[[str], str] = str, arguments: str = "$ARGUMENTS", word: str = ""
) -> str:
    """The prompt for a harness that counts words from `first`. `literal` protects text that it would fill in.

    `word` takes the place of every placeholder for a word.
    """

    def spelled(match: re.Match[str]) -> str:
        if match.start() in command.literals:
            return literal(match[0])
        return (word or f"${int(match[1]) - 1 + first}") if match[1] else arguments

    return re.sub(r"\$(?:ARGUMENTS|(\d{1,6}))", spelled, command.prompt)


def last_word(command: Command) -> int:
    """The number of its highest placeholder for a word; 0 if it has none."""
    found = re.finditer(r"\$(\d{1,6})", command.prompt)
    return max((int(match[1]) for match in found if match.start() not in command.literals), default=0)


def spell_by_word(command: Command, first: int, literal: Callable[[str], str], notes: list[str]) -> str:
    """As `spell`, for a harness in which no placeholder takes the words after its own."""
    last = last_word(command) if command.takes_rest else 0
    if last == 1:
        return spell(command, first, literal, word="$ARGUMENTS")
    prompt, word = spell(command, first, literal), f"${last - 1 + first}"
    if not last:
        return prompt
    if any(word in run for run in re.findall(SHELL, prompt)):
        raise Unsupported(f"its ${last} gives a !`command` all further words, and the target would give it only one")
    notes.append(f"its ${last} takes all further words, which the target cannot say; a last line gives the model those")
    return f'{prompt.rstrip()}\n\nAbove, "{word}" stands for all from that word to the end of: $ARGUMENTS\n'


def as_text(command: Command, notes: list[str], arguments: str = "$ARGUMENTS") -> str:
    """The prompt for a harness that fills in no words and runs nothing. Words keep the source's numbers."""
    unfilled = r"\$\d|\$ARGUMENTS" if arguments == "$ARGUMENTS" else r"\$\d"
    if any(match.start() not in command.literals for match in re.finditer(unfilled, command.prompt)):
        notes.append(UNFILLED)
    note_shell(command, notes)
    return spell(command, command.first, arguments=arguments)


def note_shell(item: Prompted, notes: list[str]) -> None:
    """For a target that runs nothing."""
    if item.shell != "text" and re.search(SHELL_AS_WORD, item.prompt):
        notes.append("the target does not run its !`commands`; the model sees them as text")


def commands(text: str, pattern: str = SHELL) -> str:
    """The first few !`commands` of a text, to name in a question. Empty if it has none."""
    found = list(dict.fromkeys(" ".join(match.removeprefix("!").split())[:200] for match in re.findall(pattern, text)))
    return ", ".join(found[:5]) + (f" and {len(found) - 5} more" if len(found) > 5 else "")


def without_variables(item: Prompted, text: str, notes: list[str], folder: str = "") -> str:
    """Fill in the source's own variables, for a target that has none. `folder` is that of a skill's copy."""
    values = {"project": ".", "folder": folder}
    for variable, meaning in item.variables.items():
        if values.get(meaning):
            text = text.replace(variable, values[meaning])
    notes += unfilled(item, text)
    return text


def unfilled(item: Prompted, text: str) -> list[str]:
    """A note on the source's own variables that are still in a text."""
    left = [variable for variable in item.variables if variable in text]
    return [f"the target does not fill in {', '.join(left)}, which stays as text"] if left else []
