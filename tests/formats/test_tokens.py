"""Each form of token, with a random body so that no scanner takes this file for a leak."""

import json
import random
import string
from base64 import urlsafe_b64encode

import pytest

from defer_tools_cli.formats.secrets import certain_secrets, tokens_in
from defer_tools_cli.formats.token_forms import TOKEN_FORMS


def body(length, characters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(characters, k=length))


UPPER, HEX = string.ascii_uppercase + string.digits, "0123456789abcdef"


def samples(prefixes, rest):
    return [("", prefix + rest) for prefix in prefixes.split()]


def jwt(**claims):
    parts = [urlsafe_b64encode(json.dumps(part).encode()).decode() for part in ({"alg": "HS256"}, claims)]
    return ".".join([*parts, body(43)]).replace("=", "")


# The text before a token, and the shortest token of that form.
SAMPLES = [
    *samples(
        "sk-ant- sk-proj- sk-svcacct- sk-admin- sk-None- sk-or-v1- sk-lf- dckr_pat_ dckr_oat_", body(24)
    ),
    *samples("hvs. hvb. dp.pt. dp.sa. dp.ct. ops_eyJ xapp- xoxe- xwfp- xoxe.xoxb- xoxe.xoxp-", body(24)),
    *samples(
        "sk- gsk_ xai- pplx- r8_ csk- tvly- tvly-dev- tvly-prod- glsa_ glc_ ntn_ lin_api_ lin_oauth_",
        body(32),
    ),
    *samples("nvapi- pcsk_ lsv2_pt_ lsv2_sk_ github_pat_ CCIPAT_ bkua_ sqp_ squ_ sqa_ pul- dp.st.", body(40)),
    *samples("ghp_ gho_ ghs_ ghu_ ghr_ nfp_ vcp_ HRKU- fo1_ tskey-auth- tskey-api- tskey-client-", body(30)),
    *samples("sbp_ sb_secret_ pscale_tkn_ pscale_pw_ pscale_oauth_", body(30)),
    *samples(
        "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glwt- glsoat- glffct-", body(20)
    ),
    *samples("GR1348941 sk_live_ rk_live_ sk_test_ rk_test_ whsec_", body(20)),
    *samples("npm_ figd_ PMAK- pat-na1- pat-eu1-", body(36)),
    *samples("sntrys_ sntryu_ ATATT3 ATCTT3", body(60)),
    *samples("dapi shpat_ shpca_ shppa_ shpss_", body(32, HEX)),
    *samples("dop_v1_ doo_v1_ dor_v1_ xkeysib-", body(64, HEX)),
    *samples("xoxa- xoxb- xoxc- xoxo- xoxp- xoxr- xoxs-", f"204817-{body(12)}"),
    *samples("AKIA ASIA", body(16, UPPER)),
    *samples("ABSK bedrock-api-key-", body(100)),
    *samples("GOCSPX- ya29.", body(28)),
    *samples("NRAK- phx_", body(27)),
    *samples("sq0atp- sq0csp-", body(22)),
    *samples("ya29.c.", body(28)),
    *samples("sk_prod_ rk_prod_", body(20)),
    *samples("pnu_ rdme_ ico- p8e-", body(32)),
    *samples("AQ. vca_ vci_ vck_ vcr_ tskey-scim- tskey-webhook- tk-us- sha256~", body(40)),
    *samples("duffel_live_ shippo_live_ fio-u- EZAK s-s4t2ud- s-s4t2af-", body(40)),
    *samples("AKCp cmVmdGtu CLOJARS_", body(56)),
    *samples("fm1a_ fm1r_ fm2_", f"{body(49)}+/{body(49)}"),
    *samples("sgp_ sgp_local_", body(40, HEX)),
    *samples("pat. sat.", f"{body(22)}.{body(24)}.{body(20)}"),
    *samples("pat", f"{body(14)}.{body(64, HEX)}"),
    *samples("v1.0-", f"{body(24, HEX)}-{body(146, HEX)}"),
    *samples("A3-", "-".join(body(length, UPPER) for length in (6, 11, 5, 5, 5))),
    *samples("eyJrIjoi", body(70)),
    *samples("dt0c01.", f"{body(24)}.{body(64)}"),
    *((before, body(31)) for before in ("abc7Q~", "abc8Q~")),
    (f"{body(14)}.atlasv1.", body(60)),
    ("https://hooks.slack.com/triggers/", f"E04/9017/{body(20)}"),
    ("https://hooks.slack.com/workflows/", f"T04/A17/9017/{body(20)}"),
    ("", jwt(role="service_role", exp=9_000_000_000)),
    *samples("AIza", body(35)),
    *samples("hf_ api_org_", body(34)),
    *samples("pypi-Ag", body(50)),
    *samples("rubygems_", body(48, HEX)),
    *samples("AGE-SECRET-KEY-1", body(58, UPPER)),
    *samples("SG.", f"{body(22)}.{body(43)}"),
    *((f"Endpoint=a;{name}=", body(43)) for name in ("AccountKey", "SharedAccessKey")),
    ("https://hooks.slack.com/services/", f"T04/B17/{body(20)}"),
    ("https://discord.com/api/webhooks/", f"{body(17, string.digits)}/{body(60)}"),
    ("https://team.webhook.office.com/webhookb2/", body(60)),
    ("https://api.telegram.org/", f"bot81230944:{body(35)}"),
    ("https://mcp.zapier.com/api/mcp/s/", body(30)),
    ("", "-----BEGIN EC " + f"PRIVATE KEY-----\n{body(32)}"),
]


@pytest.mark.parametrize(("before", "token"), SAMPLES, ids=[token[:12] for _, token in SAMPLES])
def test_a_token_is_found_whole_and_a_shorter_one_is_not(before, token):
    text = f"see {before}{token}"
    assert [text[secret.start : secret.end] for secret in tokens_in(text)] == [token]
    assert tokens_in(text[:-1]) == []


def test_a_github_token_that_holds_a_jwt_is_one_secret():
    token = f"ghs_40817_{jwt(iss='github')}"
    assert certain_secrets(f"{token}.") == tokens_in(token) == [(0, len(token), "a GitHub token")]


@pytest.mark.parametrize(
    "claims",
    [{"sub": "1234567890"}, {"role": "anon"}, {"iss": "supabase-demo"}, {"sub": "a", "exp": 1_600_000_000}],
)
def test_a_jwt_that_is_an_example_public_or_expired_is_no_secret(claims):
    assert tokens_in(jwt(**claims)) == []


def test_every_prefix_has_a_sample():
    texts = " ".join(before + token for before, token in SAMPLES)
    assert [prefix for form in TOKEN_FORMS for prefix in form.prefixes.split() if prefix not in texts] == []


@pytest.mark.parametrize(
    "text",
    [f"task-{body(32)}", "ghp_" + "ab" * 18, "xapp-layout-with-many-more-words-2", f"ghp_EXAMPLE{body(30)}"],
)
def test_part_of_a_word_or_a_placeholder_is_no_token(text):
    assert tokens_in(text) == []
