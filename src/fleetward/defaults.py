"""Where a server with default settings lives, so that commands beside it can find it."""

from pathlib import Path

import platformdirs

HOST = "127.0.0.1"
HTTP_PORT = 8080
MQTT_PORT = 1883
MQTTS_PORT = 8883
ADMIN_KEY_FILE = "admin.key"
#: Where a running server listens: `url`, `mqtt_port` and `mqtts_port`, as JSON.
ADDRESS_FILE = "address.json"
AUTHORITY_FILE = "authority.pem"


def data_folder() -> Path:
    return platformdirs.user_data_path("fleetward")
