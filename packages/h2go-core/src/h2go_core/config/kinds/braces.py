"""Commands whose prompts have `{{args}}` for the arguments, `!{command}` for its output and `@{path}` for a file."""

import re
from collections.abc import Iterator
from pathlib import Path

from h2go_core.config import problems
from h2go_core.config.kinds import markdown, prompts
from h2go_core.config.model import Command, Unsupported, left_out
from h2go_core.config.syntax import documents, frontmatter

ARGUMENTS = "{{args}}"
_PLAIN_COMMAND = r"(?<!\S)!\{([^{}`]+)\}"
_INJECTION = r"[!@]\{(?:[^{}]|\{\{args\}\})*\}"


def toml_commands(folder: Path) -> Iterator[Command]:
    for name, path in markdown.files(folder, ".toml"):
        command = Command(name=name, path=path)
        with problems.recorded_on(command):
            documents.require(path)
            fields = documents.load(path)
            if not isinstance(fields.get("prompt"), str):
                raise Unsupported("it has no prompt")
            command.description = frontmatter.text(fields, "description")
            command.notes += left_out(fields, {"prompt", "description"})
            parse(command, documents.plain(fields["prompt"]))
        yield command


def parse(command: Command, text: str) -> None:
    """A `!{command}` with arguments stays text, since other harnesses would not quote them for the shell."""
    if not re.search(prompts.SHELL_AS_WORD, text) and re.search(_PLAIN_COMMAND, text):
        text, command.shell = re.sub(_PLAIN_COMMAND, r"!`\1`", text), "asks"
    pieces = text.split(ARGUMENTS)
    command.prompt, literals, start = "$ARGUMENTS".join(pieces), set[int](), 0
    for piece in pieces:
        literals |= {start + match.start() for match in re.finditer(r"\$(?:ARGUMENTS|\d)", piece)}
        start += len(piece) + len("$ARGUMENTS")
    command.literals = frozenset(literals)
    for found in re.findall(_INJECTION, text):
        command.variables[found.replace(ARGUMENTS, "$ARGUMENTS")] = "other"


def spell(command: Command, notes: list[str]) -> str:
    """The reverse of `parse`. The harness asks before it runs a command."""
    foreign = command.prompt
    for own in (text for text in command.variables if text[:2] in ("!{", "@{")):
        foreign = foreign.replace(own, "")
    if found := re.search(r"[!@]\{|\{\{args\}\}", foreign):
        raise Unsupported(f"it holds {found[0]} as plain text, which the target would act on")
    text = prompts.spell(command, command.first, arguments=ARGUMENTS)
    if prompts.last_word(command):
        notes.append("the target fills in no single words; the model sees all arguments after the prompt")
        text += f"\n\nThe arguments are: {ARGUMENTS}\n" if ARGUMENTS in text else ""
    if command.shell != "text":
        text = re.sub(
            r"(?<!\S)!`([^`{}]+)`", lambda run: run[0] if re.search(r"\$\d", run[1]) else f"!{{{run[1]}}}", text
        )
        if re.search(prompts.SHELL_AS_WORD, text):
            notes.append("the target does not run its !`commands` that have arguments or braces; the model sees them")
    return prompts.without_variables(command, text, notes) if foreign == command.prompt else text
