import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core.secrets import MASK, mask

BODY = "a1B2c3D4e5" * 4  # Tokens are put together here, so that no scanner takes this file for a leak.
TOKENS = [
    *(start + BODY for start in ("sk-ant-api03-", "sk-proj-", "sk-", "sk_live_", "ghp_", "github_pat_", "glpat-")),
    *(start + BODY for start in ("xoxb-", "AIza", "npm_", "hf_", "pypi-Ag", "hooks.slack.com/services/")),
    "AKIA" + "A1B2" * 4,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("place", ["{}", "İ 设置 ({}), then", r'"one\n{}"', "-{}", "+{}\n"])
def test_a_token_is_known_by_its_shape(token, place):
    assert mask(place.format(token)) == place.format(MASK)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("export SOME_KEY=%s && run", "value"),
        ("DB_PASSWORD=%s\r\nPORT=1", "p&ss;w0rd"),
        ("DB_PASS='%s'", "two words"),
        ("aws_secret_access_key = %s", "wJalr/K7MDENG+bPxRfi"),
        ('{"apiKey": "%s", "model": "x"}', "abcdefghij"),
        (r"{\"access_token\": \"%s\"}", "abcdefghij"),
        ('os.environ["SHOP_TOKEN"] = "%s"', "0a1b2c3d4e"),
        ('password = "%s"', "correct horse"),
        ("  password: %s\n", "swordfish"),
        ("login --password %s --verbose", "hunter2"),
        ("curl 'https://example.com/?page_token=a&access_token=%s&q=1'", "0a1b2c3d4e"),
        ('-H "Authorization: Bearer %s"', "abcdefgh"),
        ("authorization: Basic %s", "dXNlcjpwYXNz"),
        ("x-api-key: %s", "0a1b2c3d4e"),
        ("postgres://shop:%s@db.example.com:5432/shop", "p@ss:word"),
        ("A title that was cut: postgres://shop:%s…", "hunter2"),
        ("A title that was cut: %s…", "ghp_a1B2c3"),
        ("redis://:%s@localhost", "hunter2"),
    ],
)
def test_a_credential_is_known_by_its_place(place, secret):
    assert mask(place % secret) == place % MASK


@pytest.mark.parametrize("newline", ["\n", "\r\n", r"\n", "\n    12\t"])
@pytest.mark.parametrize("end", ["-----END RSA PRIVATE KEY-----", "(cut)"])
def test_a_private_key_is_masked_whole(newline, end):
    masked = mask(newline.join(["-----BEGIN RSA PRIVATE" + " KEY-----", BODY, BODY, end]))
    assert BODY[:8] not in masked
    assert masked.endswith(end)


@pytest.mark.parametrize(
    "code",
    [
        "sorted(rows, key=lambda row: row.id)",
        "token = lexer.next_token2()",
        "def login(password: str, api_key: string): ...",
        "connect(password=password, token=self.token)",
        'API_KEY = os.environ["API_KEY"]',
        "API_KEY=$API_KEY TOKEN=${TOKEN} SECRET=<your secret> PWD=/srv/demo MAX_TOKEN=4096",
        "const apiKey = process.env.API_KEY;",
        '{"key": "user_12345678", "token": "identifier", "password": "Enter your password"}',
        'CACHE_KEY = "user_settings"',
        "if password == other1: pass",
        "Send the bearer token in the Authorization header",
        "https://example.com:8080/a@b git@example.com:shop.git postgres://shop:${PASSWORD}@db",
        "task-0123456789abcdef0123456789 sk-folding-cube-animation-2",
        "The secret is that the token 12345678a expired.",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert mask(code) == code


@given(st.lists(st.sampled_from([*TOKENS[:3], "A_KEY=", "password: ", '"', " ", "\n", "é", "x1y2", "://a:", "@"])))
def test_what_is_not_masked_stays_in_order(pieces):
    text = rest = "".join(pieces)
    for kept in mask(text).split(MASK):
        assert kept in rest
        rest = rest[rest.index(kept) + len(kept) :]
