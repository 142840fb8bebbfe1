import pytest

from tests.processing.sessions import imported


@pytest.fixture
def session(tmp_path):
    return imported(tmp_path)
