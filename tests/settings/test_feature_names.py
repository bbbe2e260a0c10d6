import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from aerotrait.features.indices import INDICES
from aerotrait.settings.feature_names import HARALICK, SUMMARIES, WINDOW_MEASURES, FeatureName

IMAGES = st.sampled_from([*INDICES, "nir", "rgb_exg", "leaf_area", "my_mean", "x_s2", "x_d5"])
STATISTICS = st.sampled_from(["mean", "median", "std", "min", "max", "p1", "p90", "of_means"])
POSITIONS = st.sampled_from(["", "d55", "d-3", "d12.5", "dd300", "typ5", "rel5", *SUMMARIES])
SPECTRAL = st.sampled_from(["bands", "vi", "rgb"])
NONE, TEXTURE = st.just(""), st.just("texture")
NAMES = st.one_of(
    st.tuples(SPECTRAL, IMAGES, STATISTICS, POSITIONS),
    st.tuples(st.sampled_from(["elevation", "height"]), NONE, STATISTICS, POSITIONS),
    st.tuples(st.just("dsm"), NONE, st.sampled_from(["std", "p90_p10", "max_median"]), POSITIONS),
    st.tuples(st.just("thermal"), st.sampled_from(["", "relative"]), STATISTICS, POSITIONS),
    st.tuples(st.just("cover"), NONE, NONE, POSITIONS),
    st.tuples(TEXTURE, IMAGES, st.sampled_from(HARALICK), POSITIONS),
    st.tuples(SPECTRAL, IMAGES, NONE, NONE, st.just(True)),
    st.tuples(TEXTURE, IMAGES, st.sampled_from(WINDOW_MEASURES), NONE, st.just(True)),
)
PIECES = ["_", "_", "vi", "cover", "thermal", "texture", "relative", "mean", "d5", "s2", "asm", "é"]


@given(NAMES)
def test_a_name_is_taken_apart_into_what_it_was_built_from(parts):
    assert FeatureName.parse(str(FeatureName(*parts))) == FeatureName(*parts)


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
@example("thermal_relative_")
@example("vi__mean")
def test_any_column_keeps_its_name(column):
    assert str(FeatureName.parse(column)) == column


@pytest.mark.parametrize(
    ("column", "parts"),
    [
        ("band_nir_of_means", ("bands", "nir", "of_means")),
        ("texture_rgb_exg_sum_variance_dd300", ("texture", "rgb_exg", "sum_variance", "dd300")),
        ("thermal_relative_mean", ("thermal", "relative", "mean")),
        ("cover_peak_day", ("cover", "", "", "peak_day")),
        ("band_nir2_s2", ("bands", "nir2", "", "", True)),
        ("valid_rgb", (None, "valid_rgb")),
    ],
)
def test_the_names_that_users_know(column, parts):
    assert FeatureName.parse(column) == FeatureName(*parts)
