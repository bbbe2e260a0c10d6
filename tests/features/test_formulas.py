import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.features.formulas import evaluate_all, parse

terms = st.recursive(
    st.sampled_from(["red", "nir", "(nir - red)", "(2 * red)"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner),
    max_leaves=5,
)


@given(st.lists(terms, min_size=1, max_size=6))
def test_formulas_that_share_terms_give_what_python_gives(texts):
    bands = {"red": np.array([0.0, 0.1, 0.3], "f4"), "nir": np.array([0.0, 0.5, 0.3], "f4")}
    texts = [*texts, texts[0]]
    found = list(evaluate_all([parse(text) for text in texts], bands))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(found, [eval(text, {}, bands) for text in texts])


def test_a_term_that_recurs_is_computed_once():
    reads = []

    class Bands(dict):
        def __getitem__(self, band):
            reads.append(band)
            return np.ones(2)

    texts = ["(nir - red) / 2", "nir - red", "3 * ((nir - red) / 2)"]
    assert len(list(evaluate_all([parse(text) for text in texts], Bands()))) == 3
    assert reads == ["nir", "red"]
