"""A user's pool as numbers that a linear model can use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats, Singles

if TYPE_CHECKING:
    from nextbest.tables import Table

_MOST_CATEGORIES = 100  # A column with more different values is read as text.
_TEXT_WIDTH = 256
_LARGEST = 1e30


def matrix(features: Any) -> Singles:
    """A caller's array, checked."""
    try:
        array = np.asarray(features.toarray() if hasattr(features, "toarray") else features)
    except ValueError as error:
        raise InputError("the rows of features differ in length") from error
    if array.dtype.kind not in "biuf" or array.ndim != 2 or not array.size:
        raise InputError(f"features must be rows x columns of numbers, not {show(features)}")
    if not -_LARGEST < float(array.min()) <= float(array.max()) < _LARGEST:
        row, column = np.argwhere(~(np.abs(array.astype(float)) < _LARGEST))[0]
        raise InputError(f"features[{row}, {column}] must be finite, not {array[row, column]}")
    return array if array.dtype == np.float32 else array.astype(float)


def scaling(features: Singles) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, with 1 for a constant column."""
    mean, variance = features.mean(axis=0, dtype=float), np.zeros(features.shape[1])
    for first in range(0, len(features), 4096):
        variance += ((features[first : first + 4096] - mean) ** 2).sum(axis=0) / len(features)
    spread = np.sqrt(variance)
    return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)


def scaled(features: Singles, mean: Floats, spread: Floats) -> Singles:
    """Scaled features with a last column of ones."""
    rows = np.ones((len(features), features.shape[1] + 1), np.float32)
    for first in range(0, len(features), 4096):
        rows[first : first + 4096, :-1] = (features[first : first + 4096] - mean) / spread
    return rows


def from_table(table: "Table", columns: Sequence[str]) -> tuple[Singles, list[str]]:
    """Scaled features, and the columns that gave none because no two rows share anything."""
    parts = {title: _column(table, title) for title in columns}
    used = [part for part in parts.values() if part is not None]
    if not used:
        raise InputError(f"{table.source} has no column to learn from")
    return np.hstack(used, dtype=np.float32), [k for k, part in parts.items() if part is None]


def _column(table: "Table", title: str) -> Any:
    if table.frame[title].dtype.is_nested():  # An embedding in a Parquet file or a frame.
        numbers = matrix(table.frame[title].to_list())
    elif table.is_numeric(title):
        column = table.numbers(title, blanks=True)[:, None]
        numbers = matrix(np.where(np.isnan(column), np.nanmean(column), column))
    else:
        codes, labels = table.categories(title)
        if len(labels) > min(_MOST_CATEGORIES, len(table) / 2):
            return _text([text or "" for text in table.texts(title)])
        return codes[:, None] == np.arange(len(labels)) if labels else None
    return scaled(numbers, *scaling(numbers))[:, :-1]


def _text(texts: list[str]) -> Any:
    """TF-IDF of the words that recur, reduced by latent semantic analysis."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    try:
        words = TfidfVectorizer(min_df=2, max_df=0.9, sublinear_tf=True, dtype=np.float32)
        counts = words.fit_transform(texts)
    except ValueError:  # No word is left.
        return None
    left, sizes, _ = randomized_svd(counts, min(_TEXT_WIDTH, *counts.shape), random_state=0)
    return 4 * normalize(left * sizes)  # Rows of length 1 would be regularised almost to nothing.
