"""In OpenCode the last rule that matches wins. Whatever its settings hold, a copy loosens nothing and is undone."""

import json
from fnmatch import fnmatchcase
from itertools import product

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from h2go_core.config import plan
from h2go_core.config.apply import Copier, undo
from h2go_testkit.config import write_files

PATTERNS = ["*", "git *", "git push *", "git push -f *", "* -f *", "rm *"]
COMMANDS = ["ls", "git log", "git push a", "git push -f a", "rm -f a", "rm a"]
LEVELS = ["allow", "ask", "deny"]

effects = st.sampled_from(LEVELS)
tables = st.dictionaries(st.sampled_from(PATTERNS), effects, min_size=1, max_size=3)
opencode = st.dictionaries(st.sampled_from(["bash", "*"]), effects | tables)
claude = st.dictionaries(st.sampled_from(["ask", "deny"]), st.lists(st.sampled_from(PATTERNS), max_size=2))


def level(files, command):
    """How strict it is about a command, by the rules of the files in turn."""
    found = "allow"
    for table in (table for permission in files for table in permission.values()):
        for pattern, effect in table.items() if isinstance(table, dict) else [("*", table)]:
            found = effect if fnmatchcase(command, pattern) else found
    return LEVELS.index(found)


def merged(weak, strong):
    """As 1.x was seen to do. 2.x takes the files in turn."""
    if isinstance(weak, dict) and isinstance(strong, dict):
        return {key: merged(weak.get(key), strong.get(key, weak.get(key))) for key in weak | strong}
    return strong


@given(held=st.tuples(opencode, opencode), wanted=st.tuples(claude, claude))
def test_a_copied_rule_holds_and_loosens_nothing(hub, sandbox, held, wanted):
    files = [sandbox.home / ".config/opencode/opencode.json", sandbox.project / "opencode.json"]
    for path, permission, folder, lists in zip(files, held, (sandbox.home, sandbox.project), wanted, strict=True):
        write_files(path.parent, {path.name: json.dumps({"permission": permission}, indent=2)})
        rules = {effect: [f"Bash({pattern})" for pattern in patterns] for effect, patterns in lists.items()}
        write_files(folder, {".claude/settings.json": json.dumps({"permissions": rules})})
    before = [path.read_bytes() for path in files]

    def new_steps():
        steps = plan.Planner(hub.harness("claude"), hub.harness("opencode"), sandbox.project).plan(kinds=["permission"])
        return [step for step in steps if step.status == "new"]

    steps, copier = new_steps(), Copier(sandbox.root / "backups")
    for step in steps:
        copier.apply(step)

    now = [json.loads(path.read_bytes())["permission"] for path in files]
    views = [(held, now, "project"), ([merged(*held)], [merged(*now)], "project"), (held[:1], now[:1], "user")]
    for (old, new, scope), command in product(views, COMMANDS):
        rules = [step.item for step in steps if step.scope == scope and fnmatchcase(command, step.item.pattern)]
        assert level(new, command) >= max([level(old, command), *(LEVELS.index(rule.effect) for rule in rules)])
    assert not new_steps()
    undo.revert(hub, msgspec.json.encode(copier.copied).decode())
    assert [path.read_bytes() for path in files] == before
