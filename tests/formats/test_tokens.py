"""Each form of token, with a random body so that no scanner takes this file for a leak."""

import random
import string

import pytest

from defer_tools_cli.formats.secrets import tokens_in
from defer_tools_cli.formats.token_forms import TOKEN_FORMS


def body(length, characters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(characters, k=length))


UPPER = string.ascii_uppercase + string.digits
# What it is, the text before it, and the shortest token of that form.
SAMPLES = [
    *(("an AWS key", "", prefix + body(16, UPPER)) for prefix in ("AKIA", "ASIA")),
    *(("a GitHub token", "", f"gh{letter}_{body(30)}") for letter in "posur"),
    ("a GitHub token", "", f"github_pat_{body(40)}"),
    ("a GitLab token", "", f"glpat-{body(20)}"),
    *(("a Slack token", "", f"xox{letter}-204817-{body(12)}") for letter in "abprs"),
    ("a Slack token", "https://hooks.slack.com/services/", f"T04/B17/{body(20)}"),
    ("a Discord token", "https://discord.com/api/webhooks/", f"{body(17, string.digits)}/{body(60)}"),
    ("a Teams token", "https://team.webhook.office.com/webhookb2/", body(60)),
    ("a Telegram token", "https://api.telegram.org/", f"bot81230944:{body(35)}"),
    ("a Zapier token", "https://mcp.zapier.com/api/mcp/s/", body(30)),
    *(("an API key", "", prefix + body(24)) for prefix in ("sk-ant-", "sk-proj-")),
    *(("an API key", "", prefix + body(32)) for prefix in ("sk-", "ntn_", "lin_api_")),
    ("an API key", "", f"ATATT3{body(60)}"),
    *(("a Stripe key", "", f"{letter}k_live_{body(20)}") for letter in "sr"),
    ("a Google key", "", f"AIza{body(35)}"),
    ("a package token", "", f"npm_{body(36)}"),
    ("a package token", "", f"pypi-Ag{body(50)}"),
    ("a package token", "", f"hf_{body(34, string.ascii_letters)}"),
    ("a private key", "", "-----BEGIN EC " + f"PRIVATE KEY-----\n{body(32)}"),
]


@pytest.mark.parametrize(("what", "before", "token"), SAMPLES, ids=[token[:9] for *_, token in SAMPLES])
def test_a_token_is_found_whole_and_a_shorter_one_is_not(what, before, token):
    text = f"see {before}{token}"
    assert [(secret.what, text[secret.start : secret.end]) for secret in tokens_in(text)] == [(what, token)]
    assert tokens_in(text[:-1]) == []


def test_every_kind_has_a_sample():
    assert {what for what, *_ in SAMPLES} == TOKEN_FORMS.keys()


@pytest.mark.parametrize("text", [f"task-{body(32)}", "ghp_" + "ab" * 18, f"ghp_EXAMPLE{body(30)}"])
def test_part_of_a_word_or_a_placeholder_is_no_token(text):
    assert tokens_in(text) == []
