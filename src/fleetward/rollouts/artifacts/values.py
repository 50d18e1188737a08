"""What is known of an artifact, and of the keys that sign them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fleetward.rollouts.artifacts import versions
from fleetward.values import Instant, Value


def _label(text: str) -> str:
    if not text.isprintable() or text != text.strip():
        raise ValueError("must hold no control characters, and no space at either end")
    return text


def _file_name(text: str) -> str:
    if "/" in text or "\\" in text or text in (".", ".."):
        raise ValueError("must be the name of a file, without its folder")
    return text


Label = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_label)]
FileName = Annotated[
    str, Field(min_length=1, max_length=200), AfterValidator(_label), AfterValidator(_file_name)
]
DeviceTypes = Annotated[
    tuple[Label, ...], Field(max_length=100), AfterValidator(lambda v: tuple(sorted(set(v))))
]


class ArtifactChange(Value):
    filename: FileName | None = None
    part: Label | None = None
    version: Label | None = None
    device_types: DeviceTypes | None = None


class ArtifactEdit(ArtifactChange):
    """Fields that are left out stay as they are."""

    was: ArtifactChange | None = Field(None, description="Refuse unless the artifact still has these values.")


class ArtifactDetails(Value):
    """What comes with an upload."""

    filename: FileName
    part: Label | None = Field(
        None, description="Releases of one part replace each other. By default `firmware`."
    )
    version: Label | None = Field(None, description="By default the version in the file's name, if any.")
    device_types: DeviceTypes = Field((), description="The types that it fits. By default all.")
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = Field(
        None, description="The upload is refused unless its bytes have this hash."
    )
    signature: Annotated[str, Field(max_length=200)] | None = Field(
        None, description="Base64 of a DER signature by a trusted key. By default the server signs."
    )


class Artifact(Value):
    sha256: str
    filename: str
    size: int
    part: str
    version: str | None
    device_types: tuple[str, ...]
    signature: str = Field(description="ECDSA P-256 over the file's SHA-256: DER, in base64.")
    key_id: str
    sha1: str
    md5: str
    number: int = Field(description="Its place in the order of uploads.")
    created_at: Instant
    used: bool = Field(description="Whether a rollout has named it, after which it cannot change.")

    @property
    def label(self) -> str:
        return f"{self.part} {self.version}" if self.version else self.filename

    def fits(self, device_type: str | None) -> bool:
        return not self.device_types or device_type in self.device_types

    def supersedes(self, other: "Artifact") -> bool:
        """Whether this is a newer release of the same part: by version, or else by order of upload."""
        if self.part != other.part:
            return False
        mine, theirs = versions.rank(self.version or ""), versions.rank(other.version or "")
        if mine is None or theirs is None or mine == theirs:
            return self.number > other.number
        return mine > theirs


class SigningKey(Value):
    id: str = Field(description="The start of the SHA-256 of the public key's DER form.")
    name: str
    public_key: str = Field(description="PEM.")
    offline: bool = Field(description="Whether the operator, and not the server, holds the private key.")
    created_at: Instant
