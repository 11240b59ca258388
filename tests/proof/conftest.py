import pytest

from tests.sim.connection import MISHAPS


@pytest.fixture
def spoil(request):
    """Pair each of these writes with a mishap, in rotation. With `--soak`, with every mishap."""

    def pair(writes):
        if request.config.getoption("soak"):
            return [{write: mishap} for write in writes for mishap in MISHAPS]
        return [{write: MISHAPS[n % len(MISHAPS)]} for n, write in enumerate(writes)]

    return pair
