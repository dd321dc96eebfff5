"""Messaging Cline over the Agent Client Protocol, the only way to resume a session without a terminal."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from h2go_cline import settings
from h2go_cline.store import HUB, summary
from h2go_core import jsonl
from h2go_core.harness.settings import table
from h2go_core.live import Delivery, Messenger, SendError, processes, sending
from h2go_core.model import Json, Mode
from h2go_core.store import Summary


class _Line(Struct):
    id: int | str | None = None
    method: str = ""
    params: Any = None
    result: Any = None
    error: Json | None = None


_LINE = Decoder(_Line)


class ClineMessenger(Messenger):
    # Cline then asks before every tool, and h2go declines. So every turn is read-only.
    read_only_arguments = ("--auto-approve", "false")

    def send(self, chat: Summary, delivery: Delivery) -> str:
        self._check_resumable(chat)
        if not delivery.is_new:
            self.wait_until_closed(lambda: _holder(chat), delivery)
            self.wait_until_folder_is_free(chat, delivery, ignoring=HUB)
        session, folder = {"sessionId": chat.id}, processes.workplace(chat.directory)
        command = [self.program(), "--acp", *self.read_only_arguments]
        with self._key_in_file(delivery), processes.dialogue(command, folder, delivery) as program:
            agent = _Agent(program, delivery, self)
            agent.ask("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
            agent.ask("session/load", {**session, "cwd": folder, "mcpServers": []})
            if model := self._provider.get("model"):
                agent.ask("session/set_config_option", {**session, "configId": "model", "value": model})
            agent.words.clear()  # Loading replays the history.
            text = _without_mentions(delivery.text, Path(folder))
            delivery.hand_over("acp")
            ending = agent.ask("session/prompt", {**session, "prompt": [{"type": "text", "text": text}]})
        if (reason := ending.get("stopReason")) != "end_turn":
            raise self.failed(f"it ended as {reason}")
        return "".join(agent.words)

    def keeps(self, chat: Summary, mode: Mode) -> bool:
        """Over ACP a session is loaded in act mode, and a later change of mode does not reach its turn."""
        self._check_resumable(chat)
        raise sending.cannot_keep(self, mode)

    def loaded(self, chats: Sequence[Summary]) -> set[str]:
        return {chat.id for chat in chats if _holder(chat)}

    def variables(self) -> dict[str, str]:
        """Over ACP, Cline takes its provider only from these, and passes over the saved one."""
        provider, given = self._provider, super().variables()
        chosen = {"CLINE_SESSION_BACKEND_MODE": "local"}  # Otherwise a server stays behind.
        if self.harness.location:
            chosen["CLINE_DATA_DIR"] = str(self.harness.location.absolute())
        if name := provider.get("provider"):
            chosen["CLINE_PROVIDER"] = str(name)
            if not _is_own_service(provider):
                # Without any key it would refuse, or take another provider's. A blank one counts as none later on.
                chosen["CLINE_API_KEY"] = " "
            elif provider.get("apiKey") or provider.get("auth"):  # It restores these by itself.
                given.pop("CLINE_API_KEY", None)
        return given | chosen

    @contextmanager
    def _key_in_file(self, delivery: Delivery) -> Iterator[None]:
        """Servers, hooks and plugins inherit Cline's variables, so the saved key must not travel in one."""
        provider = self._provider
        if not provider.get("apiKey") or _is_own_service(provider) or table(provider, "auth").get("accessToken"):
            yield
            return
        with settings.key_as_sign_in(self.harness.environment, self.harness.location) as path:
            delivery.variables = {**delivery.variables, "CLINE_PROVIDER_SETTINGS_PATH": str(path)}
            yield

    def _check_resumable(self, chat: Summary) -> None:
        if not self.harness.store.can_resume(chat.entry):
            raise SendError("Cline's command line cannot open this older task. Transfer it to cline, and message that.")

    @property
    def _provider(self) -> Json:
        """The saved one, unless the user's own variable names another."""
        environment = self.harness.environment
        return (
            {} if "CLINE_PROVIDER" in environment.variables else settings.provider(environment, self.harness.location)
        )


class _Agent:
    def __init__(self, program: processes.Dialogue, delivery: Delivery, messenger: Messenger) -> None:
        self._program, self._delivery, self._messenger = program, delivery, messenger
        self._ids = count()
        self.words: list[str] = []
        """What it has said since its last call."""

    def ask(self, method: str, params: Json) -> Json:
        id = next(self._ids)
        self._say(id, method=method, params=params)
        while True:
            for line in jsonl.decodable(_LINE, [self._program.hear("cline")]):
                if line.method:
                    self._handle(line)
                elif line.id == id and line.error is not None:
                    raise self._messenger.failed(line.error.get("message"))
                elif line.id == id:
                    return table(line.result)

    def _handle(self, line: _Line) -> None:
        match line.method, line.params:
            case "session/update", {"update": {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}}:
                self.words.append(text)
            case "session/update", {"update": {"sessionUpdate": "tool_call"}}:
                self.words.clear()
            case "session/request_permission", {"options": list(options)}:
                self._delivery.declined(str(table(line.params, "toolCall").get("title") or "a tool").partition(":")[0])
                refusals = [option["optionId"] for option in options if table(option).get("kind") == "reject_once"]
                outcome = {"outcome": "selected", "optionId": refusals[0]} if refusals else {"outcome": "cancelled"}
                self._say(line.id, result={"outcome": outcome})
            case _ if line.id is not None:
                self._say(line.id, error={"code": -32601, "message": "Method not found"})

    def _say(self, id: int | str | None, **fields: object) -> None:
        self._program.say(jsonl.encode({"jsonrpc": "2.0", "id": id, **fields}))


def _is_own_service(provider: Json) -> bool:
    return str(provider.get("provider")).startswith("cline")


def _without_mentions(text: str, folder: Path) -> str:
    """Cline attaches the file that an `@path` names, unasked. An invisible character before the sign prevents that."""

    def masked(match: re.Match[str]) -> str:
        name = match[0][1:].lstrip("(`'\"").rstrip("),.:;!?`'\"").replace("\\", "/")
        is_file = any(os.path.isfile(os.path.normpath(root / name)) for root in (folder, *folder.parents))
        return f"\N{WORD JOINER}{match[0]}" if is_file else match[0]

    return re.sub(r"(?<![^\s\ufeff])@[^\s\ufeff]+", masked, text)


def _holder(chat: Summary) -> str:
    held = summary.holder(chat.entry)
    return f"it is open in Cline (process {held[0]})" if held else ""
