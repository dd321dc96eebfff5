"""The HTTP interfaces of OpenCode 1 and 2, and one turn through either."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import ClassVar

from h2go_core import clock
from h2go_core.live import Delivery, SendError
from h2go_core.live.delivery import Abandoned
from h2go_core.model import Json
from h2go_opencode.live.endpoint import Endpoint, HttpError
from h2go_opencode.live.readiness import ResumeSettings


class Server(ABC):
    major: ClassVar[int]

    def __init__(self, endpoint: Endpoint, version: str, pid: int | None = None) -> None:
        self.endpoint, self.version, self.pid = endpoint, version, pid

    @abstractmethod
    def session(self, id: str, directory: str) -> Json:
        """Raises HttpError if the server does not hold it."""

    @abstractmethod
    def busy(self, directory: str, timeout: float = 30) -> set[str]:
        """The sessions in which it is running a turn."""

    @abstractmethod
    def _ask(self, chat: ResumeSettings, message_id: str, delivery: Delivery) -> str: ...

    @abstractmethod
    def _stop(self, chat: ResumeSettings, message_id: str) -> None: ...

    def send(self, chat: ResumeSettings, delivery: Delivery) -> str:
        # In OpenCode's own form, since some versions order messages by id.
        message_id = f"msg_{(clock.millis(None) << 12) % 2**48:012x}{os.urandom(7).hex()}"
        delivery.hand_over(f"attach:{self.endpoint.url}")
        try:
            return self._ask(chat, message_id, delivery)
        except (Abandoned, KeyboardInterrupt):
            # Left alone, the turn would hang at its next request for permission.
            delivery.unattended = True
            with suppress(SendError, OSError):
                self._stop(chat, message_id)
                delivery.unattended = False
                delivery.stopped()
            raise

    def _own(self, requests: Iterable[Json], chat: ResumeSettings) -> Iterator[Json]:
        """Those that come from the chat or its subagents."""
        for request in requests:
            asker = request.get("sessionID")
            with suppress(HttpError):
                while asker and asker != chat.id:
                    asker = self.session(asker, chat.directory).get("parentID")
            if asker == chat.id:
                yield request


class ServerV1(Server):
    major = 1

    def session(self, id: str, directory: str) -> Json:
        return dict(self.endpoint.get(f"/session/{id}", directory=directory) or {})

    def busy(self, directory: str, timeout: float = 30) -> set[str]:
        states = self.endpoint.get("/session/status", timeout, directory=directory)
        return {id for id, state in states.items() if state.get("type") != "idle"}

    def _ask(self, chat: ResumeSettings, message_id: str, delivery: Delivery) -> str:
        def meanwhile() -> None:
            delivery.check()
            self._decline(chat, delivery)

        # Left to itself, the server would turn a `plan` session into a `build` one.
        model = chat.model and {"providerID": chat.model.providerID, "modelID": chat.model.id}
        own = {"agent": chat.agent, "model": model, "variant": chat.model and chat.model.variant}
        body: Json = {"messageID": message_id, "parts": [{"type": "text", "text": delivery.text}]}
        body |= {key: value for key, value in own.items() if value}
        answer = self.endpoint.post(f"/session/{chat.id}/message", body, meanwhile, directory=chat.directory)
        if not answer or answer["info"].get("parentID") != message_id:
            answer = self._answer_to(chat, message_id)
        if error := answer["info"].get("error"):
            raise failure(self.endpoint.title, error)
        return reply_text(answer["parts"])

    def _answer_to(self, chat: ResumeSettings, message_id: str) -> Json:
        """For when the last answer is not to the message: a compaction came between, or the user typed on."""
        messages = iter(self.endpoint.get(f"/session/{chat.id}/message", directory=chat.directory, limit="500"))
        next((message for message in messages if message["info"]["id"] == message_id), None)
        answer: Json = {}
        for message in messages:
            if message["info"]["role"] == "user" and reply_text(message["parts"]):
                break
            if message["info"]["role"] == "assistant" and not message["info"].get("summary"):
                answer = message
        if not answer:
            raise SendError(f"{self.endpoint.title} stored no answer to the message.")
        return answer

    def _decline(self, chat: ResumeSettings, delivery: Delivery) -> None:
        for kind, action in (("permission", "reply"), ("question", "reject")):
            for request in self._own(self.endpoint.get(f"/{kind}", directory=chat.directory) or (), chat):
                with suppress(HttpError):  # Its user was quicker.
                    self.endpoint.post(
                        f"/{kind}/{request['id']}/{action}", {"reply": "reject"}, directory=chat.directory
                    )
                    delivery.declined(request.get("permission", "or for an answer to a question"))

    def _stop(self, chat: ResumeSettings, message_id: str) -> None:
        self.endpoint.post(f"/session/{chat.id}/abort", {}, directory=chat.directory)


class ServerV2(Server):
    major = 2

    def session(self, id: str, directory: str) -> Json:
        return dict((self.endpoint.get(f"/api/session/{id}") or {}).get("data", {}))

    def busy(self, directory: str, timeout: float = 30) -> set[str]:
        return set(self.endpoint.get("/api/session/active", timeout)["data"])

    def _ask(self, chat: ResumeSettings, message_id: str, delivery: Delivery) -> str:
        # "queue", since the default would steer a turn that began in this same instant.
        prompt = {"id": message_id, "text": delivery.text, "delivery": "queue"}
        admitted = self.endpoint.post(f"/api/session/{chat.id}/prompt", prompt)["data"]["time"]["created"]
        pause = 0.02
        while True:
            delivery.pause(seconds=pause)
            pause = min(pause * 1.3, 0.25)
            if chat.id in self.busy(chat.directory):
                self._decline(chat, delivery)
            elif turn := self._since(chat, message_id, admitted):
                break
        reply = ""
        for message in turn:
            if message["type"] == "user":
                break
            if message["type"] == "assistant":
                reply = reply_text(message["content"])
            elif message["type"] == "idle":
                if message.get("error") or (message.get("outcome") != "succeeded" and not delivery.has_declined):
                    raise failure(self.endpoint.title, message.get("error") or {"message": message.get("outcome")})
                break
        return reply

    def _since(self, chat: ResumeSettings, message_id: str, admitted: float) -> list[Json]:
        """What follows the message, oldest first; nothing while it is still queued."""
        later: list[Json] = []
        query = {"order": "desc"}
        while True:
            page = self.endpoint.get(f"/api/session/{chat.id}/message", 30, limit="20", **query)
            for message in page["data"]:
                if message["id"] == message_id:
                    return later[::-1]
                later.append(message)
            if not page["data"] or later[-1]["time"]["created"] < admitted or not page["cursor"].get("next"):
                return []
            query = {"cursor": page["cursor"]["next"]}

    def _decline(self, chat: ResumeSettings, delivery: Delivery) -> None:
        place = {"location[directory]": chat.directory}
        for request in self._own(self.endpoint.get("/api/permission/request", 30, **place)["data"], chat):
            with suppress(HttpError):  # Its user was quicker.
                path = f"/api/session/{request['sessionID']}/permission/{request['id']}/reply"
                self.endpoint.post(path, {"decision": "reject"})
                delivery.declined(request.get("action", "a tool"))
        for form in self._own(self.endpoint.get("/api/form", 30, **place)["data"], chat):
            with suppress(HttpError):
                self.endpoint.request("DELETE", f"/api/session/{form['sessionID']}/form/{form['id']}", {})
                delivery.declined("or for an answer to a question")

    def _stop(self, chat: ResumeSettings, message_id: str) -> None:
        if any(item["id"] == message_id for item in self.endpoint.get(f"/api/session/{chat.id}/inbox")["data"]):
            self.endpoint.request("DELETE", f"/api/session/{chat.id}/inbox/{message_id}", {})
        else:
            self.endpoint.post(f"/api/session/{chat.id}/interrupt", {})


def identify(endpoint: Endpoint, timeout: float) -> Server:
    """Raises unless what answers is OpenCode. Each version answers the other's route with its web page."""
    for path in ("/global/health", "/api/info"):
        try:
            about = endpoint.get(path, timeout)
        except HttpError as error:
            if error.status == 401:
                variable = endpoint.product.variable("SERVER_PASSWORD")
                raise SendError(f"It wants another password. Set {variable}.") from error
            continue
        if isinstance(about, dict) and isinstance(about.get("version"), str):
            if about.get("healthy") is True:
                return ServerV1(endpoint, about["version"])
            if "urls" in about and isinstance(about.get("pid"), int):
                return ServerV2(endpoint, about["version"], about["pid"])
    raise SendError(f"What answers there is not {endpoint.title}.")


def reply_text(parts: Iterable[Json]) -> str:
    return "\n\n".join(part["text"] for part in parts if part.get("type") == "text" and not part.get("synthetic"))


def failure(title: str, error: Json) -> SendError:
    cause = (error.get("data") or error).get("message") or error.get("name")
    return SendError(f"{title}'s turn failed: {cause}")
