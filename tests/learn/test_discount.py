import numpy as np
import pytest

from tonfall.learn.discount import Discount


@pytest.mark.parametrize("directions", [0, 1, 7, 30])
def test_it_is_the_inverse_of_the_penalty(directions):
    random = np.random.default_rng(directions)
    unwanted, rows = (random.standard_normal((n, 20), np.float32) for n in (directions, 9))
    expected = np.linalg.solve(np.eye(20) + unwanted.T @ unwanted, rows.T).T
    np.testing.assert_allclose(Discount(unwanted)(rows), expected, atol=1e-4)
    np.testing.assert_allclose(Discount(unwanted).products(rows), expected @ rows.T, atol=1e-3)
