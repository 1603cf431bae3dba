"""The status of a verdict, for tests that a search which was cut short must not pass."""


def final_status(verdict):
    """Return the status, after asserting that neither the time limit nor a fault decided it."""
    for step in verdict.steps:
        assert "time limit" not in step and "a fault in catlearn" not in step, step
    return verdict.status
