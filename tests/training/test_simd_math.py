import numpy as np
from scipy.special import expit

from wordshapes.training.jit import kernel
from wordshapes.training.simd import Rows, allocate_zeros
from wordshapes.training.simd_math import compute_softplus, exp, log, log1p_reciprocal


@kernel
def apply_functions(x, output):
    output[0] = exp(x[0])
    output[1] = log(output[0])
    output[2], output[3] = compute_softplus(x[0])
    output[4] = log1p_reciprocal(output[0])


def test_functions_have_float32_accuracy_over_full_range():
    x, output = allocate_zeros(1, 16), allocate_zeros(5, 16)
    for values in np.linspace(-85, 85, 16_000).reshape(-1, 16):
        x[0] = values
        apply_functions(Rows(x), Rows(output))
        x64, exp64 = x[0].astype(float), output[0].astype(float)
        expected = np.exp(x64), np.log(exp64), np.logaddexp(0, x64), expit(x64), np.log1p(1 / exp64)
        np.testing.assert_allclose(output, expected, rtol=5e-6)


def test_softplus_propagates_nan():
    """Otherwise a model with NaN weights would have a low loss, and be saved."""
    x, output = allocate_zeros(1, 16), allocate_zeros(5, 16)
    x[0] = np.nan
    apply_functions(Rows(x), Rows(output))
    assert np.isnan(output[2]).all()
