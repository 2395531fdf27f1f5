"""The kinds of access token that can be recognised by their format alone, as their issuers or secret scanners give them."""

from typing import NamedTuple

_ALPHANUMERIC, _HEX, _URL_SAFE = "[A-Za-z0-9]", "[0-9a-f]", r"[\w-]"


class TokenForm(NamedTuple):
    """A token: one of `prefixes`, separated by spaces, and then `body`, a regular expression.

    With `is_in_address`, the prefix is the address before the token, and no part of the secret.
    """

    what: str
    prefixes: str
    body: str
    is_in_address: bool = False


PRIVATE_KEY = TokenForm(
    "a private key",
    "-----BEGIN",
    r" [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----(?:\s|\\n|[A-Z][\w-]+: [\w,-]+)++"
    r"[A-Za-z0-9+/=]{32,}(?:[\s\w+/=\\]*+-----END [A-Z ]+-----)?",
)
# A header, claims, and a signature of at least 256 bits.
JWT = TokenForm("a signed JWT", "eyJ", r"[\w-]{12,500}+\.(?P<claims>ey[\w-]++)\.[\w-]{43,}")
TOKEN_FORMS = [
    PRIVATE_KEY,
    # Models
    TokenForm(
        "an API key",
        "sk-ant- sk-proj- sk-svcacct- sk-admin- sk-None- sk-or-v1- sk-lf-",
        f"{_URL_SAFE}{{24,}}",
    ),
    TokenForm(
        "an API key", "sk- gsk_ xai- pplx- r8_ csk- tvly- tvly-dev- tvly-prod-", f"{_ALPHANUMERIC}{{32,}}"
    ),
    TokenForm("an API key", "nvapi- pcsk_ lsv2_pt_ lsv2_sk_", f"{_URL_SAFE}{{40,}}"),
    TokenForm("a Hugging Face token", "hf_ api_org_", f"{_ALPHANUMERIC}{{34,}}"),
    # Code and packages
    TokenForm("a GitHub token", "ghp_ gho_ ghu_ ghr_", f"{_ALPHANUMERIC}{{30,}}"),
    TokenForm("a GitHub token", "ghs_", r"[0-9]+_[\w-]{10,500}+\.[\w-]++\.[\w-]{10,}|[A-Za-z0-9]{30,}"),
    TokenForm("a GitHub token", "github_pat_", r"\w{40,}"),
    TokenForm(
        "a GitLab token",
        "glpat- gloas- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- glwt- glsoat- glffct- GR1348941",
        rf"{_URL_SAFE}{{20,}}(?:(?:\.[0-9a-z]{{2}})?\.[0-9a-z]{{9}})?",
    ),
    TokenForm("a package token", "npm_", f"{_ALPHANUMERIC}{{36,}}"),
    TokenForm("a package token", "pypi-Ag", f"{_URL_SAFE}{{50,}}"),
    TokenForm("a package token", "rubygems_", f"{_HEX}{{48,}}"),
    TokenForm("a package token", "AKCp cmVmdGtu CLOJARS_", f"{_ALPHANUMERIC}{{56,}}"),
    TokenForm("a Sourcegraph token", "sgp_", f"(?:local_|{_HEX}{{16}}_)?{_HEX}{{40,}}"),
    TokenForm("a Docker token", "dckr_pat_ dckr_oat_", f"{_URL_SAFE}{{24,}}"),
    TokenForm("a CI token", "CCIPAT_ bkua_ sqp_ squ_ sqa_ pul-", r"\w{40,}"),
    TokenForm("a Harness token", "pat. sat.", rf"{_URL_SAFE}{{22}}\.\w{{24}}\.\w{{20}}"),
    TokenForm("a Terraform token", ".atlasv1.", r"[\w=-]{60,}", is_in_address=True),
    # Clouds and databases
    TokenForm("an AWS key", "AKIA ASIA", "[0-9A-Z]{16}"),
    TokenForm("an AWS key", "ABSK bedrock-api-key-", "[A-Za-z0-9+/=]{100,}"),
    TokenForm("a Google key", "AIza", f"{_URL_SAFE}{{35}}"),
    TokenForm("a Google key", "GOCSPX- ya29. ya29.c.", f"{_URL_SAFE}{{28,}}"),
    TokenForm("a Google key", "AQ.", f"{_URL_SAFE}{{40,}}"),
    TokenForm("an Azure key", "AccountKey= SharedAccessKey=", "[A-Za-z0-9+/=]{43,}", is_in_address=True),
    TokenForm("an Azure key", "7Q~ 8Q~", r"[\w~.-]{31,34}(?![\w~])", is_in_address=True),
    TokenForm("a Cloudflare key", "v1.0-", f"{_HEX}{{24}}-{_HEX}{{146}}"),
    TokenForm("a Fly.io token", "fm1a_ fm1r_ fm2_", r"[\w+/=-]{100,}"),
    TokenForm(
        "a hosting token",
        "vca_ vci_ vck_ vcr_ tskey-scim- tskey-webhook- tk-us- sha256~",
        f"{_URL_SAFE}{{40,}}",
    ),
    TokenForm("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", f"{_HEX}{{64,}}"),
    TokenForm(
        "a hosting token", "nfp_ vcp_ HRKU- fo1_ tskey-auth- tskey-api- tskey-client-", f"{_URL_SAFE}{{30,}}"
    ),
    TokenForm(
        "a database token", "sbp_ sb_secret_ pscale_tkn_ pscale_pw_ pscale_oauth_", f"{_URL_SAFE}{{30,}}"
    ),
    TokenForm("a Databricks token", "dapi", f"{_HEX}{{32,}}"),
    TokenForm("a vault's token", "hvs. hvb. dp.pt. dp.sa. dp.ct. ops_eyJ", f"{_URL_SAFE}{{24,}}"),
    TokenForm("a vault's token", "dp.st.", r"[\w.-]{40,}"),
    TokenForm("a 1Password key", "A3-", "[0-9A-Z]{6}-[0-9A-Z]{6}-?[0-9A-Z]{5}(?:-[0-9A-Z]{5}){3}"),
    TokenForm("an age key", "AGE-SECRET-KEY-1", "[0-9A-Z]{58,}"),
    # Monitoring
    TokenForm("a Sentry token", "sntrys_ sntryu_", r"[\w+/=]{60,}"),
    TokenForm("a Grafana token", "glsa_ glc_", r"[\w+/=]{32,}"),
    TokenForm("a monitoring key", "NRAK- phx_", f"{_ALPHANUMERIC}{{27,}}"),
    TokenForm("a Grafana token", "eyJrIjoi", f"{_ALPHANUMERIC}{{70,}}=*"),
    TokenForm("a Dynatrace token", "dt0c01.", r"\w{24}\.\w{64}"),
    # Chat and mail
    TokenForm(
        "a Slack token", "xoxa- xoxb- xoxc- xoxo- xoxp- xoxr- xoxs-", rf"[0-9]{{6,}}-{_URL_SAFE}{{12,}}"
    ),
    TokenForm("a Slack token", "xapp- xoxe- xwfp- xoxe.xoxb- xoxe.xoxp-", f"{_URL_SAFE}{{24,}}"),
    TokenForm("a Slack token", "hooks.slack.com/services/", r"T\w+/B\w+/\w{20,}", is_in_address=True),
    TokenForm(
        "a Slack token",
        "hooks.slack.com/triggers/ hooks.slack.com/workflows/",
        r"[TE]\w+/(?:\w+/){1,2}\w{20,}",
        is_in_address=True,
    ),
    TokenForm("a Discord token", "/api/webhooks/", f"[0-9]{{17,}}/{_URL_SAFE}{{60,}}", is_in_address=True),
    TokenForm("a Teams token", ".office.com/webhookb2/", r"[\w@/-]{60,}", is_in_address=True),
    TokenForm("a Telegram token", "telegram.org/", f"bot[0-9]{{8,}}:{_URL_SAFE}{{35}}", is_in_address=True),
    TokenForm("a SendGrid key", "SG.", rf"{_URL_SAFE}{{22}}\.{_URL_SAFE}{{43}}"),
    TokenForm("a Brevo key", "xkeysib-", f"{_URL_SAFE}{{64,}}"),
    # Work and commerce
    TokenForm("an API key", "ntn_ lin_api_ lin_oauth_ pnu_ rdme_ ico- p8e-", f"{_ALPHANUMERIC}{{32,}}"),
    TokenForm("an API key", "figd_ PMAK- pat-na1- pat-eu1-", f"{_URL_SAFE}{{36,}}"),
    TokenForm(
        "an API key", "duffel_live_ shippo_live_ fio-u- EZAK s-s4t2ud- s-s4t2af-", f"{_URL_SAFE}{{40,}}"
    ),
    TokenForm("an Airtable token", "pat", rf"{_ALPHANUMERIC}{{14}}\.{_HEX}{{64}}"),
    TokenForm("an Atlassian token", "ATATT3 ATCTT3", r"[\w=-]{60,}"),
    TokenForm("a Zapier token", "zapier.com/api/mcp/s/", r"[\w=+-]{30,}", is_in_address=True),
    TokenForm(
        "a Stripe key",
        "sk_live_ rk_live_ sk_prod_ rk_prod_ sk_test_ rk_test_ whsec_",
        f"{_ALPHANUMERIC}{{20,}}",
    ),
    TokenForm("a Shopify token", "shpat_ shpca_ shppa_ shpss_", f"{_HEX}{{32,}}"),
    TokenForm("a Square token", "sq0atp- sq0csp-", f"{_URL_SAFE}{{22,}}"),
    JWT,
]
# How the examples in issuers' own documentation go on after their prefixes: those of GitHub, Stripe, Google, and
# Azure's two emulators. AWS's and Slack's say that they are examples.
DOCUMENTED_EXAMPLES = (
    *("16C7e42F292c6912E771", "1B4a2e77838347a7E420"),
    *("4eC39HqLyjWDarjt", "BQokikJOvBiI2HlW", "tR3PYbcVNZZ796tH", "26PHem9AhJZvU623"),
    "SyDaGmWKa4JsXZ-HjGw7",
    *("Eby8vdM02xNOcqFlqUwJ", "C2y6yDjf5/R+ob0N8A7C"),
)
