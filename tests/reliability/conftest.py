import pytest

from tests.support.story import Story


@pytest.fixture
def story(project, tmp_path):
    return Story(project, tmp_path)
