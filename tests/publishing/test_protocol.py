import gzip

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from defer_tools_cli.publishing import protocol
from tests.support.strategies import made_of

WANT = b"0032want " + b"a" * 40 + b"\n"


@given(
    made_of(
        WANT,
        b"0000",
        b"0009done\n",
        b"000cdeepen 1",
        b"0001",
        b"0004",
        b"ffff",
        b"-001",
        b"0x05",
        b"\xff",
        b"0005 ",
    ),
    st.booleans(),
)
@example(WANT + b"00000009done\n", True)
def test_a_git_request_is_understood_or_refused(body, is_zipped):
    try:
        request = protocol.read_request(
            gzip.compress(body) if is_zipped else body, "gzip" if is_zipped else ""
        )
    except protocol.BadRequestError as error:
        assert 400 <= error.status < 500
    else:
        assert (request.commit, request.is_done) == ("a" * 40, b"done" in body)


def test_several_want_lines_must_name_one_commit():
    assert protocol.read_request(WANT + WANT + b"0000").commit == "a" * 40
    for wants in (b"", WANT + WANT.replace(b"a" * 40, b"b" * 40)):
        with pytest.raises(protocol.BadRequestError, match="exactly one commit"):
            protocol.read_request(wants + b"0000")
