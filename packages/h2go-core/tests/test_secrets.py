import pytest
from hypothesis import given
from hypothesis import strategies as st

from h2go_core.text.secrets import MASK, mask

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
        ("aws_secret_access_key = %s", "/Jalr/K7MDENG+bPxRfi"),
        ("DB_PASSWORD=%s", "/hunter2"),
        ("DB_PASSWORD=%s next", "(hunter2"),
        ('"password": "%s"', "(swordfish"),
        ("password: %s\n", "(a9)Zx8&k"),
        ("password = %s\n", "[xK9mQ2"),
        *(("DB_PASSWORD='%s'", start + "xK9mQ2!") for start in "<{%~."),
        ("git clone https://%s@example.com/shop.git", "0a1b2c3d4e5f"),
        ("https://%s:@example.com/", BODY),
        ("postgres://shop:%s@db/shop", "pa/ss"),
        ("postgres://shop:%s@db:5432/shop?owner=a@example.com", "12/p@s/s"),
        ("https://shop:%s@example.com/pkg@1.0", "/a#b?c"),
        ("amqp://shop:%s@queue", "%40bc"),
        ("curl -sS -u admin:%s https://example.com", "swordfish"),
        ("curl -su admin:%s https://example.com", "swordfish"),
        ("curl https://example.com \\\n  --user='admin:%s'", "two words"),
        (r'{"command": "curl -u \"admin:%s\" x"}', "swordfish"),
        ("curl -u %s: https://example.com", "0a1b2c3d4e"),
        ("curl -b 'sid=%s' https://example.com", "0a1b2c3d4e"),
        ("Cookie: theme=dark; sid=%s", "abcdefgh"),
        ("< set-cookie: sid=%s; Path=/account; SameSite=Strict", "s%3A0a1b/2c=="),
        ('{"Cookie": "sid=%s"}', "0a1b2c3d4e"),
        ("SHOP_COOKIE=%s", "0a1b2c3d4e"),
        ("OPENAI_KEY_PROD=%s", "abcdefgh"),
        ("DB_PASSWORD_2=%s", "swordfish"),
        ("SHOP_TOKEN_ALICE=%s", "0a1b2c3d4e"),
        ("KEY_OF_API_KEY=%s", "value"),
        ('apiKeyStaging: "%s"', "0a1b2c3d4e"),
        ("API_KEYS=%s", "0a1b2c3d4e,1b2c3d4e5f"),
        *((f"{name}=%s", "0a1b2c3d4e") for name in ("DB_PW", "GH_PAT", "SSHPASS", "_auth", "SHOP_CREDENTIALS")),
        ("mysql -u root -p%s shop", "swordfish"),
        ("mysqldump -u root -p %s shop", "hunter2"),
        ("sshpass -p '%s' ssh -p 2222 host", "two; words"),
        ("/usr/bin/docker login -u shop -p %s && ls", "swordfish"),
        ('"command": "mongosh",\n "args": [\n  "-p",\n  "%s"\n ]', "swordfish"),
        ('["--password", "%s"]', "hunter2"),
        ("redis-cli -a %s ping", "swordfish"),
        ("sqlcmd -U sa -P %s", "swordfish"),
        ("openssl rsa -passin pass:%s", "swordfish"),
        ("CREATE USER shop IDENTIFIED BY '%s';", "swordfish"),
        ("ALTER ROLE shop WITH PASSWORD '%s';", "swordfish"),
        ("<password>%s</password>", "swordfish"),
        ("machine example.com login shop password %s", "swordfish"),
        ("https://example.com/a?sv=1&sig=%s&sp=r", BODY),
    ],
)
def test_a_credential_is_known_by_its_place(place, secret):
    assert mask(place % secret) == place % MASK


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("\x1b[32m%s\x1b[0m", "ghp_" + BODY),
        (r"\u001b[32m%s\u001b[0m", "ghp_" + BODY),
        (".env:\x1b[01;31m\x1b[K%s", f"ghp_\x1b[m\x1b[K{BODY}"),
        ("DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=%s", "hunter22"),
        ('\x1b[34;1m"api_key"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"%s"\x1b[0m', "x9f8e7d6c5"),
        ("password:\u00a0%s", "hunter22"),
        ("password\uff1a%s", "hunter22"),
        ("\u201cpassword\u201d: \u201c%s\u201d", "two words"),
        ('password: "%s"', "ab1\u201ccd2"),
    ],
)
def test_colours_and_typography_hide_nothing(place, secret):
    masked = mask(place % secret)
    assert masked == place % MASK == mask(masked)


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
        "SSH_KEY=/home/Me/.ssh/id_ed25519 TLS_KEY=/certs/Shop2.pem SECRET=~/secret DB_PASSWORD=/run/secrets/db",
        '{"password": "/forgot-password", "token": "/oauth/v2/token", "secret": "(not set)"}',
        "token = (token1 or other); secret = (b64decode(raw)); password: {minLength:8}",
        "PASSWORD=%PASSWORD% SECRET={{secret}} TOKEN=[masked] API_KEY=<key-2> PASSWORD=(optional)",
        "ssh://git@example.com https://someone@example.com http://localhost:5173/@vite/client",
        "docker://ubuntu:20.04@sha256:0a1b file://C:/a@b http://[::1]:80/a@b https://example.com/a:b@c",
        "API_KEY_FILE=keys2.txt TOKEN_URL=example.com/v2 PASSWORD_MIN_LENGTH=1024 SECRET_NAME=shop-db-2024",
        "KEYBOARD=us2024layout MAX_TOKENS=100000000 tokenizer = 'cl100k_base' BYPASS=level2 KEY_ENTER=Enter",
        "mkdir -p build2 && docker run -p 8080:80 -u 1000:1000 shop && mysql -P 3306 -p shop",
        "docker login example.com && docker run -p 8080:80 shop",
        'curl -u "$USER:$PASSWORD" -b cookies.txt x | sort -u a:bcde; sshpass -e ssh -p 2222 host',
        "cookie = jar.get(name); set_cookie(cookie, max_age=36000000); Cookie: sid=${SESSION}",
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
