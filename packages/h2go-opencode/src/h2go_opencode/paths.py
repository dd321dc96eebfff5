"""What tells OpenCode from Kilo, its fork, and where each keeps things. Both follow XDG on macOS and Windows too."""

from pathlib import Path

from msgspec import Struct

from h2go_core.environment import Environment


class Product(Struct, frozen=True):
    name: str
    """Of the harness, the command, its folders and its database. In capitals, it starts the names of its variables."""
    title: str
    folders: tuple[str, ...]
    """Its config folders in a project or the home. The one to add to comes first."""
    settings: tuple[str, ...]
    """The names of its settings files, weakest first."""
    default_agent: str
    read_only_agent: str
    releases: dict[int, str]
    """For each layout of the database that it has, the release that h2go's records are modelled on."""
    service_file: str
    """Where its background server announces itself, in the state folder."""
    standalone: dict[str, str]
    """The variables that keep it from running a chat in that server, where no option does."""

    def variable(self, name: str) -> str:
        return f"{self.name.upper()}_{name}"


OPENCODE = Product(
    name="opencode",
    title="OpenCode",
    folders=(".opencode",),
    settings=("opencode.json", "opencode.jsonc"),
    default_agent="build",
    read_only_agent="plan",
    releases={1: "1.19.5", 2: "2.2.5"},
    service_file="service.json",
    standalone={},
)
KILO = Product(
    name="kilo",
    title="Kilo",
    folders=(".kilo", ".kilocode"),
    settings=("kilo.json", "kilo.jsonc", *OPENCODE.settings),
    default_agent="code",
    read_only_agent="ask",
    releases={1: "7.7.7"},
    service_file="daemon.json",
    standalone={"KILO_NO_DAEMON": "1"},
)


class Installation(Environment, frozen=True):
    """An environment as one of the products sees it."""

    product: Product = OPENCODE

    @classmethod
    def of(cls, product: Product, environment: Environment | None) -> "Installation":
        environment = environment or Environment()
        return cls(environment.variables, environment.platform, product)

    def own(self, name: str) -> str:
        """The value of one of the product's variables, such as `DB`."""
        return self.variables.get(self.product.variable(name), "")

    def store(self, location: Path | None) -> tuple[Path, Path]:
        """The data folder and the database. `location` is either of them."""
        name = f"{self.product.name}.db"
        location = location and (location / name if location.is_dir() else location).absolute()
        data = location.parent if location else self.folder("data")
        return data, location or data / (self.own("DB") or name)

    def folder(self, purpose: str) -> Path:
        """The product's folder for "data", "config", "state" or "cache"."""
        usual = {"data": ".local/share", "state": ".local/state"}.get(purpose, f".{purpose}")
        return (self.path(f"XDG_{purpose.upper()}_HOME") or self.home / usual) / self.product.name
