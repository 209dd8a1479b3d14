"""Structured matrices, on which a small error in norm is not enough. Each function gives one matrix in double."""

import numpy as np

DECADES = 12


def scales(order, n, rng, decades=DECADES):
    descending = np.logspace(0, -decades, n)
    valley = np.concatenate([descending[::2], descending[1::2][::-1]])
    return {"down": descending, "up": descending[::-1], "shuffled": rng.permutation(descending), "valley": valley}[
        order
    ]


def covariance(n, rng):
    samples = rng.standard_normal((n, 4 * n))
    return samples @ samples.T / (4 * n)


def well_conditioned(m, n, rng):
    left, _, right = np.linalg.svd(rng.standard_normal((m, n)), full_matrices=False)
    return left * rng.uniform(0.5, 1, min(m, n)) @ right


def both_sides(scale, a):
    return scale[:, None] * a * scale


def halves(n):
    return np.arange(n) * 2 // n


def interleaved(n):
    return np.arange(n) % 3


def singletons(n):
    return np.arange(n)


def blocks(a, labels):
    """Each label's block is 1e-4 times the one before. The first is not the largest."""
    rows, columns = labels(a.shape[0]), labels(a.shape[1])
    return a * (rows[:, None] == columns) * 1e-4 ** ((rows[:, None] + 1) % (rows.max() + 1))


def dead_rows(n, rng):
    alive = np.arange(n) < (n + 1) // 2
    return both_sides(alive * 30.0, covariance(n, rng)) + 1e-6 * np.eye(n)


def one_large_feature(n, place, size, rng):
    return both_sides(np.where(np.arange(n) == place % n, size, 1.0), covariance(n, rng))


def rank_of(n):
    return min(8, max(1, n // 3))


def low_rank(m, n, rng, right=None):
    left = rng.standard_normal((m, rank_of(n)))
    return left @ (left.T if right is None else right[: left.shape[1]])


def graded(order):
    return lambda n, rng: both_sides(scales(order, n, rng, DECADES / 2), covariance(n, rng))


def graded_tridiagonal(order):
    def make(n, rng):
        beside = rng.uniform(0.1, 0.4, n - 1)
        return both_sides(scales(order, n, rng, DECADES / 2), np.eye(n) + np.diag(beside, 1) + np.diag(beside, -1))

    return make


ORDERS = ("down", "up", "shuffled", "valley")

POSITIVE = {
    "covariance": covariance,
    **{f"graded-{order}": graded(order) for order in ORDERS},
    **{f"tridiagonal-{order}": graded_tridiagonal(order) for order in ("down", "up", "valley")},
    "diagonal": lambda n, rng: np.diag(scales("shuffled", n, rng)),
    "identity": lambda n, rng: np.eye(n),
    "one-and-dust": lambda n, rng: np.diag(np.where(np.arange(n) == 0, 1, 1e-10)),
    "blocks": lambda n, rng: blocks(covariance(n, rng), halves),
    "permuted-blocks": lambda n, rng: blocks(covariance(n, rng), interleaved),
    "dead-rows": dead_rows,
    "large-first-feature": lambda n, rng: one_large_feature(n, 0, 3e4, rng),
    "large-last-feature": lambda n, rng: one_large_feature(n, -1, 3e3, rng),
}

SYMMETRIC = {
    **POSITIVE,
    "low-rank": lambda n, rng: low_rank(n, n, rng),
    "ones": lambda n, rng: np.ones((n, n)),
    "zero-padded": lambda n, rng: both_sides(halves(n) * 1.0, covariance(n, rng)),
    "indefinite-graded": lambda n, rng: (lambda a: a - 2 * np.diag(np.diag(a) * (np.arange(n) % 2)))(
        graded("down")(n, rng)
    ),
}


def graded_columns(order):
    return lambda m, n, rng: well_conditioned(m, n, rng) * scales(order, n, rng)


def graded_rows(order):
    return lambda m, n, rng: well_conditioned(m, n, rng) * scales(order, m, rng)[:, None]


def without(a, row=None, column=None):
    return a * (np.arange(a.shape[0]) != row)[:, None] * (np.arange(a.shape[1]) != column)


FULL_RANK = {
    "well-conditioned": well_conditioned,
    **{f"columns-{order}": graded_columns(order) for order in ("down", "up", "shuffled")},
    **{f"rows-{order}": graded_rows(order) for order in ("down", "up", "shuffled")},
    "diagonal": lambda m, n, rng: np.eye(m, n) * scales("down", n, rng),
    "blocks": lambda m, n, rng: blocks(np.eye(m, n) + 0.3 * well_conditioned(m, n, rng), halves),
    "permuted-blocks": lambda m, n, rng: blocks(np.eye(m, n) + 0.3 * well_conditioned(m, n, rng), interleaved),
    "large-feature": lambda m, n, rng: well_conditioned(m, n, rng) * np.where(np.arange(n) == n // 2, 1e6, 1),
}

GENERAL = {
    **FULL_RANK,
    "low-rank": lambda m, n, rng: low_rank(m, n, rng, rng.standard_normal((8, n))),
    "ones": lambda m, n, rng: np.ones((m, n)),
    "zero-row": lambda m, n, rng: without(well_conditioned(m, n, rng), row=m // 2),
    "zero-column": lambda m, n, rng: without(well_conditioned(m, n, rng), column=n // 2),
    "zero-row-and-column": lambda m, n, rng: without(well_conditioned(m, n, rng), m // 2, n // 2),
    "last-row-and-column-zero": lambda m, n, rng: without(well_conditioned(m, n, rng), m - 1, n - 1),
}

# Which block each row or column belongs to, in the families that have blocks.
BLOCK_LABELS = {
    "diagonal": singletons,
    "identity": singletons,
    "one-and-dust": singletons,
    "blocks": halves,
    "permuted-blocks": interleaved,
    "dead-rows": halves,
    "zero-padded": halves,
}


def singular_values(a):
    """To high relative accuracy, by LAPACK's preconditioned Jacobi method."""
    from scipy.linalg.lapack import dgejsv

    values, _, _, scaling, _, info = dgejsv(
        a if a.shape[0] >= a.shape[1] else a.T, joba=2, jobu=3, jobv=3, jobr=0, jobp=0
    )
    assert info == 0
    return np.sort(values * scaling[0] / scaling[1])[::-1]
