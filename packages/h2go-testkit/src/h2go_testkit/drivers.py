"""What the tests need to know of a real program. Each harness package has its own in `tests/driver.py`."""

import inspect
import os
import runpy
import shutil
import subprocess
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from filelock import FileLock

from h2go_core import Hub
from h2go_testkit.model import Model
from h2go_testkit.sandbox import OUTSIDE, Sandbox

Provider = Literal["stock", "custom"]
NEW_NODE = "nodejs=24.16.0"


class Driver(ABC):
    name: ClassVar[str]
    """As in `drive(name)`. One harness may have a driver for each major version."""
    harness: ClassVar[str]
    package: ClassVar[str]
    """The npm package, with its exact version."""
    is_slow: ClassVar[bool] = False
    """Whether it takes so long to start that only one route runs it without `--all-routes`."""
    needs_new_node: ClassVar[bool] = False
    """Whether the Node.js of a stable Linux release is too old for it. It then gets one from conda-forge."""

    def __init__(self, sandbox: Sandbox, model: Model, provider: Provider) -> None:
        self.sandbox, self.model, self.provider = sandbox, model, provider

    def install(self, cache: Path) -> None:
        node = conda_install(NEW_NODE, cache) if self.needs_new_node else None
        if node:
            self.sandbox.add_to_path(node)
        self.sandbox.add_to_path(npm_install(self.package, cache, node))

    @abstractmethod
    def configure(self) -> None:
        """Write the settings that point the program at the model and trust the project folder. Starts nothing."""

    @property
    @abstractmethod
    def model_name(self) -> str:
        """The model that those settings choose, as a request names it."""

    @abstractmethod
    def ask(self, prompt: str, session: str | None = None) -> str:
        """Run one turn in the project folder, with no flag that picks a model, and return the session's id.

        Without a `session` it starts one. A turn that ends on an API error is no failure here.
        """

    @abstractmethod
    def lists(self, session: str, title: str) -> bool:
        """Whether the program's own list for the project folder has the session."""

    @abstractmethod
    def shows(self, command: list[str], *texts: str) -> str:
        """Run a command that opens a session in a terminal, unfold tool output, and wait for all the texts.

        The program's own flags may be added at the end of the command.
        """


@cache
def _modules(root: Path) -> dict[Path, dict[str, Any]]:
    paths = sorted([*root.glob("tests/driver.py"), *root.glob("[!.]*/*/tests/driver.py")])
    return {path: runpy.run_path(str(path)) for path in paths}


def discover(root: Path) -> dict[str, type[Driver]]:
    """The drivers that `tests/driver.py` files, at the root or two folders down, list in `DRIVERS`."""
    return {driver.name: driver for module in _modules(root).values() for driver in module["DRIVERS"]}


def set_up(root: Path, cache: Path, name: str, sandbox: Sandbox, model: Model, provider: Provider = "custom") -> Driver:
    """Install a real program, put it on PATH, and point it at the stand-in model."""
    driver = discover(root)[name](sandbox, model, provider)
    driver.install(cache)
    # Whatever it would ask of its makers' servers goes to the stand-in, which refuses it.
    sandbox.set(HTTPS_PROXY=model.url, NO_PROXY="127.0.0.1,localhost")
    driver.configure()
    return driver


def prepare_homes(root: Path, hub: Hub) -> Hub:
    """Let each store take sessions without its real program, by the `prepare_home` in its package's driver file."""
    for path, module in _modules(root).items():
        for harness in hub.harnesses() if "prepare_home" in module else ():
            if Path(inspect.getfile(type(harness))).is_relative_to(path.parent.parent):
                module["prepare_home"](harness)
    return hub


def installer_environment(home: Path) -> dict[str, str]:
    """A throwaway home, with only what it takes to reach the registries as this machine does."""
    wanted = ("PATH", "CERT", "CA_BUNDLE", "PROXY", "NPM_CONFIG", "PIP_", "UV_", "SYSTEMROOT", "PYENV")
    kept = {name: value for name, value in OUTSIDE.items() if any(word in name.upper() for word in wanted)}
    return {"NPM_CONFIG_USERCONFIG": os.path.join(OUTSIDE.get("HOME", ""), ".npmrc"), **kept, "HOME": str(home)}


def npm_install(package: str, cache: Path, node: Path | None = None) -> Path:
    """Install a package once, and return the folder of its commands. `node` is the folder of another Node.js."""
    folder = cache / package.replace("/", "-").lstrip("@")
    variables = installer_environment(cache / "home")
    if node:
        variables["PATH"] = f"{node}{os.pathsep}{variables['PATH']}"
    _install_once(folder, ["npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", package], variables)
    return folder / "node_modules" / ".bin"


def conda_install(package: str, cache: Path, platform: str = "") -> Path:
    """Install `name=version` from conda-forge once, and return the folder of its commands. It needs micromamba."""
    folder = cache / package.replace("=", "@")
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(folder / "env"), package]
    command += ["--platform", platform] if platform else []
    _install_once(folder, [*command, "--override-channels", "-c", "conda-forge"], installer_environment(cache / "home"))
    return folder / "env" / "bin"


def _install_once(folder: Path, command: list[str], variables: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            assert shutil.which(command[0], path=variables["PATH"]), f"Install {command[0]}, to get {folder.name}."
            subprocess.run(command, env=variables, cwd=folder, check=True)
            (folder / "installed").touch()
