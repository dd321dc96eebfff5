"""Suggestions for a mistyped command or session. Loaded only once a command line has gone wrong."""

from difflib import get_close_matches

from h2go_cli.table import COMMANDS
from h2go_core.catalog import registry
from h2go_core.text.quoting import shell_command

_SYNONYMS = {"help": "--help", "version": "--version", "ls": "list", "find": "search", "resume": "to", "switch": "to"}


def for_command(name: str) -> str:
    harnesses = registry.names()
    pairs = [f"{source}2{target}" for source in harnesses for target in harnesses if source != target]
    if name.lower() in harnesses:
        meant = [f"h2go to {name.lower()}"]
    elif name in _SYNONYMS:
        meant = [f"h2go {_SYNONYMS[name]}"]
    else:
        meant = get_close_matches(name, pairs, 1, 0.85) if "2" in name else get_close_matches(name, COMMANDS, 1)
    return "".join(f" Did you mean {text!r}?" for text in meant)


def for_session(reference: str, command: str | None) -> str:
    """For a SESSION that is a harness's name, or words rather than an id."""
    if reference.lower() in registry.names():
        commands = {"send": f"h2go list --harness {reference}", "to": "h2go to TARGET --from SOURCE"}
        return f"\n{reference} is a harness, not a session. Use `{commands.get(command or '', f'--from {reference}')}`."
    if " " in reference and command == "send":
        return "\nThe session comes first: h2go send SESSION MESSAGE"
    if " " in reference or (reference.isalpha() and reference.strip("abcdef")):
        return f"\nTo find a session by its words: {shell_command(['h2go', 'search', *reference.split()])}"
    return ""
