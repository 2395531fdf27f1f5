"""What stands for a secret is shown, and a secret beside it is not."""

import json

import pytest

from defer_tools_cli.formats.secrets import fit_to_show, redacted, with_addresses_masked, without_secrets


@pytest.mark.parametrize("hide", [fit_to_show, redacted, with_addresses_masked])
def test_in_an_address(hide):
    for kept in ("a.test/?key=${user_config.key}", "${USER}:$PASSWORD@a.test", "a.test/?token=YOUR_TOKEN"):
        assert hide(f"https://{kept}") == f"https://{kept}"
    for hidden in ("me:hunter@a.test/?key=${KEY}", "a.test/?token=${KEY:-hunter}", "hunter@a.test"):
        assert "hunter" not in hide(f"https://{hidden}")


@pytest.mark.parametrize(
    "value", ["ghp_xxxx", "sk-12345", "my-api-key", "TODO", "your key here", "Bearer $KEY"]
)
def test_in_json(value):
    text = json.dumps({"API_KEY": value, "password": "tea4two"})
    assert without_secrets("a.json", text) == text.replace("tea4two", "***")
