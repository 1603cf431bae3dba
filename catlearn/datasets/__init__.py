"""Two small data sets that come with the package: Iris, and hand-written digits."""

from __future__ import annotations

from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

__all__ = ["IRIS_SPECIES", "digits", "iris"]

IRIS_SPECIES = ("setosa", "versicolor", "virginica")


def iris() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the Iris data: four measurements of each of 150 flowers, and its species.

    Edgar Anderson measured the flowers and named their species. R. A. Fisher published the table in
    "The use of multiple measurements in taxonomic problems", Annals of Eugenics 7 (1936).

    Returns:
        An array of shape (150, 4), with sepal length, sepal width, petal length and petal width in
        cm, and an array of 150 indices into `IRIS_SPECIES`. The rows are in order of species.

    >>> measurements, species = iris()
    >>> measurements.shape, np.bincount(species).tolist()
    ((150, 4), [50, 50, 50])
    """
    lines = files(__name__).joinpath("iris.csv").read_text(encoding="utf-8").splitlines()
    table = np.loadtxt(lines, delimiter=",", skiprows=1)
    return table[:, :4], table[:, 4].astype(np.int64)


def digits() -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return 1,797 small images of hand-written digits, and the digit that each one shows.

    They are the test part of *Optical Recognition of Handwritten Digits*, collected and labelled by
    E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998; licence CC BY 4.0).

    Returns:
        An array of shape (1797, 8, 8), with counts of ink from 0 to 16, and an array of 1,797
        digits from 0 to 9.

    >>> images, labels = digits()
    >>> images.shape, labels[:3].tolist()
    ((1797, 8, 8), [0, 1, 2])
    """
    lines = files(__name__).joinpath("digits.csv").read_text(encoding="utf-8").splitlines()
    table = np.loadtxt(lines, np.int64, delimiter=",")
    return table[:, :-1].reshape(-1, 8, 8).astype(float), table[:, -1]
