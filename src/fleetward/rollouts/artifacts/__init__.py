"""The files that rollouts install: their metadata, signatures, and the links by which devices fetch them."""

from fleetward.rollouts.artifacts.links import Link
from fleetward.rollouts.artifacts.service import Artifacts
from fleetward.rollouts.artifacts.values import Artifact, ArtifactDetails, ArtifactEdit, SigningKey

__all__ = ["Artifact", "ArtifactDetails", "ArtifactEdit", "Artifacts", "Link", "SigningKey"]
