import warnings

import pytest


@pytest.fixture(autouse=True)
def shortfalls_are_expected():
    """These tests look at the boxes themselves. One that wants the warning asks for it."""
    warnings.filterwarnings("ignore", "catlearn lacks|This network rounds|Part of this network")
