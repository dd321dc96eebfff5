"""Keeping what is private out of files that git would commit, unless the user named their scope."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from h2go_core.config import masking
from h2go_core.config.edits import Edit, File
from h2go_core.config.model import (
    Kind,
    Scope,
    Server,
    Unsupported,
)
from h2go_core.config.plan import preview
from h2go_core.config.plan.side import Side
from h2go_core.config.plan.steps import Step, held_by
from h2go_core.config.repository import Dotfiles, Repository
from h2go_core.files import git
from h2go_core.text.secrets import mask


class Privacy:
    def __init__(self, source: Side) -> None:
        self._source, self.directory = source, source.directory
        self._repository = Repository(source.directory, source.config.environment)
        self._asked: set[tuple[Kind, Scope]] = set()
        self._repositories: dict[Path, Repository] = {}
        self._dotfiles = Dotfiles(source.config.environment)

    def is_shared(self, step: Step) -> bool:
        """Whether its item is in a file of the project that others see."""
        with suppress(Unsupported):
            return step.origin == "project" and not self._repository.private([step.item.path, *step.item.origins])
        return False

    def guard(self, step: Step, is_named: bool) -> None:
        """Refuse a step that would expose its item, or take a skill's private files out of it."""
        item, repository = step.item, self._repository
        step.has_secret = masking.has_secret(item) if isinstance(item, Server) else any(map(_has_secret, step.edits))
        if step.scope != "project":
            self._guard_own_files(step, is_named)
        if step.scope == "user":
            return
        within = (edit.path for edit in step.edits if edit.path.is_relative_to(self.directory))
        if outside := [path for path in within if step.scope == "project" and not repository.holds(path)]:
            step.notes.append(f"{outside[0].name} is a link to {outside[0].resolve()}, outside the project")
        if is_named and not step.has_secret:
            if step.origin != "project" and step.scope == "project":
                step.notes.append("it goes from a private file into the project's, which others may see")
            return
        # The local scope's files outside the project are the user's own.
        paths = [edit.path for edit in step.edits if step.scope == "project" or repository.holds(edit.path)]
        own = [item.path, *item.origins]
        if (item.kind, step.origin) not in self._asked:  # One run of git answers for all items of the kind.
            repository.private(other.path for other in self._source.items(item.kind, step.origin))
            self._asked.add((item.kind, step.origin))
        private = repository.private([*own, *(edit.origin for edit in step.edits if edit.origin)])
        causes = [path for path in (*own, step.edits[0].origin) if path in private or step.origin != "project"]
        exposed = repository.committable(paths) if causes or private else set()
        if causes and exposed:
            step.is_private = True
            if is_named:
                advice = "use a variable, or copy it with --to-scope user"
                raise Unsupported(f"it seems to hold a secret, which would move from a private file to git; {advice}")
            advice = f"--to-scope user keeps it private, and --to-scope {step.scope} shares it"
            why = f"is private, and git would commit the copy; {advice}"
            step.shared_reason = f"its file {why}" if causes[0] == item.path else ""
            raise Unsupported(f"{causes[0]} {why}")
        left = [e for e in step.edits if e.origin in private and e.path in exposed and (not is_named or _has_secret(e))]
        if left:
            shown = ", ".join(edit.path.name for edit in left[:5]) + (" and more" if len(left) > 5 else "")
            step.notes.append(f"left out, since git ignores them here and would commit their copies: {shown}")
            step.edits = [edit for edit in step.edits if edit not in left]
            step.held = held_by(step.edits)

    def _guard_own_files(self, step: Step, is_named: bool) -> None:
        """A file of the user's own may really lie in a repository: one for dotfiles, or a project that it links to.

        Naming its scope is not enough, since that is how users keep an item private.
        """
        for edit in (edit for edit in step.edits if step.scope == "user" or not self._repository.holds(edit.path)):
            real = edit.path.resolve()
            root, private = next(((root, found) for root, found in self._exposed(step, edit) if found), (None, []))
            if not private:
                continue
            step.is_private = True
            why = f"git would commit its copy, which lands in {real}"
            if step.has_secret:
                raise Unsupported(f"it seems to hold a secret, and {why}; use a variable")
            if not is_named:
                advice = f"--to-scope {step.scope} with --widen shares it"
                step.shared_reason = f"its file is private, and its copy would be committed in {root}; {advice}"
                raise Unsupported(f"{private[0]} is private, and {why}; {advice}")
            step.gains.append(f"it could be seen by others, since {why}")
            return

    def _exposed(self, step: Step, edit: Edit) -> Iterator[tuple[Path, list[Path]]]:
        """Each repository that would take an edit, with the private files whose content it would then get."""
        real = edit.path.resolve()
        for folder in self._dotfiles.tracking(real):
            yield folder, [path for path in self._private(step, edit) if folder not in self._dotfiles.tracking(path)]
        if not (root := git.root(real.parent)):
            return
        there = self._repositories.setdefault(root, Repository(root, self._source.config.environment))
        if there.committable([real]):
            private = self._private(step, edit)
            foreign, is_tracked = there.private(private), there.tracks(real)
            yield root, [it for it in private if it in foreign or (is_tracked and not there.tracks(it.resolve()))]

    def _private(self, step: Step, edit: Edit) -> set[Path]:
        own = [step.item.path, *step.item.origins, *filter(None, [edit.origin])]
        return self._repository.private(own) if step.origin == "project" else set(own)


def _has_secret(edit: Edit) -> bool:
    text = preview.text(edit.value)
    return mask(text) != text or (isinstance(edit.slot, File) and edit.path.name in (".env", ".env.local"))
