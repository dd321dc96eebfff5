"""The pytest plugin: load it with `-p h2go_testkit.plugin`. Every test then runs in a throwaway home."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from h2go_core import Hub
from h2go_testkit import drivers, wine
from h2go_testkit.drivers import Driver, Provider
from h2go_testkit.model import Model
from h2go_testkit.sandbox import Sandbox, system_programs

pytest.register_assert_rewrite("h2go_testkit.checks")

settings.register_profile(
    "h2go", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("h2go"), derandomize=False, max_examples=1000)
settings.load_profile("h2go")

OPTIONAL = {
    "harnesses": "install the real programs into .cache and test against them",
    "all_routes": "test every route between the real programs, not only a ring and those of Claude Code",
    "editors": "install a real editor into .cache and test against it in a browser (slow)",
    "browser": "test pages in the Chromium on PATH",
    "installs": "build the packages and install them into clean environments",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--accept", action="store_true", help="rewrite golden results")
    parser.addoption("--windows", action="store_true", help="run the tests in Windows' Python, under Wine")
    for marker, meaning in OPTIONAL.items():
        parser.addoption(f"--{marker.replace('_', '-')}", action="store_true", help=f"also {meaning}")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("windows"):
        return None
    return wine.run_pytest(config.rootpath, [word for word in config.invocation_params.args if word != "--windows"])


def pytest_configure(config: pytest.Config) -> None:
    for marker, meaning in OPTIONAL.items():
        config.addinivalue_line("markers", f"{marker}: with its option, {meaning}")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    off = [marker for marker in OPTIONAL if not config.getoption(marker)]
    left_out = {item for item in items if any(item.get_closest_marker(marker) for marker in off)}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def system_path(tmp_path_factory: pytest.TempPathFactory) -> str:
    return system_programs(tmp_path_factory.mktemp("bin"))


@pytest.fixture(scope="session")
def program_cache(pytestconfig: pytest.Config) -> Path:
    return pytestconfig.rootpath / ".cache" / "programs"


@pytest.fixture(autouse=True)
def sandbox(system_path: str, monkeypatch: pytest.MonkeyPatch) -> Iterator[Sandbox]:
    # Not under pytest's own folder, whose long paths overflow a socket's name.
    with tempfile.TemporaryDirectory(prefix="h2go-", ignore_cleanup_errors=True) as root:
        sandbox = Sandbox(Path(root).resolve(), system_path, monkeypatch)
        yield sandbox
        sandbox.close()


@pytest.fixture
def hub(sandbox: Sandbox) -> Hub:
    """Every installed harness, in the throwaway home."""
    return Hub()


@pytest.fixture
def stores(hub: Hub, pytestconfig: pytest.Config) -> Hub:
    """The same, with every store ready to take a session."""
    return drivers.prepare_homes(pytestconfig.rootpath, hub)


@pytest.fixture
def model() -> Iterator[Model]:
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture
def drive(sandbox: Sandbox, model: Model, program_cache: Path, pytestconfig: pytest.Config) -> Callable[..., Driver]:
    """`drive("codex")` installs a real program, puts it on PATH, and points it at the stand-in model."""

    def start(name: str, provider: Provider = "custom") -> Driver:
        return drivers.set_up(pytestconfig.rootpath, program_cache, name, sandbox, model, provider)

    return start


@pytest.fixture
def golden(pytestconfig: pytest.Config) -> Callable[[Path, str], None]:
    """`golden(path, text)` compares with the file, or rewrites it under --accept."""

    def compare(path: Path, text: str) -> None:
        if pytestconfig.getoption("accept"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        assert text == path.read_bytes().decode(), f"{path.name} differs; if that is meant, run pytest --accept"

    return compare
