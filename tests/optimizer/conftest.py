import pytest

from tests.optimizer.stage import Models


@pytest.fixture
def models(scripted_model):
    return Models(scripted_model)
