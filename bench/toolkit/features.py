"""A table of features as a matrix."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    import pandas as pd

_MOST_SPREADS = 4  # further out, a number counts as if it lay here


def feature_matrix(features: "pd.DataFrame", bins: int = 0, basis: np.ndarray | None = None) -> sparse.csr_array:
    """A row for each code, in float32.

    A number is standardised, and a blank one is 0; with `bins`, it also falls in one of so many equally full ranges.
    A category is a 1 in a column of its own. `a|b|c` is three categories, scaled to a length of 1. A category that only
    one row has, such as a title, is left out.

    `basis` masks the rows that set the scales and the categories; by default, all.
    """
    nothing = sparse.csr_array((len(features), 0), dtype=np.float32)
    return sparse.hstack([nothing, *feature_blocks(features, bins, basis).values()], format="csr", dtype=np.float32)


def feature_blocks(
    features: "pd.DataFrame", bins: int = 0, basis: np.ndarray | None = None
) -> dict[str, sparse.csr_array]:
    """The same, apart for each column that says anything."""
    basis = np.ones(len(features), bool) if basis is None else basis
    blocks = {}
    for name, column in features.reset_index(drop=True).items():
        block = (
            _numbers(column.to_numpy(float, na_value=np.nan), bins, basis)
            if column.dtype.kind in "biuf"
            else _categories(column, basis)
        )
        if block.nnz:
            blocks[str(name)] = block.astype(np.float32)
    return blocks


def commonest_columns(matrix: sparse.csr_array, most: int) -> np.ndarray:
    return np.argsort(-np.bincount(matrix.indices, minlength=matrix.shape[1]), kind="stable")[:most]


def _numbers(values: np.ndarray, bins: int, basis: np.ndarray) -> sparse.csr_array:
    rows = np.flatnonzero(np.isfinite(values))
    known = values[rows[basis[rows]]]
    if not len(known) or not np.ptp(known):
        return sparse.csr_array((len(values), 0))
    standardised = ((values[rows] - known.mean()) / known.std()).clip(-_MOST_SPREADS, _MOST_SPREADS)
    line = sparse.csr_array((standardised, (rows, np.zeros(len(rows), int))), shape=(len(values), 1))
    if bins < 2 or len(np.unique(known)) <= 2:
        return line
    edges = np.unique(np.quantile(known, np.arange(1, bins) / bins))
    places = np.searchsorted(edges, np.minimum(values[rows], known.max()))
    ranges = sparse.csr_array((np.ones(len(rows)), (rows, places)), shape=(len(values), places.max() + 1))
    return sparse.hstack([line, ranges], format="csr")


def _categories(column: "pd.Series", basis: np.ndarray) -> sparse.csr_array:
    lists = column.dropna().astype(object).map(lambda cell: cell if isinstance(cell, list) else str(cell).split("|"))
    entries = lists.explode().dropna().astype(str).str.strip().rename("label").reset_index().drop_duplicates()
    sizes = entries.assign(counts=basis[entries["index"].to_numpy(int)]).groupby("label")["counts"].transform("sum")
    entries = entries[(sizes > 1) & (sizes < basis.sum()) & (entries["label"] != "")]
    rows, (places, labels) = entries["index"].to_numpy(int), entries["label"].factorize(sort=True)
    return sparse.csr_array((np.bincount(rows)[rows] ** -0.5, (rows, places)), shape=(len(column), len(labels)))


def unit_vectors(features: "pd.DataFrame") -> sparse.csr_array:
    """The rows of `feature_matrix`, each scaled to a length of 1, for cosines."""
    matrix = feature_matrix(features).astype(float)
    matrix.eliminate_zeros()
    matrix.data /= np.repeat(np.sqrt(matrix.power(2).sum(axis=1)), np.diff(matrix.indptr))
    matrix.sort_indices()
    return matrix
