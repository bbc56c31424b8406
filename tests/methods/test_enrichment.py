import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tsbridge.methods.enrichment import hypergeometric_tail


@given(st.integers(1, 30_000), st.floats(0, 1), st.floats(0, 1))
def test_every_tail_equals_scipys(total, drawn, marked):
    draws, marked = round(drawn * total), round(marked * total)
    hits = np.unique(np.linspace(max(0, draws + marked - total), min(draws, marked), 25).astype(int))
    expected = stats.hypergeom.sf(hits - 1, total, marked, draws)
    assert hypergeometric_tail(hits, draws, marked, total) == pytest.approx(expected, rel=1e-8, abs=1e-290)
