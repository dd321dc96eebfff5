"""Seeded, realistic Claude Code transcripts and Codex rollouts for benchmarks.

Every prompt, answer, thought, tool input and tool output
ends in a marker (mk<U|A|T|I|O><n>x), so a check can count what survived a conversion.
"""

import json
import os
import random
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from time import gmtime, strftime
from typing import Any

Row = dict[str, Any]
RARE_WORD = "mkU150x"
"""Only a session of 150 turns has it."""
WORDS = (  # noqa: SIM905
    "the a to of in cache token session index parser retry config request handler buffer "
    "schema value result error path user order price queue worker test build file"
).split()
CODE = (
    "def {0}_{1}(self, {2}: str) -> dict[str, int]:",
    '    if not self.{0}.get("{1}"):',
    '        raise ValueError(f"bad {0}: {{{1}!r}}")',
    "    return {0}.{1}({2}, limit=64)",
    "\tconst {0} = await {1}.{2}({{ id, \"type\": 'text' }});",
    "    # {0} the {1} before {2}",
    '    {0} = re.compile(r"\\d+\\s{1}")',
    "src/{0}/{1}.py:42: {2} PASSED",
    "",
)
FOREIGN = ("# größe prüfen, déjà vu", "# 设置超时时间", "✓ 12 passed → 0 failed", "ship it 🚀")


class Author:
    """Seeded text, ids and timestamps, shared by both formats."""

    def __init__(self, seed: str) -> None:
        self.rng = rng = random.Random(seed)
        self.now = 1_790_000_000.0
        self.marks: Counter[str] = Counter()
        self.code = "\n".join(
            rng.choice(FOREIGN if rng.random() < 0.004 else CODE).format(*rng.sample(WORDS, 3)) for _ in range(30_000)
        )
        self.prose = " ".join(rng.choices([*WORDS, "—"], [10] * len(WORDS) + [1], k=40_000))

    def text(self, kind: str, median: int) -> str:
        """Marked text of log-normal length; tool payloads are code and have the longer tail."""
        pool, sigma = (self.code, 1.5) if kind in "IO" else (self.prose, 0.9)
        size = min(int(median * self.rng.lognormvariate(0, sigma)), 150_000)
        start = self.rng.randrange(len(pool) - size)
        self.marks[kind] += 1
        return f"{pool[start : start + size].strip()} mk{kind}{self.marks[kind]}x"

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def token(self, prefix: str, size: int = 12) -> str:
        return prefix + self.rng.randbytes(size).hex()

    def stamp(self) -> str:
        self.now += self.rng.uniform(0.01, 2)
        return strftime(f"%Y-%m-%dT%H:%M:%S.{int(self.now % 1 * 1e3):03}Z", gmtime(self.now))

    def tool(self, cwd: str) -> tuple[str, Row, str, Row]:
        """A Claude tool call: name, input, output and the duplicate kept as toolUseResult."""
        name = self.rng.choices(("Bash", "Read", "Edit"), (4, 4, 2))[0]
        path = f"{cwd}/src/{self.rng.choice(WORDS)}.py"
        if name == "Bash":
            out = self.text("O", 500)
            call = {"command": self.text("I", 60), "description": "Run the checks"}
            return name, call, out, {"stdout": out, "stderr": "", "interrupted": False}
        if name == "Read":
            body = self.text("O", 2000)
            out = "\n".join(f"{n}\t{line}" for n, line in enumerate(body.split("\n"), 1))
            copy = {"type": "text", "file": {"filePath": path, "content": body, "startLine": 1}}
            return name, {"file_path": path}, out, copy
        old, new = self.text("I", 150), self.text("I", 250)
        edit = {
            "filePath": path,
            "oldString": old,
            "newString": new,
            "originalFile": self.code[: self.rng.randrange(12_000)],
        }
        call = {"file_path": path, "old_string": old, "new_string": new}
        return name, call, self.text("O", 60), edit


def claude_turns(a: Author, sid: str, cwd: str) -> Iterator[list[Row]]:
    """Endless whole turns: one line per content block, chained by parentUuid."""
    parent: str | None = None

    def row(kind: str, message: Row, **extra: Any) -> Row:
        nonlocal parent
        last, parent = parent, a.uuid()
        return {
            "parentUuid": last,
            "isSidechain": False,
            "message": message,
            "type": kind,
            "uuid": parent,
            "timestamp": a.stamp(),
            **extra,
            "userType": "external",
            "cwd": cwd,
            "entrypoint": "cli",
            "sessionId": sid,
            "version": "2.1.358",
            "gitBranch": "main",
        }

    def step(blocks: list[Row], stop: str) -> list[Row]:
        if a.rng.random() < 0.4:
            thought = {"thinking": a.text("T", 400), "signature": a.token("E", 250)}
            blocks = [{"type": "thinking", **thought}, *blocks]
        usage = {
            "input_tokens": 120,
            "cache_creation_input_tokens": 900,
            "output_tokens": 30,
            "cache_read_input_tokens": 48_000,
            "service_tier": "standard",
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 9},
        }
        head = {
            "id": a.token("msg_01"),
            "type": "message",
            "role": "assistant",
            "model": "claude-opus-5-6",
            "stop_reason": stop,
            "usage": usage,
        }
        request = a.token("req_01")
        return [row("assistant", {**head, "content": [b]}, requestId=request) for b in blocks]

    rows: list[Row] = [{"type": "queue-operation", "operation": "enqueue", "sessionId": sid}]
    while True:
        prompt = a.text("U", 150)
        rows.append(row("user", {"role": "user", "content": prompt}, promptId=a.uuid()))
        if a.marks["U"] == 1:  # 2.1.358 logs its tool schemas once, near the top.
            rows.append({"type": "api-request-shape", "sessionId": sid, "shape": a.prose[:38_000]})
            rows.append({"type": "ai-title", "aiTitle": prompt[:40], "sessionId": sid})
        for _ in range(int(a.rng.expovariate(1 / 7))):
            name, call, out, copy = a.tool(cwd)
            call_id = a.token("toolu_01")
            said = [{"type": "text", "text": a.text("A", 100)}] if a.rng.random() < 0.4 else []
            use = {"type": "tool_use", "id": call_id, "name": name, "input": call}
            rows += step([*said, use], "tool_use")
            result = {"tool_use_id": call_id, "type": "tool_result", "content": out}
            rows.append(row("user", {"role": "user", "content": [result]}, toolUseResult=copy))
        rows += step([{"type": "text", "text": a.text("A", 600)}], "end_turn")
        yield [*rows, {"type": "last-prompt", "leafUuid": parent, "sessionId": sid}]
        rows = []


def codex_turns(a: Author, sid: str, cwd: str) -> Iterator[list[Row]]:
    """Endless whole turns in the paginated layout: model items, then their UI twins."""
    ordinal = -1

    def row(kind: str, sub: str | None = None, **payload: Any) -> Row:
        nonlocal ordinal
        ordinal += 1
        return {
            "timestamp": a.stamp(),
            "ordinal": ordinal,
            "type": kind,
            "payload": {"type": sub, **payload} if sub else payload,
        }

    def done(kind: str, **item: Any) -> Row:
        return row(
            "event_msg", "item_completed", thread_id=sid, turn_id=turn, item={"type": kind, "id": a.uuid(), **item}
        )

    def say(role: str, part: str, twin: str, twin_part: str, text: str) -> list[Row]:
        return [
            row("response_item", "message", role=role, content=[{"type": part, "text": text}]),
            done(twin, content=[{"type": twin_part, "text": text}]),
        ]

    rows = [
        row(
            "session_meta",
            session_id=sid,
            id=sid,
            timestamp=a.stamp(),
            cwd=cwd,
            source="cli",
            originator="codex_cli_rs",
            cli_version="0.177.4",
            model_provider="openai",
            base_instructions={"text": a.prose[:18_000]},
            history_mode="paginated",
        )
    ]
    while True:
        turn, usage = a.uuid(), {"input_tokens": 9}
        rows.append(row("event_msg", "task_started", turn_id=turn))
        rows += say("user", "input_text", "UserMessage", "text", a.text("U", 150))
        for _ in range(int(a.rng.expovariate(1 / 7))):
            cmd, out, call_id = a.text("I", 100), a.text("O", 1000), a.token("call_")
            rows += [
                row(
                    "response_item",
                    "reasoning",
                    encrypted_content=a.token("gAAAA", 500),
                    summary=[{"type": "summary_text", "text": a.text("T", 150)}],
                ),
                row(
                    "response_item",
                    "function_call",
                    name="exec_command",
                    call_id=call_id,
                    arguments=json.dumps({"cmd": cmd}, ensure_ascii=False),
                ),
                done("CommandExecution", command=["bash", "-lc", cmd], aggregated_output=out),
                row("response_item", "function_call_output", call_id=call_id, output=out),
                row("event_msg", "token_count", info={"last_token_usage": usage}),
            ]
        rows += say("assistant", "output_text", "AgentMessage", "Text", a.text("A", 600))
        yield [*rows, row("event_msg", "task_complete", turn_id=turn)]
        rows = []


def write_session(a: Author, harness: str, home: Path, cwd: str, size: float) -> Row:
    """Write whole turns until the file holds at least `size` bytes."""
    sid, t, a.marks = a.uuid(), gmtime(a.now), Counter()
    if harness == "claude":
        path = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", cwd) / f"{sid}.jsonl"
    else:
        path = home / strftime(f".codex/sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{sid}.jsonl", t)
    path.parent.mkdir(parents=True, exist_ok=True)
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    with path.open("wb") as out:
        for rows in (claude_turns if harness == "claude" else codex_turns)(a, sid, cwd):
            out.write("".join(f"{encode(r)}\n" for r in rows).encode())
            if out.tell() >= size:
                break
    path.chmod(0o600)
    os.utime(path, (a.now, a.now))
    return {"id": sid, "cwd": cwd, "path": str(path), "marks": dict(a.marks)}


def generate(home: Path, project: Path, harness: str, mb: float, sessions: int = 1, projects: int = 1) -> list[Row]:
    """Fill a home with sessions of `mb` megabytes in all. Further projects are PROJECT-1, PROJECT-2, and so on."""
    a = Author(f"0 {harness} {mb} {sessions}")
    folders = [str(project), *(f"{project}-{n}" for n in range(1, projects))]
    for folder in folders:
        os.makedirs(folder, exist_ok=True)
    weights = [a.rng.lognormvariate(0, 1.3) for _ in range(sessions)]
    unit = mb * 1e6 / sum(weights)
    return [write_session(a, harness, home, folders[n % projects], w * unit) for n, w in enumerate(weights)]
