"""The files in deploy/, checked as far as that goes without a container engine."""

import json
import os
import subprocess
from pathlib import Path

import kubernetes_validate
import yaml

from fleetward.settings import Settings
from tests.cluster.engines import program

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRETS = {"POSTGRES_PASSWORD": "p", "FLEETWARD_SECRET_KEY": "k" * 32, "FLEETWARD_ADMIN_KEY": "A:" + "s" * 24}


def compose(variables):
    command = [program("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_compose_gives_its_nodes_the_settings_of_a_cluster(monkeypatch):
    node = json.loads(compose(SECRETS).stdout)["services"]["node"]
    for name, value in node["environment"].items():
        assert name == "PGPASSWORD" or name.removeprefix("FLEETWARD_").lower() in Settings.model_fields
        monkeypatch.setenv(name, value)
    assert Settings.load({}).layout.bus == "nats://nats:4222"
    assert Path(node["build"]["context"], node["build"]["dockerfile"]).exists()


def test_compose_has_no_default_secrets():
    for missing in SECRETS:
        outcome = compose(SECRETS | {missing: ""})
        assert outcome.returncode and f"set {missing}" in outcome.stderr


def test_haproxy_accepts_its_file():
    assert subprocess.run([program("haproxy"), "-c", "-f", DEPLOY / "haproxy.cfg"]).returncode == 0


def test_the_manifests_fit_the_schemas_of_kubernetes():
    folder = DEPLOY / "kubernetes"
    listed = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    assert {*listed, "kustomization.yaml"} == {file.name for file in folder.iterdir()}
    for name in listed:
        assert kubernetes_validate.validate(yaml.safe_load((folder / name).read_text()), "1.33", strict=True)
