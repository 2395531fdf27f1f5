import random
import string

import pytest

from defer_tools_cli.formats.secrets import likely_secrets, secrets_in_setting

NAMES = """token secret password passwd passphrase credential credentials api_key apikey access-key private_key
secret_key license_key github_pat db_pass db_pwd MAPS_KEY"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_name_tells_that_a_value_is_secret(name):
    assert [(secret.start, secret.end) for secret in secrets_in_setting("plainwords", f"{name}=")] == [
        (0, 10)
    ]


@pytest.mark.parametrize(
    ("value", "count"), [("q1w2e3r4", 1), ("q1w2e3rr", 0), ("qwertyuiop", 0), ("1234509876", 0)]
)
def test_in_prose_a_password_has_eight_different_characters_with_a_letter_and_a_digit(value, count):
    assert len(likely_secrets(f"password: {value}")) == count


@pytest.mark.parametrize("symbols", [string.punctuation, "!@#$%^&*", "!@#$%^&*()-_=+[]{}<>/~."])
def test_a_generated_password_is_no_placeholder(symbols):
    choose = random.Random(0).choices
    passwords = ["".join(choose(string.ascii_letters + string.digits + symbols, k=20)) for _ in range(1000)]
    assert sum(not secrets_in_setting(password, "DB_PASSWORD=") for password in passwords) <= 3


@pytest.mark.parametrize(
    "value",
    [
        "${My_Db2_Pass}",
        "$DB_PASSWORD",
        "$env:MyDb2Pass",
        "<My-Db2-Pass>",
        "{{ My.Db2.Pass }}",
        "%My_Db2_Pass%",
        "PATH_TO_CREDENTIALS_JSON",
        "OAUTH2_CLIENT_SECRET",
        "[API_KEY]",
        "path/to/credentials",
        "replace-with-password",
        "~/.My/Db2/Pass",
        "$(Get-Db2Pass)",
    ],
)
def test_a_variable_a_template_or_a_path_is_a_placeholder(value):
    assert secrets_in_setting(value, "DB_PASSWORD=") == []
