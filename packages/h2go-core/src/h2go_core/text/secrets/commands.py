"""Passwords and cookies in the options of well-known programs, on a command line or in a JSON list of arguments."""

import re
from collections.abc import Iterator

from h2go_core.text.secrets.haystack import Haystack
from h2go_core.text.secrets.syntax import cookies
from h2go_core.text.secrets.values import VALUE, Span, is_mixed, is_placeholder

# How a program's name starts, how it goes on, and the options that take a credential.
_PROGRAMS = {
    "curl": ("", "-[sSLkfiv]{0,6}[uUb]|--user|--proxy-user|--cookie"),
    "http": (r"s?(?= -| [A-Z]{3,7} )", "-a|--auth"),
    "mysql": ("[a-z]{0,8}", "-p"),
    "mariadb": ("(?:-[a-z]{1,8})?", "-p"),
    "mongo": ("[a-z]{0,8}", "-p"),
    "sshpass": (r"""(?=[\s"',:\[]{1,40}+(?:args[\s":\[]{1,40}+)?-p)""", "-p"),
    "login": ("", "-p"),  # As in `docker login`, `az login` and `helm registry login`.
    "cqlsh": ("", "-p"),
    "cypher-shell": ("", "-p"),
    "7z": ("[az]?", "-p"),
    "zip": ("", "-P"),
    "unzip": ("", "-P"),
    "sqlcmd": ("", "-P"),
    "ipmitool": ("", "-P"),
    "mosquitto_": ("[ps]ub", "-P"),
    "redis-cli": ("", "-a|--pass"),
    "ldap": ("[a-z]{3,6}", "-w"),
    "keytool": ("", "-(?:src|dest)?(?:store|key)pass"),
}
_END = r"""(?<![\\,\[])(?<![\\,\[]\r)\n| && | \|\|? |; """
"""The end of a command. A line goes on after a backslash, and so does a list after a comma."""
_GAP = r"""(=|\\?["'],\s{0,40}+|[ \t]{0,20}+)"""


def spans(haystack: Haystack) -> Iterator[Span]:
    text = haystack.text
    for program, (rest, _) in _PROGRAMS.items() if "-" in text else ():
        if haystack.has(program):
            literal = re.escape(program)
            name = re.compile(rf"""{literal}(?:(?<![\w-]{literal})|(?<=\\n{literal})){rest}(?:\.exe)?(?=[\s"'\\])""")
            end = 0
            while found := name.search(text, end):
                stop = re.compile(_END).search(text, found.end())
                end = stop.start() if stop else len(text)
                yield from _options(text, program, found.end(), end)


def _options(text: str, program: str, at: int, end: int) -> Iterator[Span]:
    pattern = re.compile(rf"""(?<=[\s"'])({_PROGRAMS[program][1]}){_GAP}""")
    while option := pattern.search(text, at, end):
        at, (name, gap) = option.end(), option.groups()
        value = re.compile(VALUE).match(text, at)
        if not value or (len(name) > 2 and name[1] == "-" and not gap):
            continue
        group = value.lastindex or 0
        start, at = value.span(group)
        literal = value[group] if group < 4 else value[group].rstrip(";")
        if program == "curl" and name.endswith(("b", "cookie")):
            yield from cookies(text, start, at)
            continue
        if program in ("curl", "http"):
            user, colon, password = literal.partition(":")
            if password:
                start, literal = start + len(user) + 1, password
            elif not (colon or (len(user) >= 16 and is_mixed(user))):  # A token may take the user's place.
                continue
            else:
                literal = user
        elif gap and program in ("mysql", "mariadb", "7z") and not is_mixed(literal):
            continue  # These ask for a password that is not attached, and the next word is a database or a file.
        if literal and not (gap and literal.startswith("-") and group == 4) and not is_placeholder(literal, group < 4):
            yield start, start + len(literal)
        # The `-p` of the command that sshpass runs is a port.
        if program == "sshpass" and (at := text.find("sshpass", at, end)) < 0:
            return
