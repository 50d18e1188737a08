import pytest

from tests.rollouts.world import World


@pytest.fixture
def world(storage, clock):
    world = World(storage, clock)
    yield world
    world.close()
