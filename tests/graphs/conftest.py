"""These tests are about what a graph says, so they do not wait for it to be compiled."""

import pytensor
import pytest


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
