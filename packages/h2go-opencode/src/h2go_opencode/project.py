"""The project that OpenCode files a folder under. A session under another project's id is not listed."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from h2go_core.files import git
from h2go_opencode.paths import Installation


class Project(Struct, frozen=True):
    id: str
    root: Path
    """The top of the work tree that holds the folder."""
    main: Path
    """The top of the repository's first work tree."""
    vcs: str | None = None


def project_of(directory: Path, version: int, environment: Installation) -> Project:
    root = git.root(directory)
    while root and not _is_repository(root):  # OpenCode passes over a `.git` that is empty or broken.
        root = git.root(root.parent) if root.parent != root else None
    if root is None:
        if version == 2:
            return Project(_hash(f"directory:{directory}"), directory, directory)
        return Project("global", Path(directory.anchor), Path(directory.anchor))
    own = _git_folder(root)
    common = (own / _text(own / "commondir")).resolve()
    id = (
        _remote_id(_origin(root, common, environment))
        or _text(common / environment.product.name)
        or min(git.ask(root, environment, "rev-list", "--max-parents=0", "HEAD").split(), default="global")
    )
    return Project(id, root, common.parent if common.name == ".git" else root, "git")


def _git_folder(root: Path) -> Path:
    """In a linked work tree or a submodule, `.git` is a file that says where."""
    return root / (_text(root / ".git").removeprefix("gitdir:").strip() or ".git")


def _is_repository(folder: Path) -> bool:
    return bool(_text(_git_folder(folder) / "HEAD"))


def _origin(root: Path, common: Path, environment: Installation) -> str:
    config = _text(common / "config")
    shared = (environment.path("XDG_CONFIG_HOME") or environment.home / ".config") / "git" / "config"
    others = (environment.path("GIT_CONFIG_GLOBAL") or environment.home / ".gitconfig", shared)
    found = re.search(r'(?m)^\[remote "origin"\]\n(?:\s+\w+ = .*\n)*?\s+url = ([^\s"#;\\]+)$', config)
    is_plain = not re.search(r"(?i)insteadof|\[include", "".join([config, *map(_text, others)]))
    if is_plain and (found or '"origin"' not in config):
        return found[1] if found else ""
    return git.ask(root, environment, "remote", "get-url", "origin").strip()


def _remote_id(url: str) -> str:
    host, path = "", ""
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:", url):  # JavaScript takes `host:path` for a URL without a host.
        with suppress(ValueError):
            parts = urlsplit(url)
            host, path = "" if parts.scheme == "file" else parts.hostname or "", parts.path
    elif found := re.fullmatch(r"(?:[^@/:]+@)?([^/:]+):(.+)", url):
        host, path = found.groups()
    path = re.sub(r"\.git/?$", "", path.lstrip("/")).rstrip("/")
    return _hash(f"git-remote:{host.lower()}/{path}") if host and path else ""


def _hash(text: str) -> str:
    from hashlib import sha1

    return sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace").strip()
    except (OSError, ValueError):
        return ""
