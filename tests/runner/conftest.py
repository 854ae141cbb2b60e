import pytest

from faultcap.runner.sandbox.isolation import SWITCH, NotIsolated, isolated_supervisor
from faultcap.runner.sandbox.supervisor.client import View
from tests.runner.rig import Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture(scope="session")
def why_no_namespaces(tmp_path_factory):
    try:
        isolated_supervisor(tmp_path_factory.mktemp("scratch"), View()).close()
    except NotIsolated as error:
        return str(error)


@pytest.fixture
def namespaces(why_no_namespaces):
    if why_no_namespaces:
        pytest.skip(why_no_namespaces)


@pytest.fixture
def no_namespaces(why_no_namespaces, monkeypatch):
    monkeypatch.setenv(SWITCH, "off")


@pytest.fixture(params=["network", "proxy"])
def isolation(request):
    """Runs the test with namespaces and again without."""
    request.getfixturevalue("namespaces" if request.param == "network" else "no_namespaces")
    return request.param
