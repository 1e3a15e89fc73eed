"""TLS, SASL and ACLs, on Apache Kafka."""

import asyncio
import json

import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from cpsr import CpsrError
from cpsr_workers.kafka.connection import Connection, Mechanism
from cpsr_workers.kafka.contact import wait_for_broker
from tests.helpers.kafka import PASSWORD, key_pem
from tests.helpers.making import encode, names, noise

pytestmark = pytest.mark.slow

ALIAS = json.dumps({"kind": "alias", "name": "Zoso", "entity": "Jimmy Page"})
WITH_PASSWORD = Mechanism.PLAIN, Mechanism.SCRAM_SHA_256, Mechanism.SCRAM_SHA_512


def set_scram_password(broker, user, password):
    for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
        info = ScramCredentialInfo(mechanism, 4096)
        change = UserScramCredentialUpsertion(user, info, password.encode())
        broker.admin.alter_user_scram_credentials([change])[user].result()


@pytest.fixture(scope="module")
def ways(broker, tmp_path_factory):
    """Each way to connect, as the fields of a Connection."""
    folder = tmp_path_factory.mktemp("secrets")
    set_scram_password(broker, "admin", PASSWORD)
    for name, ca in (("client", broker.ca), ("stranger", trustme.CA())):
        certificate = ca.issue_cert("client.test", common_name="admin")
        certificate.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        (folder / f"{name}.key").write_bytes(key_pem(certificate, PASSWORD))
        ca.cert_pem.write_to_path(folder / f"{name}-ca.pem")
    (folder / "password").write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    (folder / "wrong").write_text("hunter3")
    trust = {"tls_ca": broker.ca_file}
    login = {"sasl_username": "admin", "sasl_password_file": folder / "password"}
    sasl = {"broker": broker.addresses["SASL"], **trust, **login}
    return {
        "folder": folder,
        "TLS": {"broker": broker.addresses["TLS"], **trust},
        "mutual TLS": {
            "broker": broker.addresses["MUTUAL"],
            "tls_cert": folder / "client.pem",
            "tls_key": folder / "client.key",
            "tls_key_password_file": folder / "password",
            **trust,
        },
        **{each.value: {**sasl, "sasl_mechanism": each} for each in WITH_PASSWORD},
        "unencrypted": {
            "broker": broker.addresses["CLEAR"],
            "sasl_mechanism": Mechanism.PLAIN,
            "unencrypted_credentials": True,
            **login,
        },
    }


def variables(fields):
    return {f"CPSR_{name.upper()}": str(value) for name, value in fields.items()}


@pytest.mark.parametrize("way", ["TLS", "mutual TLS", *map(str, WITH_PASSWORD), "unencrypted"])
def test_every_command_connects(pipeline, ways, way):
    given = variables(ways[way])
    worker = pipeline.start_worker(**given)
    update = pipeline.run("kb", "update", stdin=ALIAS, **given)
    assert update == "sent 1; in force from position 1\n"
    worker.wait_until_ready()
    pipeline.send(b"not JSON")
    pipeline.send(encode(names("Page")))
    pipeline.wait_until_committed()
    pipeline.run("replay", **given)
    assert (len(pipeline.read(pipeline.output)), len(pipeline.read(pipeline.input))) == (1, 3)
    assert "hunter" not in worker.log
    assert all(entry.keys() >= {"time", "level", "logger", "message"} for entry in worker.entries)


def test_each_refusal_is_named_without_waiting(broker, ways):
    folder, at = ways["folder"], broker.addresses
    stranger = {"tls_cert": folder / "stranger.pem", "tls_key": folder / "stranger.key"}
    for fields, words in [
        (ways["TLS"] | {"tls_ca": folder / "stranger-ca.pem"}, "cannot be trusted"),
        ({"broker": at["TLS"], "tls": True}, "cannot be trusted"),
        (ways["TLS"] | {"broker": at["TLS"].replace("127.0.0.1", "localhost")}, "mismatch"),
        ({"broker": at["TLS"]}, "see --tls$"),
        (ways["TLS"] | {"broker": at["MUTUAL"]}, "--tls-cert"),
        (ways["mutual TLS"] | stranger, "--tls-cert"),
        (ways["TLS"] | {"broker": at["SASL"]}, "wants a login"),
        ({"broker": at["CLEAR"]}, "wants a login"),
        (ways["PLAIN"] | {"broker": at["TLS"]}, "takes no SASL"),
        (ways["unencrypted"] | {"sasl_mechanism": Mechanism.SCRAM_SHA_256}, "does not offer"),
        (ways["unencrypted"] | {"unencrypted_credentials": False}, "has no TLS"),
        (ways["TLS"] | {"broker": at["OPEN"]}, "has no TLS"),
        *(
            (ways[m] | {"sasl_password_file": folder / "wrong"}, "or password")
            for m in WITH_PASSWORD
        ),
    ]:
        # Waiting would end in "gave no answer" instead.
        with pytest.raises(CpsrError, match=words) as refusal:
            asyncio.run(wait_for_broker(Connection(**fields)))
        assert "hunter" not in str(refusal.value)


def test_wrong_options_are_named_and_secrets_are_not(ways, monkeypatch):
    folder, mutual, plain = ways["folder"], ways["mutual TLS"], ways["PLAIN"]
    for fields, words in [
        (mutual | {"tls_key_password_file": None}, "needs its password"),
        (mutual | {"tls_key": folder / "stranger.key"}, "must be a pair"),
        (mutual | {"tls_cert": None}, "needs --tls-cert"),
        (mutual | {"tls_ca": folder / "password"}, "cannot read --tls-ca"),
        (plain | {"sasl_password_file": folder / "hunter2"}, "cannot read --sasl-password-file"),
        (plain | {"sasl_password_file": None}, "SASL needs"),
        (plain | {"sasl_mechanism": None}, "SASL needs"),
        (plain | {"broker": f"sasl://admin:hunter2@{plain['broker']}"}, "takes HOST:PORT"),
    ]:
        with pytest.raises(CpsrError, match=words) as refusal:
            Connection(**fields)
        assert "hunter" not in str(refusal.value)
    monkeypatch.setenv("CPSR_SASL_PASSWORD", PASSWORD)
    with pytest.raises(CpsrError, match="not both"):
        Connection(**plain)
    assert "hunter" not in repr(Connection(**plain | {"sasl_password_file": None}))


def test_a_refused_worker_says_why_and_help_shows_no_secret(pipeline, ways):
    given = variables(ways["SCRAM-SHA-512"])
    given |= {"CPSR_SASL_PASSWORD_FILE": "", "CPSR_SASL_PASSWORD": "hunter3"}
    worker = pipeline.start_worker(**given)
    shown = pipeline.run("worker", "--help", COLUMNS="200", **given)
    assert "CPSR_SASL_PASSWORD" in shown
    assert worker.process.wait(120) == 1
    assert worker.entries[-1]["message"].endswith("refused the SASL username or password")
    assert "hunter" not in worker.log + shown


def test_a_worker_whose_password_was_changed_exits_on_reconnecting(broker, pipeline, ways):
    worker = pipeline.start_worker(**variables(ways["SCRAM-SHA-256"])).wait_until_ready()
    set_scram_password(broker, "admin", "another")
    try:
        broker.stop()
        broker.start()
        assert worker.process.wait(120) == 1
    finally:
        set_scram_password(broker, "admin", PASSWORD)
    assert worker.entries[-1]["message"].endswith("refused the SASL username or password")


def allow(broker, kind, name, *operations, pattern="LITERAL"):
    pattern, allowed = ResourcePatternType[pattern], AclPermissionType.ALLOW
    rules = [
        AclBinding(
            ResourceType[kind], name, pattern, "User:guest", "*", AclOperation[each], allowed
        )
        for each in operations
    ]
    for rule in broker.admin.create_acls(rules).values():
        rule.result()


def test_a_user_with_the_least_rights_runs_on_existing_topics(broker, pipeline, ways):
    guest = variables(ways["PLAIN"] | {"sasl_username": "guest"})
    refused = pipeline.start_worker(**guest)
    assert refused.process.wait(120) == 1
    assert f"{pipeline.input} is missing or hidden" in refused.entries[-1]["message"]

    allow(broker, "GROUP", pipeline.group, "READ")
    for topic, right in (
        (pipeline.input, "READ"),
        (pipeline.output, "WRITE"),
        (pipeline.dlq, "WRITE"),
    ):
        pipeline.create(topic, max_message_bytes=5_000_000)
        allow(broker, "TOPIC", topic, right)
    receipts = f"{pipeline.dlq}.replayed"
    for topic in (pipeline.updates, receipts):
        pipeline.create(topic, 1, cleanup_policy="compact")
    for right in ("WRITE", "READ"):  # first it is hidden, and then it can be seen but not read
        assert f"may not read {pipeline.updates}" in pipeline.start_worker(**guest).last_words()
        allow(broker, "TOPIC", pipeline.updates, right)
    refused = pipeline.start_worker("--exactly-once", **guest)
    assert f"needs Write on the transactional id {pipeline.group}-" in refused.last_words()

    allow(broker, "TRANSACTIONAL_ID", f"{pipeline.group}-", "WRITE", pattern="PREFIXED")
    pipeline.start_worker("--exactly-once", **guest).wait_until_ready()
    pipeline.send(encode(names("Page")))
    pipeline.send(large := noise(3_000_000).encode())
    pipeline.wait_until_committed()
    assert len(pipeline.read(pipeline.output)) == 1
    assert [letter.value() for letter in pipeline.read(pipeline.dlq)] == [large]

    allow(broker, "TOPIC", receipts, "READ", "WRITE")
    allow(broker, "TOPIC", pipeline.dlq, "READ")
    allow(broker, "TOPIC", pipeline.input, "WRITE")
    allow(broker, "TRANSACTIONAL_ID", receipts, "WRITE")
    pipeline.run("kb", "update", stdin=ALIAS, **guest)
    assert len(pipeline.read(pipeline.updates)) == 1
    pipeline.run("replay", **guest)
    assert len(pipeline.read(pipeline.input)) == 3
