"""What can be checked of deploy/ without a container engine. See also tests/image_steps.py."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import httpx
import kubernetes_validate
import pytest
import yaml
from cloudcoil.models.keda.v1alpha1 import ScaledObject
from typer import Typer
from typer.main import get_command

from cpsr_workers.commands.cli import register
from tests.helpers.kafka import free_port, wait_until
from tests.helpers.making import encode, names

DEPLOY = Path(__file__).parents[1] / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"
MANIFESTS = {
    manifest["kind"]: manifest
    for path in (DEPLOY / "kubernetes").iterdir()
    for manifest in yaml.safe_load_all(path.read_text())
}


def program(name):
    return shutil.which(name) or pytest.skip(f"`{name}` is not on the PATH")


def run(*command, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def worker_defaults():
    """By variable."""
    commands = Typer()
    register(commands, Typer())
    return {each.envvar: each.default for each in get_command(commands).commands["worker"].params}


def compose_config(**variables):
    has_plugin = shutil.which("docker") and run("docker", "compose", "version").returncode == 0
    compose = ["docker", "compose"] if has_plugin else [program("docker-compose")]
    files = ["--file", DEPLOY / "compose.yaml", "--env-file", os.devnull]
    return run(*compose, *files, "config", "--format=json", **variables)


def test_the_compose_file_is_valid_and_opens_only_loopback():
    done = compose_config(CPSR_KB="/srv/kb", GRAFANA_PASSWORD="chosen")
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    for mount in (mount for mount in mounts if mount["type"] == "bind"):
        assert mount["read_only"]
        assert mount["source"] == "/srv/kb" or Path(mount["source"]).is_dir()
    assert services["worker"]["environment"].keys() <= worker_defaults().keys()


def test_the_compose_file_has_no_default_password():
    done = compose_config(CPSR_KB="/srv/kb")
    assert done.returncode and "GRAFANA_PASSWORD" in done.stderr


@pytest.mark.parametrize("kind", sorted(MANIFESTS.keys() - {"ScaledObject"}))
def test_a_manifest_fits_its_schema(kind):
    assert kubernetes_validate.validate(MANIFESTS[kind], "1.33", strict=True)


def test_keda_watches_what_the_workers_read():
    scaled, settings = MANIFESTS["ScaledObject"], MANIFESTS["ConfigMap"]["data"]
    # The model drops a field that it does not know.
    known = ScaledObject.model_validate(scaled).model_dump(by_alias=True, exclude_unset=True)
    assert known == scaled
    assert scaled["spec"]["scaleTargetRef"]["name"] == MANIFESTS["Deployment"]["metadata"]["name"]
    watched = scaled["spec"]["triggers"][0]["metadata"]
    assert [watched[field] for field in ("bootstrapServers", "consumerGroup", "topic")] == [
        settings[name] for name in ("CPSR_BROKER", "CPSR_GROUP", "CPSR_INPUT_TOPIC")
    ]


def test_the_pod_agrees_with_the_workers_options():
    defaults, pod = worker_defaults(), MANIFESTS["Deployment"]["spec"]["template"]["spec"]
    in_image = re.findall(r"\bCPSR_\w+", (DEPLOY / "Dockerfile").read_text())
    assert {*in_image, *MANIFESTS["ConfigMap"]["data"]} <= defaults.keys()
    assert pod["containers"][0]["ports"][0]["containerPort"] == defaults["CPSR_WEB_PORT"]
    assert pod["terminationGracePeriodSeconds"] > defaults["CPSR_BROKER_TIMEOUT"] + 15


def test_promtool_passes_the_configuration_and_every_alert_has_a_test():
    tests = ALERTS.with_suffix(".test.yml")
    for check in ("check", "config", ALERTS.with_name("prometheus.yml")), ("test", "rules", tests):
        done = run(program("promtool"), *check)
        assert done.returncode == 0, done.stdout + done.stderr
    alerts = set(re.findall(r"alert: (\w+)", ALERTS.read_text()))
    assert alerts == set(re.findall(r'alertname="(\w+)"', tests.read_text()))


@pytest.fixture
def scraped(pipeline, tmp_path):
    """A worker, and a function that queries the Prometheus which scrapes it."""
    server, address = program("prometheus"), f"127.0.0.1:{free_port()}"
    worker = pipeline.start_worker().wait_until_ready()
    job = {"job_name": "cpsr", "static_configs": [{"targets": [f"127.0.0.1:{worker.port}"]}]}
    intervals = {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
    config = {"global": intervals, "rule_files": [str(ALERTS)], "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    process = subprocess.Popen([server, *options, f"--web.listen-address={address}"], cwd=tmp_path)

    def query(expression):
        url, parameters = f"http://{address}/api/v1/query", {"query": expression}
        try:
            response = httpx.get(url, params=parameters, trust_env=False, timeout=60)
        except httpx.ConnectError:
            return []
        assert response.status_code in (200, 503), f"{expression}: {response.text}"
        return response.json()["data"]["result"] if response.is_success else []

    yield worker, query
    process.kill()
    process.wait()


@pytest.mark.slow
def test_every_query_finds_data_of_a_real_worker(pipeline, scraped):
    worker, query = scraped
    wait_until(lambda: query("cpsr_ready == 1"), "the first scrape")
    pipeline.producer.produce(pipeline.updates, b"not an update", b"key")
    pipeline.send(b"not a document")

    def firing():
        pipeline.send(encode(names("Page", "Led Zeppelin")))
        pipeline.flush()
        time.sleep(0.25)
        return {each["metric"]["alertname"] for each in query('ALERTS{alertstate="firing"}')}

    wait_until(lambda: firing() == {"CpsrDeadLetters", "CpsrBadUpdates"}, "those two alerts")

    dashboard = json.loads((DEPLOY / "grafana" / "dashboards" / "cpsr.json").read_text())
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        expression = re.sub(r"\$__\w+", "5m", target["expr"].replace("$job", "cpsr"))
        wait_until(
            lambda e=expression: any(each["value"][1] != "NaN" for each in query(e)), expression
        )
    # A healthy worker raises no other alert, so check that each series they read exists.
    for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]:
        query(rule["expr"])
        assert all(map(query, re.findall(r"\b(?:cpsr|process)_\w+", rule["expr"])))

    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        container = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["containers"][0]
        path = container[probe]["httpGet"]["path"]
        wait_until(lambda path=path: worker.get(path)[0] == 200, path)
    worker.stop()
    wait_until(lambda: query('ALERTS{alertname="CpsrWorkerDown"}'), "the worker to be missed")
