import pytest

from h2go_core.config import masking
from h2go_core.config.kinds import servers
from h2go_testkit.config import NOWHERE

TOKEN = "a1B2c3D4e5F6g7H8i9J0k1"


def server(entry):
    return servers.read("a", entry if "url" in entry else {"command": "run"} | entry, NOWHERE, servers.SHELL.parse)


@pytest.mark.parametrize(
    ("entry", "secret"),
    [
        ({"env": {"DB_PASSWORD": "fish"}}, "fish"),
        ({"env": {"DB_PASSWORD": "/fish"}}, "fish"),
        ({"env": {"ANYTHING": "hunter2"}}, "hunter2"),
        ({"env": {"KEY": "${KEY:-fish}"}}, "fish"),
        ({"env": {"DB": "postgres://me:fish@db/x"}}, "fish"),
        ({"env": {"HOOK": f"https://example.com/{TOKEN}"}}, TOKEN),
        ({"args": ["--api-key", "fish"]}, "fish"),
        ({"args": ["--token=fish"]}, "fish"),
        ({"args": ["-e", "SECRET=fish"]}, "fish"),
        ({"args": ["--header", "X-Auth: fish"]}, "fish"),
        ({"args": ["-c", "run --password fish https://a"]}, "fish"),
        ({"args": ["--config", '{"apiKey": "fish"}']}, "fish"),
        ({"args": [TOKEN]}, TOKEN),
        ({"args": ["-p", "fish"]}, "fish"),
        ({"args": ["-p", "1234"]}, "1234"),
        ({"args": ["-pfish"]}, "fish"),
        ({"args": ["admin", "fish"]}, "fish"),
        ({"args": ["--login", "/fish"]}, "fish"),
        ({"args": ["--anything=fish"]}, "fish"),
        ({"args": ["Server=db;Pwd=fish"]}, "fish"),
        ({"args": ["postgres://me:fi/sh@db/x"]}, "sh@"),
        ({"args": ["postgres://me:12/fish#a?b@c@db/x"]}, "fish"),
        ({"command": "run --with fish"}, "fish"),
        ({"env": {"ANYTHING": "correct horse"}}, "horse"),
        ({"env": {"ANYTHING": "/aB3x/Yz9+k"}}, "aB3x"),
        ({"url": "https://example.com/s/fish/mcp"}, "fish"),
        ({"url": "https://example.com/mcp?c=fish"}, "fish"),
        ({"url": "https://${USER}:fish@example.com/mcp"}, "fish"),
        ({"url": "https://example.com/mcp?a=b&key=fish"}, "fish"),
        ({"url": "https://fish@example.com/mcp"}, "fish"),
        ({"url": "https://a", "headers": {"Authorization": "Bearer fish"}}, "fish"),
    ],
)
def test_a_literal_secret_is_masked(entry, secret):
    assert secret in repr(server(entry))
    assert secret not in repr(masking.masked(server(entry)))


@pytest.mark.parametrize(
    "entry",
    [
        {"args": ["-y", "@scope/server-files@1.2.3", "/srv/my files", "--port", "8080", "--no-auth", "--stdio"]},
        {"command": "npx", "args": ["-y", "firecrawl@latest", "dist/index.js", ".", "--transport=stdio"]},
        {"args": ["--token", "${TOKEN}", "--header", "Authorization: Bearer ${TOKEN}", "-e", "API_KEY"]},
        {"env": {"TOKEN": "${TOKEN}", "LEVEL": "debug", "REGION": "us-east-1", "KEY_FILE": "~/.keys/a.pem"}},
        {"url": "https://example.com/mcp?team=a", "headers": {"Authorization": "Bearer ${TOKEN}"}},
    ],
)
def test_ordinary_values_are_no_secret(entry):
    assert masking.masked(server(entry)) == server(entry)
