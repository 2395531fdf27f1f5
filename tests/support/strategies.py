"""What property-based tests draw from."""

from hypothesis import strategies as st


def made_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map(pieces[0][:0].join)
