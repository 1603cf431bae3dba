"""Data to try things on."""

from __future__ import annotations

from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

__all__ = ["IRIS_SPECIES", "digits", "iris"]

IRIS_SPECIES = ("setosa", "versicolor", "virginica")


def iris() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """150 flowers: sepal and petal length and width in cm, and an index into `IRIS_SPECIES`.

    Edgar Anderson measured the flowers and named their species. R. A. Fisher published the table
    in "The use of multiple measurements in taxonomic problems", Annals of Eugenics 7 (1936).

    >>> measurements, species = iris()
    >>> measurements.shape, np.bincount(species).tolist()
    ((150, 4), [50, 50, 50])
    """
    lines = files(__name__).joinpath("iris.csv").read_text(encoding="utf-8").splitlines()
    table = np.loadtxt(lines, delimiter=",", skiprows=1)
    return table[:, :4], table[:, 4].astype(np.int64)


def digits() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """1,797 hand-written digits as images of 8 by 8 counts from 0 to 16, and which digit each is.

    They are the test part of *Optical Recognition of Handwritten Digits*, collected and labelled by
    E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998; licence CC BY 4.0).
    """
    lines = files(__name__).joinpath("digits.csv").read_text(encoding="utf-8").splitlines()
    table = np.loadtxt(lines, np.int64, delimiter=",")
    return table[:, :-1].reshape(-1, 8, 8).astype(float), table[:, -1]
