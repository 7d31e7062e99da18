"""The binding's own tests. They are the same with a GPU and with the simulator."""

import numpy as np
import pytest
from smallblas import Blas


@pytest.fixture
def blas():
    with Blas() as made:
        yield made


def test_norm(blas):
    assert blas.norm([3, 4]) == pytest.approx(5)


@pytest.mark.parametrize("shape", [(3, 3), (2, 5), (5, 2)])
def test_multiply(blas, shape):
    a, x = np.arange(np.prod(shape)).reshape(shape), np.arange(shape[1]) + 1
    np.testing.assert_allclose(blas.multiply(a, x), a @ x)


def test_solve_lower(blas):
    a, x = np.tril(np.arange(1, 10).reshape(3, 3)), np.array([1, -2, 3])
    np.testing.assert_allclose(blas.solve_lower(a, a @ x), x)


def test_largest(blas):
    x = np.sin(np.arange(1000))
    assert blas.largest(x) == x.max()
