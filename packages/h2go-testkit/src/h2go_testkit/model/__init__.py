"""A stand-in model on loopback that refuses bad history, keeps every request, and follows directions.

The newest prompt that holds a direction decides the answer:

    RUN(cmd)           think, then call the shell tool on offer
    CALL<name {json}>  think, then call the tool whose name ends so
    SAY(text)          answer with the text in capitals, so that it can be told from the prompt
    FAIL(429)          answer with that status, after any call
    WAIT(seconds)      sleep first

For several calls in one run, give `Model.scripts` a prompt with a direction for each call.
"""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from h2go_core.model import Json
from h2go_testkit.model import gemini, limits, rules, streams
from h2go_testkit.model.streams import Call


@dataclass
class Request:
    api: str
    body: Json
    faults: list[str]
    time: float = field(default_factory=time.monotonic)
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def history(self) -> list[Json]:
        history: list[Json] = self.body[{"responses": "input", gemini.API: "contents"}.get(self.api, "messages")]
        return history

    @property
    def text(self) -> str:
        """The history as JSON, to look for words in."""
        return json.dumps(self.history, ensure_ascii=False)


class Model(ThreadingHTTPServer):
    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.requests: list[Request] = []
        self.window = rules.WINDOW
        """Tokens. A test may make it smaller."""
        self.failure = "usage limit reached"
        """The message of a `FAIL`."""
        self.scripts: dict[str, list[str]] = {}
        """By prompt: the directions to follow in turn, each once the call before it has a result."""
        self.spent: dict[str, str] = {}
        """By model name, the service whose usage limit it answers with."""
        self.last_commands: dict[str, str] = {}
        self.ran_out: dict[str, float] = {}
        """By model name, when it last answered with its limit, in epoch seconds."""
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def run_out(self, name: str, service: str, last_command: str = "") -> None:
        """Let this model hit its usage limit, as `limits.refusal` has it, after one last call of the shell tool."""
        self.spent[name], self.last_commands[name] = service, last_command

    def asked(self, prompt: str) -> Request:
        """The longest request that holds the prompt, which passes over those for titles. None may be refused."""
        assert not (refused := [request.faults for request in self.requests if request.faults]), refused
        found = [request for request in self.requests if prompt in request.text]
        assert found, f"none of {len(self.requests)} requests holds {prompt!r}"
        return max(found, key=lambda request: len(json.dumps(request.body)))


def _scripted(request: Request, scripts: dict[str, list[str]]) -> tuple[str, bool] | None:
    """The next direction of the script whose prompt is in the history, and whether the script has ended."""
    for prompt, directions in scripts.items():
        if prompt in request.text:
            results = request.text.count('"type": "tool_result"') + request.text.count('_call_output"')
            results += request.text.count('"functionResponse"') + request.text.count('"role": "tool"')
            return (directions[results], False) if results < len(directions) else ("", True)
    return None


def _directions(history: list[Json]) -> tuple[str, bool]:
    """The newest text that holds a direction, and whether a tool has answered since."""
    answered = False
    for item in reversed(history):
        answered |= str(item.get("type")).endswith("_output") or item.get("role") == "tool"
        for part in reversed(rules.blocks(item) if item.get("role") == "user" else []):
            answered |= part["type"] == "tool_result"
            if re.search(r"(RUN|SAY|FAIL)\(|CALL<", part.get("text", "")):
                return part["text"], answered
    return "", answered


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        """A client that tries WebSocket first falls back to HTTP at once on a 426, if that comes in HTTP/1.1."""
        self.protocol_version = "HTTP/1.1"
        self._refuse(426 if self.headers["Upgrade"] else 404, "no such route")

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers["Content-Length"]))
        api = self.path.partition("?")[0].rpartition("/")[2]
        if not (route := gemini.route(self.path)) and api not in streams.APIS:
            return self._refuse(404, "no such route")
        body = json.loads(data)
        if route:  # The other APIs have these two in the body.
            api, body["model"], body["stream"] = gemini.API, route[0], route[1].startswith("stream")
        request = Request(api, body, rules.faults(api, body, self.server.window), headers=dict(self.headers))
        self.server.requests.append(request)
        if request.faults:
            return self._refuse(400, request.faults[0])
        if service := self.server.spent.get(body.get("model")):
            return self._run_out(request, service)
        history = gemini.as_messages(request.history) if route else request.history
        prompt, answered = _scripted(request, self.server.scripts) or _directions(history)
        told = dict(re.findall(r"(RUN|SAY|FAIL|WAIT)\(([^)]*)\)", prompt))
        time.sleep(float(told.get("WAIT", 0)))
        call = None
        if not answered and (named := re.search(r"CALL<(\S+) (\{.*\})>", prompt)):
            call = Call(named[1], json.loads(named[2]))
        elif not answered and "RUN" in told:
            call = Call(None, {"command": told["RUN"]})
        if "FAIL" in told and not call:
            return self._refuse(int(told["FAIL"]), self.server.failure)
        self._answer(request, told.get("SAY", "done").upper(), call)

    def _answer(self, request: Request, text: str, call: Call | None) -> None:
        if request.api == gemini.API:
            return self._reply(200, *streams.gemini_answer(request.body, text, call))
        self._reply(200, "text/event-stream", streams.answer(request.api, request.body, text, call))

    def _run_out(self, request: Request, service: str) -> None:
        body = request.body
        if not body.get("tools"):  # A request for a title.
            return self._answer(request, "DONE", None)
        if command := self.server.last_commands.pop(body["model"], ""):
            return self._answer(request, "", Call(None, {"command": command}))
        self.server.ran_out[body["model"]] = time.time()
        status, error, headers = limits.refusal(service)
        self._reply(status, "application/json", json.dumps(error), headers)

    def _refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        if gemini.route(self.path):
            error = gemini.error(status, message)
        self._reply(status, "application/json", json.dumps(error))

    def _reply(self, status: int, kind: str, payload: str, headers: dict[str, str] | None = None) -> None:
        data = payload.encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("X-Should-Retry", "false")
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:  # The test ended the client mid-turn.
            pass
