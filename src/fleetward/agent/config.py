"""The agent's settings, all read from the environment, so that a systemd unit can keep them in one file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fleetward import times
from fleetward.errors import Invalid

DEFAULT_STATE = Path("/var/lib/fleetward-agent")
DEFAULT_HOOKS = Path("/etc/fleetward/hooks")
DEFAULT_KEYS = Path("/etc/fleetward/keys")
_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Config:
    """Durations are seconds."""

    host: str
    port: int
    device: str
    token: str | None = None
    tls: bool = False
    ca: Path | None = None
    certificate: Path | None = None
    private_key: Path | None = None
    state: Path = DEFAULT_STATE
    hooks: Path = DEFAULT_HOOKS
    keys: Path = DEFAULT_KEYS
    collect_every: float = 60
    buffer_bytes: int = 64 * 2**20
    hook_timeout: float = 3600
    stall_timeout: float = 60
    check_in_every: float = 300
    first_retry: float = 1
    boot_id_file: Path = Path("/proc/sys/kernel/random/boot_id")

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Config":
        def given(name: str) -> str | None:
            return environment.get(f"FLEETWARD_AGENT_{name}") or None

        def path(name: str) -> Path | None:
            text = given(name)
            return Path(text).absolute() if text else None

        def seconds(name: str, default: float) -> float:
            return max(times.parse_duration(given(name) or default) / times.SECOND, 0.1)

        server, device, token = given("SERVER"), given("DEVICE"), given("TOKEN")
        if not server or not device:
            raise Invalid("the agent needs --server and --device, or FLEETWARD_AGENT_SERVER and _DEVICE")
        try:
            address = urlsplit(server)
            host, port = address.hostname or "", address.port or _PORTS[address.scheme]
        except (ValueError, KeyError):
            host = ""
        if not host:
            raise Invalid(
                f"{server!r} is not a server's address; use mqtts://HOST[:PORT] or mqtt://HOST[:PORT]"
            )
        if not token and not path("CERTIFICATE"):
            raise Invalid(
                "set FLEETWARD_AGENT_TOKEN to the token from `fleetward devices add`, or use --certificate"
            )
        if address.scheme == "mqtt" and path("CERTIFICATE"):
            raise Invalid(f"a certificate needs TLS; use mqtts://{host} for the server")
        for name in ("CA", "CERTIFICATE", "PRIVATE_KEY"):
            if (file := path(name)) and not file.is_file():
                raise Invalid(f"FLEETWARD_AGENT_{name}: there is no file {file}")
        megabytes = given("BUFFER_MB") or "64"
        if not megabytes.isdecimal() or not int(megabytes):
            raise Invalid(f"the buffer's size must be a whole number of megabytes, not {megabytes!r}")
        return cls(
            host=host,
            port=port,
            device=device,
            token=token,
            tls=address.scheme == "mqtts",
            ca=path("CA"),
            certificate=path("CERTIFICATE"),
            private_key=path("PRIVATE_KEY"),
            state=path("STATE") or DEFAULT_STATE,
            hooks=path("HOOKS") or DEFAULT_HOOKS,
            keys=path("KEYS") or DEFAULT_KEYS,
            collect_every=seconds("COLLECT_EVERY", cls.collect_every),
            hook_timeout=seconds("HOOK_TIMEOUT", cls.hook_timeout),
            buffer_bytes=int(megabytes) * 2**20,
        )

    def trusted_keys(self) -> list[Path]:
        """Listed for each update, since an update may bring a new key."""
        return [self.keys] if self.keys.is_file() else sorted(self.keys.glob("*.pem"))
