"""The server's log on standard error, as text for people or as a JSON object on each line."""

import json
import logging
from datetime import UTC, datetime

from fleetward.settings import Settings

_ON_ONE_LINE = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines() if settings.log_format == "json" else TextLines())
    # Libraries stay at warnings whatever the level, since below that they log URLs, which may be secrets.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("fleetward").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


class TextLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """A device's text in a message cannot pass for another line."""
        return f"{_time(record)} {record.levelname} {record.name}: {record.message.translate(_ON_ONE_LINE)}"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "thread": record.threadName,
            "message": record.getMessage(),
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
