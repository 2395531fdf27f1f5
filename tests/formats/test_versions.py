import pytest

from defer_tools_cli.formats import versions


@pytest.mark.parametrize(
    ("version", "level", "expected"),
    [
        ("1.2.9", "patch", "1.2.10"),
        ("1.2.3+b", "major", "2.0.0"),
        ("1.3.0-rc.1", "minor", "1.3.0"),
        ("1.3.1-rc.1", "minor", "1.4.0"),
        ("2026-01", "patch", None),
    ],
)
def test_raising_a_version(version, level, expected):
    assert versions.raised(version, level) == expected


@pytest.mark.parametrize(
    ("lower", "higher"),
    [("1.9.0", "1.10.0"), ("1.0.0-rc.1", "1.0.0"), ("1.2.3", "2026-01"), ("0.9", "1.0.0")],
)
def test_the_order_of_versions(lower, higher):
    assert (versions.is_lower(lower, higher), versions.is_lower(higher, lower)) == (True, False)
