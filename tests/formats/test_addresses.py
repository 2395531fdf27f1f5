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
