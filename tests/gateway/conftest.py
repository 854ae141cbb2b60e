import pytest

from tests.support import gateway


@pytest.fixture
def rig(tmp_path):
    """Starts a gateway. A dependency given alone is named `tool`."""
    rigs = []

    def start(tool=None, *, faults=(), answers=None, armed=True, **others):
        rigs.append(gateway.Rig(tmp_path, ({"tool": tool} if tool else {}) | others, faults, answers, armed))
        return rigs[-1]

    yield start
    for started in rigs:
        started.gateway.close()


@pytest.fixture
def upstream():
    with gateway.upstream() as server:
        yield server
