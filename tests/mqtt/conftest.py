import pytest

from tests.mqtt.peers import Paho


@pytest.fixture
def mqtt(server):
    """Connects paho clients, and closes them after the test."""
    made = []

    def connect(*arguments, **options):
        made.append(Paho(server, *arguments, **options))
        return made[-1]

    yield connect
    for each in made:
        each.close()


@pytest.fixture(params=[4, 5], ids=["3.1.1", "5"])
def version(request):
    return request.param
