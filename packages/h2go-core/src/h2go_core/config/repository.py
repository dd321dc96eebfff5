"""Keeping what is private out of files that git would commit. It goes by where a thing came from, not by its shape."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from h2go_core.config import projects
from h2go_core.config.model import Unsupported
from h2go_core.environment import Environment
from h2go_core.files import git
from h2go_core.processes import programs

_MOST_FOLDERS = 20_000
"""Outside a repository, the project may be any folder, however large."""
_BARE = (
    ".*",
    "*[Dd]ot*",
    "*.git",
    ".config/*",
    ".config/vcsh/repo.d/*",
    ".local/share/*",
    ".local/share/yadm/repo.git",
)
"""Where in the home people keep a bare repository for their dotfiles. Looking into every folder makes macOS ask."""


class Repository:
    """A project as git sees it. Git is asked about each file once."""

    def __init__(self, directory: Path, environment: Environment) -> None:
        self.root, self._environment = projects.root(directory, environment), environment
        self._is_ignored: dict[Path, bool] = {}

    def private(self, paths: Iterable[Path]) -> set[Path]:
        """Those that lie outside the project or that git ignores, as a link or as the file behind it."""
        forms = {path: {path.resolve(), path.parent.resolve() / path.name} for path in paths}
        ignored = self._ignored(form for both in forms.values() for form in both)
        return {path for path, both in forms.items() if both & ignored or not self.holds(path)}

    def committable(self, paths: Iterable[Path]) -> set[Path]:
        """Those that git is not told to ignore, whether they exist or not."""
        real = {path: path.resolve() for path in paths}
        ignored = self._ignored(real.values())
        return {path for path in real if real[path] not in ignored}

    def tracks(self, path: Path) -> bool:
        """Whether git would commit it whatever a .gitignore says."""
        if not (repository := git.root(path.parent)):
            return False
        done = _git(self._environment, repository, "--literal-pathspecs", "ls-files", "--", str(path))
        if done is None or done.code < 0:
            raise Unsupported(
                f"git {'did not answer' if done else 'is not installed'}, so the copy may not stay private"
            )
        return bool(done.output)

    def folders(self) -> set[Path]:
        """The folders of the project that hold something which git does not ignore, or all outside a repository."""
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        done = _git(self._environment, self.root, *listing) if git.root(self.root) == self.root else None
        if done is None or done.code:
            return set(islice(_walk(self.root), _MOST_FOLDERS))
        names = {os.path.dirname(os.fsdecode(name)) for name in done.output.split(b"\0")}
        return {self.root / folder for name in names for folder in (Path(name), *Path(name).parents)}

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)

    def _ignored(self, paths: Iterable[Path]) -> set[Path]:
        inside = {path for path in paths if path.is_relative_to(self.root)}
        questions: dict[Path, dict[Path, list[Path]]] = {}
        for path in inside - self._is_ignored.keys():
            self._is_ignored[path] = ".git" in path.relative_to(self.root).parts
            # A repository within the project has rules of its own, and may itself be ignored.
            asked = path
            while asked != self.root and (repository := git.root(asked.parent)):
                questions.setdefault(repository, {}).setdefault(asked, []).append(path)
                asked = repository if repository.is_relative_to(self.root) else self.root
        try:
            for repository, subjects in questions.items():
                for asked in self._ask_git(repository, subjects):
                    self._is_ignored |= dict.fromkeys(subjects[asked], True)
        except Unsupported:
            self._is_ignored.clear()
            raise
        return {path for path in inside if self._is_ignored[path]}

    def _ask_git(self, repository: Path, paths: Iterable[Path]) -> list[Path]:
        # The "./" keeps git from taking a name that starts with a colon for a pattern.
        names = {os.fsencode(f"./{path.relative_to(repository).as_posix()}"): path for path in paths}
        done = _git(self._environment, repository, "check-ignore", "-z", "--stdin", input=b"\0".join(names))
        if done is None:
            raise Unsupported("git is not installed, so it may be private; --to-scope names where it may go")
        # Git has no exit code of its own for a `.git` that is no repository, and from which nothing can be committed.
        if done.code not in (0, 1) and b"not a git repository" not in done.errors:
            raise Unsupported("git cannot say whether it is private; --to-scope names where it may go")
        return [names[name] for name in done.output.split(b"\0") if name]


class Dotfiles:
    """The bare repositories whose work tree is the user's home. They commit only the files that they track."""

    def __init__(self, environment: Environment) -> None:
        self._home, self._environment = environment.home.resolve(), environment

    def tracking(self, path: Path) -> list[Path]:
        return [folder for folder, files in self._files.items() if path.resolve() in files]

    @cached_property
    def _files(self) -> dict[Path, set[Path]]:
        found = {}
        for folder in (folder for pattern in _BARE for folder in self._home.glob(pattern)):
            if folder.name != ".git" and all(os.path.isfile(folder / name) for name in ("HEAD", "index")):
                done = _git(
                    self._environment, self._home, f"--git-dir={folder}", f"--work-tree={self._home}", "ls-files", "-z"
                )
                if done is None or done.code < 0:
                    raise Unsupported(f"git cannot say what {folder} tracks, so the copy may not stay private")
                found[folder] = {self._home / os.fsdecode(name) for name in done.output.split(b"\0") if name}
        return found


def _git(environment: Environment, folder: Path, *arguments: str, input: bytes = b"") -> programs.Finished | None:
    if not (program := environment.which("git")):
        return None
    command = [program, "-c", "core.fsmonitor=false", *arguments]
    return programs.run(command, {**environment.variables, "LC_ALL": "C"}, folder, input)


def _walk(root: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield Path(parent)
