"""The kinds of access token that can be recognised by their format alone."""

# Each kind of token: what it starts with, which is looked for first, and its whole form.
TOKEN_FORMS = {
    "an AWS key": (("AKIA", "ASIA"), r"A[KS]IA[0-9A-Z]{16}"),
    "a GitHub token": (
        ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_"),
        r"gh[posur]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    ),
    "a GitLab token": (("glpat-",), r"glpat-[\w-]{20,}"),
    "a Slack token": (
        ("xox", "hooks.slack.com"),
        r"xox[abprs]-[0-9]{6,}-[\w-]{12,}|(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}",
    ),
    "a Discord token": (("/api/webhooks/",), r"(?<=/api/webhooks/)[0-9]{17,}/[\w-]{60,}"),
    "a Teams token": (("/webhookb2/",), r"(?<=\.office\.com/webhookb2/)[\w@/-]{60,}"),
    "a Telegram token": (("telegram.org/bot",), r"(?<=telegram\.org/)bot[0-9]{8,}:[\w-]{35}"),
    "a Zapier token": (("zapier.com/api/mcp/s/",), r"(?<=zapier\.com/api/mcp/s/)[\w=+-]{30,}"),
    "an API key": (
        ("sk-", "ntn_", "lin_api_", "ATATT3"),
        r"sk-(?:ant-|proj-)[\w-]{24,}|(?:sk-|ntn_|lin_api_)[A-Za-z0-9]{32,}|ATATT3[\w=-]{60,}",
    ),
    "a Stripe key": (("k_live_",), r"[sr]k_live_[A-Za-z0-9]{20,}"),
    "a Google key": (("AIza",), r"AIza[\w-]{35}"),
    "a package token": (("npm_", "pypi-Ag", "hf_"), r"npm_[A-Za-z0-9]{36}|pypi-Ag[\w-]{50,}|hf_[A-Za-z]{34}"),
    "a private key": (
        ("PRIVATE KEY",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,30}-----(?:\s|\\n|[A-Z][\w-]+: [\w,-]+)++"
        r"[A-Za-z0-9+/=]{32,}(?:[\s\w+/=\\]*+-----END [A-Z ]+-----)?",
    ),
}
