import pytest

from defer_tools_cli.formats.addresses import without_credentials


@pytest.mark.parametrize(
    ("url", "clean"),
    [
        ("https://user:p@ss@example.com/a.git", "https://example.com/a.git"),
        ("https://token@example.com/a@1.zip", "https://example.com/a@1.zip"),
        ("ssh://git:secret@example.com/a", "ssh://git@example.com/a"),
        ("https://example.com/a.zip?ref=1&private_token=secret", "https://example.com/a.zip?ref=1"),
        ("git@example.com:a/b.git", "git@example.com:a/b.git"),
        ("https://example.com/a?author=b&design=2&sig=c", "https://example.com/a?author=b&design=2"),
    ],
)
def test_credentials_are_taken_out(url, clean):
    assert without_credentials(url) == clean


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("curl https://x.test/?token=a1;./other.sh", "curl https://x.test/?;./other.sh"),
        ("curl https://x.test/?token=a1&&./other.sh", "curl https://x.test/?&&./other.sh"),
        ("curl https://x.test/?key=$(id)", "curl https://x.test/?key=$(id)"),
        ("curl https://u:`whoami`@x.test/", "curl https://u:`whoami`@x.test/"),
        ("https://x.test/?key=name", "https://x.test/?key=name"),
    ],
)
def test_only_credentials_are_taken_out(written, shown):
    assert without_credentials(written) == shown
