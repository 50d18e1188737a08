"""A server's settings: flags first, then `FLEETWARD_*` variables, then one file, then the defaults."""

import os
import tomllib
from contextlib import suppress
from difflib import get_close_matches
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from fleetward import defaults
from fleetward.errors import Invalid
from fleetward.storage.layout import LEASE, Layout
from fleetward.values import Seconds


class Settings(BaseSettings):
    """A flag of `fleetward serve` wins over the variable of the same name, and that over the file."""

    model_config = SettingsConfigDict(
        env_prefix="FLEETWARD_", env_ignore_empty=True, use_attribute_docstrings=True
    )

    config: Path | None = None
    """A TOML file of settings, each named in lower case without `FLEETWARD_`: `http_port = 8080`."""
    data: Path = Field(default_factory=defaults.data_folder)
    """The data folder."""
    host: str = defaults.HOST
    """The address on which to listen."""
    http_port: int = Field(defaults.HTTP_PORT, ge=0, le=65535)
    """The port of the console and of all HTTP APIs. 0 takes a free one."""
    mqtt_port: int = Field(defaults.MQTT_PORT, ge=0, le=65535)
    """The port for plain MQTT. 0 takes a free one."""
    mqtts_port: int | None = Field(defaults.MQTTS_PORT, ge=0, le=65535)
    """The port for MQTT over TLS.

    0 takes a free one. If the default is taken, a server on loopback does without.
    """
    allow_plain: bool = False
    """Serve HTTP and MQTT without TLS on an address other than loopback: behind a proxy, or on a trusted
    network.
    """
    https: bool = False
    """Serve HTTPS even on loopback, or with `allow_plain`."""
    tls_certificate: Path | None = None
    """A PEM file with the server's certificate chain, in place of the built-in authority's.

    Reloaded when it changes.
    """
    tls_key: Path | None = None
    """Its private key, unless that is in the same file."""
    tls_names: str = ""
    """Further host names and addresses for the built-in certificate, separated by commas."""
    oidc_issuer: str | None = None
    """The URL of an OpenID Connect provider through which users may sign in."""
    oidc_client_id: str = "fleetward"
    """The server's client id at that provider."""
    oidc_client_secret: SecretStr | None = None
    """Its client secret."""
    oidc_role: Literal["viewer", "operator", "admin"] | None = None
    """The role of someone whom the provider knows and no admin has added. By default they are refused."""
    public_url: str | None = None
    """The address at which devices and browsers reach the HTTP port, for links."""
    database: SecretStr | None = None
    """A PostgreSQL URL for the state and the log, in place of SQLite files in the data folder."""
    log: Annotated[list[SecretStr], NoDecode] = Field(default_factory=list)
    """Other PostgreSQL URLs, with spaces between, over which the log's partitions spread."""
    bus: SecretStr | None = None
    """A NATS URL, or several with commas between. It makes this a node of a [cluster](cluster.md)."""
    objects: SecretStr | None = None
    """`s3://bucket/prefix` or `file:///folder`, for segments, checkpoints and artifacts."""
    dask: str | None = None
    """The address of a Dask scheduler, over whose workers backtests and large exports fan out."""
    lease: Seconds = Field(LEASE, ge=3)
    """For how long a node may be silent before the others take over its work."""
    admin_key: SecretStr | None = None
    """`ID:SECRET` of a new server's first API key. Without it one is generated."""
    secret_key: SecretStr | None = None
    """Long text under which stored secrets are encrypted, in place of a key in the data folder."""
    workers: int = Field(default_factory=lambda: os.cpu_count() or 1, ge=1)
    """Threads that run models. By default, the number of cores."""
    hawkbit_poll: Seconds = Field(300, ge=1, le=86_399)
    """How often hawkBit devices are told to poll."""
    s3_endpoint: str | None = None
    """The S3 endpoint from which locations in AWS requests are read. Without it they are refused."""
    influx_device_tag: str = "device"
    """The line protocol tag that names the device."""
    log_format: Literal["text", "json"] = "text"
    """`text`, or `json` for one object on each line."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug`, `info`, `warning` or `error`."""
    heartbeat_url: SecretStr | None = None
    """A URL to GET for as long as the server is healthy, so that a monitor notices when it is not."""
    heartbeat_interval: Seconds = Field(60, ge=1)
    """The time between those requests."""

    @classmethod
    def load(cls, flags: dict[str, Any]) -> Self:
        given = EnvSettingsSource(cls)() | {
            name: value for name, value in flags.items() if value not in (None, [])
        }
        return cls(**(_read(Path(given["config"])) if "config" in given else {}) | given)

    @field_validator("heartbeat_url")
    @classmethod
    def _require_http(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("it must start with https:// or http://")
        return url

    @field_validator("log", mode="before")
    @classmethod
    def _split(cls, urls: object) -> object:
        return urls.split() if isinstance(urls, str) else urls

    @property
    def layout(self) -> Layout:
        database, objects, bus = map(_reveal, (self.database, self.objects, self.bus))
        logs = tuple(url.get_secret_value() for url in self.log)
        return Layout(self.data, database, logs, objects, bus, self.dask, self.lease)

    @property
    def secret_text(self) -> str | None:
        return _reveal(self.secret_key)

    @property
    def on_loopback(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"

    @property
    def serves_plain(self) -> bool:
        """If not, the HTTP port speaks TLS, and plain MQTT stays on loopback."""
        return self.on_loopback or self.allow_plain

    @property
    def serves_https(self) -> bool:
        return self.https or not self.serves_plain

    @property
    def local_host(self) -> str:
        """The address at which this machine reaches the server."""
        return {"0.0.0.0": defaults.HOST, "::": "::1"}.get(self.host, self.host)

    @property
    def local_url(self) -> str:
        host = f"[{self.local_host}]" if ":" in self.local_host else self.local_host
        return f"{'https' if self.serves_https else 'http'}://{host}:{self.http_port}"

    @property
    def base_url(self) -> str:
        return (self.public_url or self.local_url).rstrip("/")


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def _read(file: Path) -> dict[str, Any]:
    try:
        found = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{file} is not TOML in UTF-8: {error}") from None
    for name, value in found.items():
        if name not in Settings.model_fields or name == "config":
            close = get_close_matches(name.lower().removeprefix("fleetward_"), Settings.model_fields, 1)
            raise Invalid(
                f"{file}: {name} is not a setting" + "".join(f"; did you mean {one}?" for one in close)
            )
        if Settings.model_fields[name].annotation in (Path, Path | None) and isinstance(value, str):
            found[name] = file.parent / Path(value).expanduser()
    return found
