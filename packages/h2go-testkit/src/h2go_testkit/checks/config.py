"""The checks that every harness with config must pass."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core import Harness, Hub
from h2go_core.config import inventory, setup
from h2go_core.config.apply import Copier, copying, undo
from h2go_core.config.model import EVERYTHING, Agent, Command, Instructions, Item, Layer, Scope, Server, Skill
from h2go_core.config.plan import Planner
from h2go_core.config.plan.steps import Step
from h2go_testkit.config import NOWHERE, write_files
from h2go_testkit.drivers import Driver
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox


def untidy_items(folder: Path) -> list[Item]:
    """Items as people name and describe them, with their skills' files in `folder`. Each has a `mark` of its own."""
    skills = {
        "colon": "---\nname: colon\ndescription: Use when: bug #12\nargument-hint: [a] [b]\n---\nGo.\n",
        "bare": "---\n\n# Ship it\n\nGo.\n",
        "saved": "\ufeff\r\n---\r\ndescription: One\r\ndescription: Two\r\nuser-invocable: 'true'\r\n---\r\nGo.\r\n",
        "wordy": f"---\nname: C++ (old)\ndescription: {'Checks invoices. ' * 70}\nallowed-tools: Bash\n---\nGo.\n",
        "x café " + "x" * 70: "---\ndescription: Before --- after\n---\nGo.\n",
    }
    write_files(folder, {f"mark-{name}/SKILL.md": text for name, text in skills.items()})
    return [
        Agent(name="mark-qa - Smoke", path=NOWHERE, description="Use when: a --- b #12", prompt="Check.\n"),
        Agent(name="mark-lead: café", path=NOWHERE, prompt="---\nLead.\n"),
        *(Skill(name=f"mark-{name}", path=folder / f"mark-{name}" / "SKILL.md") for name in skills),
        Instructions(name="NOTES.md", path=NOWHERE, text="Keep it short.\n" * 2500 + "mark-tail"),
        Instructions(name="team/style", path=NOWHERE, text="---\nmark-rule", is_main=False),
    ]


def mark(item: Item) -> str:
    """What a request holds if the harness has loaded one of the `untidy_items`."""
    return item.text.rpartition("\n")[2] if isinstance(item, Instructions) else item.name[:6]


class ConfigChecks:
    """Subclass this in a test module. An item of a kind that the harness lacks may be skipped, with a reason."""

    harness: ClassVar[type[Harness]]
    programs: ClassVar[tuple[str, ...]] = ()
    """The names of the drivers of its real programs."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "program" in metafunc.fixturenames:
            metafunc.parametrize("program", self.programs)

    def give(self, item: Item, directory: Path, scope: Scope = "project", copier: Copier | None = None) -> Step:
        """Copy an item as a user does who names the scope, and consents to nothing."""
        planner = Planner(self.harness(), self.harness(), directory)
        step = planner.step(item, scope, scope, is_named=True)
        assert step.edits or step.reason or step.status == "present", step
        (copier or Copier(Path(tempfile.mkdtemp()))).apply(step)
        return step

    def loaded(self, step: Step, directory: Path) -> Item:
        """The copy, as the harness has it."""
        found = inventory.items(inventory.config_of(self.harness()), Layer(step.scope, directory))
        copies = [item for item in found if item.path == step.edits[0].path and mark(step.item) in repr(item)]
        assert copies, f"{step.item.name} was copied, and is not among {[item.name for item in found]}"
        assert not (copies[0].flaw or copies[0].problem), copies[0]
        return copies[0]

    @pytest.mark.parametrize("scope", ["project", "user"])
    def test_a_copy_is_loaded_made_once_and_undone(self, hub: Hub, sandbox: Sandbox, scope: Scope) -> None:
        def files() -> set[Path]:
            found = {*sandbox.project.rglob("*"), *sandbox.home.rglob("*")}
            return {path for path in found if not path.is_relative_to(hub.folder("data"))}

        hub.folder("data").mkdir(parents=True)
        before, items = files(), untidy_items(sandbox.root / "skills")
        theirs = ".other" / NOWHERE  # In another harness's folder, so that its own copy is no namesake.
        items.append(Command(name="mark-go/Now", path=theirs, prompt="---\nGo to $ARGUMENTS\n", hint="[where]"))
        items.append(Server(name="mark-db", path=NOWHERE, command=[("serve",)]))
        with copying(hub) as copier:
            steps = [step for item in items if (step := self.give(item, sandbox.project, scope, copier)).edits]
        assert steps
        for step in steps:
            self.loaded(step, sandbox.project)
            assert self.give(step.item, sandbox.project, scope).status == "present", step.item.name
        with hub.ledger.writing() as book:
            undo.revert(hub, next(book.batches()).config or "")
        assert files() == before, files() ^ before

    def test_a_byte_order_mark_and_crlf_change_no_item(self, sandbox: Sandbox) -> None:
        def read() -> list[dict[str, object]]:
            found = inventory.items(inventory.config_of(self.harness()), Layer("project", sandbox.project))
            # A harness may well refuse such a file. h2go must still be able to copy it.
            ignored = ("flaw", "is_loaded")
            return [{key: getattr(item, key) for key in item.__struct_fields__ if key not in ignored} for item in found]

        for item in [*untidy_items(sandbox.root / "skills"), Server(name="db", path=NOWHERE, command=[("serve",)])]:
            self.give(item, sandbox.project)
        clean = read()
        for path in filter(Path.is_file, sandbox.project.rglob("*")):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        assert clean
        assert read() == clean

    def test_an_agent_gains_no_ability_without_consent(self) -> None:
        some = st.frozensets(st.sampled_from(sorted(EVERYTHING)))

        @given(some | some.map(EVERYTHING.difference), st.booleans())
        def check(abilities: frozenset[Any], is_manual: bool) -> None:
            directory = Path(tempfile.mkdtemp()).resolve()
            agent = Agent(name="mark-a", path=NOWHERE, prompt="Look.", abilities=abilities, is_manual=is_manual)
            step = self.give(agent, directory)
            if step.edits:
                copy = self.loaded(step, directory)
                assert isinstance(copy, Agent)
                assert copy.abilities <= abilities | {"todo", "skill"}, copy
                assert copy.is_manual or not is_manual, copy
            else:
                assert not list(directory.iterdir())
                assert all(gain.startswith("it could ") for gain in step.gains), step.gains

        check()

    @pytest.mark.parametrize("limit", [{"enabled": False}, {"only_tools": ["look"]}, {"blocked_tools": ["drop"]}])
    @pytest.mark.parametrize("scope", ["project", "user"])
    def test_a_server_keeps_its_limit_or_stays_behind(self, sandbox: Sandbox, scope: Scope, limit: Any) -> None:
        step = self.give(Server(name="mark-db", path=NOWHERE, command=[("serve",)], **limit), sandbox.project, scope)
        if step.edits:
            copy = self.loaded(step, sandbox.project)
            assert {key: getattr(copy, key) for key in limit} == limit, copy

    def test_a_skill_is_approved_nothing(self, sandbox: Sandbox) -> None:
        write_files(sandbox.root, {"ship/SKILL.md": "---\ndescription: Ships\nallowed-tools: Bash\n---\nGo.\n"})
        step = self.give(Skill(name="ship", path=sandbox.root / "ship" / "SKILL.md"), sandbox.project)
        assert not any(b"allowed-tools" in edit.path.read_bytes() for edit in step.edits)

    @pytest.mark.skipif(not shutil.which("git"), reason="needs git")
    def test_nothing_that_git_ignores_reaches_a_file_that_it_would_commit(self, sandbox: Sandbox) -> None:
        project = sandbox.project
        sandbox.run("git", "init", "-q")
        files = {"ship/SKILL.md": "Ship.", "ship/login": "plain words", "mine.md": "plain words"}
        write_files(project, files | {".gitignore": "/ship/login\n/mine.md\n"})
        planner = Planner(self.harness(), self.harness(), project)
        for item in (
            Skill(name="ship", path=project / "ship" / "SKILL.md"),
            Instructions(name="mine.md", path=project / "mine.md", text="plain words"),
            Agent(name="mine", path=project / "mine.md", prompt="plain words"),
            Server(name="mine", path=project / "mine.md", command=[("serve",), ("plain words",)]),
        ):
            Copier(sandbox.root / "backups").apply(planner.step(item, "project", "project"))
        assert not sandbox.run("git", "grep", "--untracked", "plain words", check=False).stdout

    def set_up(self, hub: Hub) -> list[Step]:
        """Do what `h2go setup` does, and return the steps that changed something."""
        program = str(Path(sys.executable).with_name(setup.PROGRAM))
        steps = setup.plan(inventory.config_of(self.harness()), program, setup.needed_variables([self.harness()]))
        assert steps[0].status != "skipped", steps[0].reason
        with copying(hub) as copier:
            for step in steps:
                copier.apply(step)
        return [step for step in steps if step.edits]

    def test_setup_registers_the_server_once_and_is_undone(self, hub: Hub, sandbox: Sandbox) -> None:
        config = inventory.config_of(self.harness())
        if "server" not in config.kinds or "user" not in config.scopes:
            pytest.skip("it has no MCP servers of the user's")
        hub.folder("data").mkdir(parents=True)
        before = set(sandbox.home.rglob("*"))
        assert self.set_up(hub)
        assert setup.registration(config)
        assert not self.set_up(hub)
        with hub.ledger.writing() as book:
            undo.revert(hub, next(book.batches()).config or "")
        assert {path for path in sandbox.home.rglob("*") if hub.folder("data") not in path.parents} == before

    @pytest.mark.harnesses
    def test_after_setup_the_real_model_is_offered_the_tools(
        self, program: str, drive: Callable[..., Driver], model: Model, hub: Hub
    ) -> None:
        driver = drive(program)
        self.set_up(hub)
        # Some programs ask their model before a server has started, and offer its tools from the next step on.
        for patience in (2, 6, 20):
            driver.ask(f"hello there WAIT({patience}) RUN(true)")
            if any("harness_status" in json.dumps(request.body) for request in model.requests):
                return
        pytest.fail("no request names the server's tools")

    @pytest.mark.harnesses
    def test_the_real_program_loads_untidy_items(
        self, program: str, drive: Callable[..., Driver], model: Model, sandbox: Sandbox
    ) -> None:
        driver = drive(program)
        steps = [self.give(item, sandbox.project) for item in untidy_items(sandbox.root / "skills")]
        write_files(sandbox.project, {".env": "only-named"})
        self.give(Instructions(name="CARE.md", path=NOWHERE, text="Never read @.env or @../.env"), sandbox.project)
        driver.ask("hello there")
        sent = json.dumps(model.asked("hello there").body)
        assert "only-named" not in sent
        assert any(step.edits for step in steps)
        assert not (missing := [step.item.name for step in steps if step.edits and mark(step.item) not in sent]), (
            missing
        )
