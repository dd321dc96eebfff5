"""The model that a copy resumes on, and how much history it has room for.

In 1.x each prompt must name one, and `opencode run` fails on one that it lacks. 2.x gives a session without a model the
user's default.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from h2go_core import jsonl
from h2go_core.harness import budgets
from h2go_core.harness.settings import table
from h2go_core.model import Json
from h2go_opencode.codec.records import ModelName
from h2go_opencode.settings import Settings

FOREIGN = "h2go"
"""The provider of converted replies. No model has it, so their reasoning is never sent as a model's own."""
NO_MODEL = ModelName(FOREIGN, "none")
_PREFERRED = ("gpt-5", "claude-sonnet-4", "big-pickle", "gemini-3-pro")
"""OpenCode's own ranking of a provider's models, best last."""


class _State(Struct):
    recent: list[ModelName] = []


def choose(settings: Settings, used: Iterable[ModelName] = (), offered: Callable[[], list[str]] = list) -> ModelName:
    """The configured model; else the one last picked or `used`; else what OpenCode would start with.

    `offered` names each `provider/model` that OpenCode can use. It is asked last, because it starts the program.
    """
    enabled, disabled = settings.value("enabled_providers"), settings.value("disabled_providers")
    candidates = chain(_configured(settings), _picked(settings), used, _offered(settings, offered))
    for model in candidates:
        is_off = (isinstance(enabled, list) and model.providerID not in enabled) or (
            isinstance(disabled, list) and model.providerID in disabled
        )
        if model.providerID not in ("", FOREIGN) and (model.id or model.modelID) and not is_off:
            return ModelName(model.providerID, model.id or model.modelID)
    return NO_MODEL


def budget(settings: Settings) -> int:
    model = choose(settings)
    limit = _listed_limit(settings, model) if model is not NO_MODEL else {}
    for section in ("provider", "providers"):  # As 1.x and 2.x name it.
        limit |= settings.table(section, model.providerID, "models", model.id, "limit")
    return budgets.for_model(model.id, [limit.get("context"), limit.get("input")], limit.get("output"))


def _listed_limit(settings: Settings, model: ModelName) -> Json:
    """From the catalogue of models that OpenCode has downloaded, of which only one provider is decoded."""
    catalogue = settings.environment.folder("cache") / "models.json"
    with suppress(OSError, DecodeError, KeyError):
        providers = jsonl.decode(Decoder(dict[str, Raw]), catalogue.read_bytes())
        return table(jsonl.decode(Decoder(Json), providers[model.providerID]), "models", model.id, "limit")
    return {}


def _named(name: str) -> ModelName:
    provider, _, model = name.partition("/")
    return ModelName(provider, model)


def _configured(settings: Settings) -> Iterator[ModelName]:
    if isinstance(name := settings.value("model"), str):
        yield _named(settings.expand(name))


def _picked(settings: Settings) -> Iterator[ModelName]:
    with suppress(OSError, DecodeError):
        state = (settings.environment.folder("state") / "model.json").read_bytes()
        yield from jsonl.decode(Decoder(_State), state).recent


def _offered(settings: Settings, ask: Callable[[], list[str]]) -> Iterator[ModelName]:
    providers = settings.names("provider")
    for provider in providers[:1]:
        yield from _ranked(ModelName(provider, id) for id in settings.names("provider", provider, "models"))
    offered = _ranked(map(_named, ask()))
    # OpenCode's own free provider is always on offer, and is the user's choice only where there is no other.
    free = settings.environment.product.name
    yield from sorted(offered, key=lambda model: (model.providerID not in providers, model.providerID == free))


def _ranked(models: Iterable[ModelName]) -> list[ModelName]:
    def rank(model: ModelName) -> tuple[int, bool, str]:
        preference = next((at for at, word in enumerate(_PREFERRED) if word in model.id), -1)
        return preference, "latest" in model.id, model.id

    return sorted(models, key=rank, reverse=True)
