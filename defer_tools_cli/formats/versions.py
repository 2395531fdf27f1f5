"""Plugin versions and ranges, as npm understands them."""

import re

FIRST_VERSION = "0.1.0"
LEVELS = ("major", "minor", "patch")
_NUMBER = r"(0|[1-9][0-9]{0,14})"
_SEMVER = re.compile(rf"v?{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_INVALID_PRERELEASE = re.compile(r"-(?:.*\.)?0[0-9]+(?:\.|$)|[.-]\.|\.$")
_LONGEST_RANGE = 256


def is_semver(version: str) -> bool:
    return _SEMVER.fullmatch(version) is not None


def is_range(text: str) -> bool:
    import nodesemver

    return len(text) <= _LONGEST_RANGE and nodesemver.valid_range(text, False) is not None


def satisfies(version: str, wanted: str) -> bool:
    """Whether `version` is in the range `wanted`.

    As in Claude Code, a version that is not strictly X.Y.Z is read by its first numbers: 1.2 as 1.2.0.
    """
    import nodesemver

    if not is_semver(version) or _INVALID_PRERELEASE.search(version.partition("+")[0]):
        numbers = re.search(r"[0-9]{1,15}(?:\.[0-9]{1,15}){0,2}", version)
        version = ".".join(map(str, [*_numbers(numbers[0]), 0, 0][:3])) if numbers else ""
    try:
        return bool(version) and is_range(wanted) and bool(nodesemver.satisfies(version, wanted))
    except ValueError:
        return False


def is_lower(version: str, other: str) -> bool:
    """Whether `version` precedes `other`. Free-form versions, such as dates, compare by their numbers."""
    import nodesemver

    if is_semver(version) and is_semver(other):
        return bool(nodesemver.lt(version, other, True))
    return _numbers(version) < _numbers(other)


def raised(version: str, level: str) -> str | None:
    """The next release at this level, or None if `version` is not X.Y.Z."""
    match = _SEMVER.fullmatch(version)
    if not match:
        return None
    numbers = [int(number) for number in match.groups()[:3]]
    place = LEVELS.index(level)
    # A prerelease of the wanted release becomes that release.
    if not match[4] or any(numbers[place + 1 :]):
        numbers[place:] = [numbers[place] + 1, 0, 0][: 3 - place]
    return ".".join(map(str, numbers))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,15}", version)]
