import pytest

from tests.aws.clients import aws_client


@pytest.fixture
def iot(server):
    return aws_client(server, "iot")


@pytest.fixture
def iot_data(server):
    return aws_client(server, "iot-data")


@pytest.fixture
def jobs_data(server):
    return aws_client(server, "iot-jobs-data")
