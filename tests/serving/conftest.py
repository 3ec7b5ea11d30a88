import pytest

from tests.serving.streets import Streets


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    return Streets(tmp_path_factory.mktemp("streets"))
