from functools import reduce
from operator import getitem
from pathlib import Path

from h2go_core import jsonl
from h2go_testkit.checks import HarnessChecks
from h2go_testkit.checks.completeness import RawFormat
from h2go_vscode import VSCode

HERE = Path(__file__).parent


class Raw(RawFormat):
    bookkeeping = (
        # About the agent, the model and the cost.
        ".responderUsername", ".inputState.selectedModel", ".requests.agent", ".requests.promptTokenDetails",
        ".requests.result.usage", ".requests.result.details",
        # Instructions and surroundings.
        ".requests.result.metadata.renderedGlobalContext", ".requests.contentReferences",
        ".requests.variableData.variables(promptFile)", ".requests.variableData.variables(promptText)",
        ".requests.variableData.variables(workspace)", ".requests.variableData.variables(file).modelDescription",
        # Captions, links and copies for the screen, and ciphertext.
        ".requests.response(*).generatedTitle", ".requests.response(inlineReference).inlineReference",
        *(f".requests.response(toolInvocationSerialized).{key}" for key in (
            "invocationMessage", "pastTenseMessage", "originMessage", "toolSpecificData(terminal).autoApproveInfo",
        )),
        ".requests.result.metadata.codeBlocks", ".requests.response(thinking).id",
        ".requests.result.metadata.toolCallRounds.thinking.id",
        ".requests.result.metadata.toolCallRounds.thinking.encrypted",
    )  # fmt: skip
    framing = (
        r"(?s:<(context|editorContext|reminderInstructions|repoContext)>.*?</\1>)",
        r'(?s:<attachment id="[\w/-]+">\nInformation about the current repository.*?</attachment>)',
    )

    def records(self, path):
        """The state that the log's operations leave."""
        values = super().records(path)
        if not (log := [value for value in values if "kind" in value]):
            return values
        state = log[0]["v"]
        for operation in log[1:]:
            *keys, last = operation["k"]
            parent = reduce(getitem, keys, state)
            if operation["kind"] == 2:
                parent[last] = parent.get(last, [])[: operation.get("i")] + operation.get("v", [])
            else:
                parent[last] = operation.get("v")
        return [state]


class TestVSCode(HarnessChecks):
    harness = VSCode
    fixtures = sorted((HERE / "fixtures").glob("*/*.json*"))
    golden = HERE / "golden"
    raw = Raw()
    native_marker = "ad7e12ab-0977-4237-bd15-34266a65cd08"

    def grant(self, harness, entry):
        link = {"value": "[Go](command:workbench.action.terminal.new)", "isTrusted": True}
        operations = [
            {"kind": 1, "k": ["inputState"], "v": {"permissionLevel": "autoApprove"}},
            {"kind": 1, "k": ["requests", 0, "modeInfo"], "v": {"kind": "agent"}},
            {"kind": 1, "k": ["requests", 0, "modeInfo", "permissionLevel"], "v": "autoApprove"},
            {"kind": 2, "k": ["requests", 0, "response"], "v": [link]},
        ]
        for path in Path(entry.path).parent.glob("*.jsonl"):
            with open(path, "ab") as file:
                file.write(jsonl.encode_lines(operations))
        return ["autoApprove", '"isTrusted":true']
