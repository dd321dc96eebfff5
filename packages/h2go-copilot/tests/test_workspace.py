import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from h2go_copilot import workspace
from h2go_core import Session

WORDS = st.lists(st.sampled_from(["Fix", "it's", '"so"', "a:", "#1", "é", "🚀", "\\n", "\x1b", "-", "\n", "\n\n"]))


@given(WORDS, st.sampled_from([None, "'", '"', "|", ">"]), st.booleans())
def test_a_title_reads_as_a_yaml_library_wrote_it(words, style, is_unicode):
    name = " ".join(["Title", *words])
    text = yaml.safe_dump({"name": name, "z": 1}, default_style=style, width=20, allow_unicode=is_unicode)
    fields = workspace.parse(text.replace('"name":', "name:").replace("'name':", "name:"))
    assert workspace.get(fields, "name").split() == name.split()


@given(st.text(min_size=1), st.text(min_size=1))
def test_what_is_written_is_yaml_and_reads_back(title, directory):
    text = workspace.dump(Session([], title, directory), "id").decode()
    fields, loaded = workspace.parse(text), yaml.safe_load(text)
    assert (loaded["name"], loaded["cwd"]) == (title, directory)
    assert (workspace.get(fields, "name"), workspace.get(fields, "cwd")) == (title, directory)


@pytest.mark.parametrize(
    "saved",
    [
        b"name: Caf\xc3\xa9",
        b"\xef\xbb\xbfname: Caf\xc3\xa9\r\n",
        b"---\n# Mine\n\nname: Caf\xc3\xa9 # so\n",
        b"summary: Caf\xc3\xa9",
    ],
)
def test_a_file_as_an_editor_saves_it(saved, tmp_path):
    (tmp_path / "workspace.yaml").write_bytes(saved)
    assert workspace.title(workspace.load(tmp_path)) == "Café"
