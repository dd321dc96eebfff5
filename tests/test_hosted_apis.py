"""The real programs resume an awkward history, and the stand-in model holds them to the hosted APIs' rules."""

import json
from base64 import b64decode

import pytest

from h2go_core import Hub
from h2go_testkit import conversations as make

pytestmark = pytest.mark.harnesses


def install(program, sandbox, *turns):
    return Hub().harness(program.harness).install(make.session(*turns, directory=sandbox.project))[0].id


@pytest.mark.parametrize("name", ["codex", "copilot"])
def test_a_small_model_gets_what_fits_with_the_phase_of_each_message(name, drive, model, sandbox):
    program, model.window = drive(name, "custom"), 64_000
    if name == "codex":
        config = program.home / "config.toml"
        config.write_text(f"model_context_window = 64000\n{config.read_text('utf-8')}", "utf-8")
    else:
        sandbox.set(COPILOT_PROVIDER_MAX_PROMPT_TOKENS="64000")
    long = [make.turn(f"Request {n}", "x = y;" * 1000) for n in range(40)]
    last = make.turn("Test it", "on-the-way", make.call("shell", {"command": "pytest"}), "at-the-end")
    last.replies[0].model = last.replies[2].model = "claude-haiku-4-5"

    program.ask("Go on SAY(fits)", install(program, sandbox, *long, last))

    said = [item for item in model.asked("Go on").history if item.get("role") == "assistant"]
    assert [("on-the-way" in str(item), item["phase"]) for item in said[-2:]] == [
        (True, "commentary"),
        (False, "final_answer"),
    ]


@pytest.mark.parametrize("served", ["house-model", "mistral-house"])
def test_call_ids_pass_chat_completions(served, drive, model, sandbox):
    program = drive("opencode", "custom")
    options = {"baseURL": f"{model.url}/v1", "apiKey": "dummy"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {served: {}}}
    config = {"model": f"house/{served}", "enabled_providers": ["house"], "provider": {"house": provider}}
    (sandbox.project / "opencode.json").write_text(json.dumps(config))
    ids = ["exec-" + "0" * 35 + end for end in "ab"] + ["toolu_01AAAAb", "toolu_01AAAAc", "call_1", "call_10"]
    calls = [make.call("shell", {"command": "ls"}, id=id) for id in ids]

    program.ask("Go on SAY(fits)", install(program, sandbox, make.turn("Look", *calls, "Done")))

    request = model.asked("Go on")
    assert (request.api, request.text.count('"tool_call_id"')) == ("completions", len(ids))


def test_claude_code_has_room_for_another_image_after_many_images_and_pages(drive, model, sandbox):
    program, large = drive("claude"), make.picture(2400, 1200)
    turns = [make.turn(f"Request {n}", f"Answer {n}") for n in range(21)]
    for turn, media in zip(turns, [make.document(150, True), *[large] * 20], strict=True):
        turn.prompt.append(media)
    (sandbox.project / "new.png").write_bytes(b64decode(make.PNG.data))
    read = json.dumps({"file_path": str(sandbox.project / "new.png")})

    program.ask(f"Go on CALL<Read {read}> SAY(seen)", install(program, sandbox, *turns))

    request = model.asked("Go on")
    assert request.text.count('"type": "image"') == 13
    assert all(f"Answer {n}" in request.text for n in range(21))
