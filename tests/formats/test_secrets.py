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
