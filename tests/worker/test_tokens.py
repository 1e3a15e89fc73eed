"""OAUTHBEARER and MSK's IAM, on an Apache Kafka that ends every session within seconds."""

import asyncio
import json
import shutil
import sys
import time
from contextlib import closing

import pytest

from cpsr import CpsrError
from cpsr_workers.kafka.connection import Connection, Mechanism
from cpsr_workers.kafka.contact import wait_for_broker
from cpsr_workers.kafka.tokens import NoTokenError
from tests.helpers.kafka import PASSWORD, Pipeline, why_no_java
from tests.helpers.making import encode, names
from tests.helpers.tokens import FAKE_AWS, TokenEndpoint, token_broker


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    for name, value in (FAKE_AWS | {"CPSR_OAUTH_CLIENT_SECRET": PASSWORD}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with closing(TokenEndpoint(tmp_path_factory.mktemp("oauth"))) as endpoint:
        yield endpoint


@pytest.fixture
def oauth(endpoint):
    endpoint.is_down = False
    return {
        "sasl_mechanism": Mechanism.OAUTHBEARER,
        "oauth_token_url": f"{endpoint.url}/token",
        "oauth_client_id": "admin",
        "oauth_scope": "kafka",
        "oauth_extensions": "logicalCluster=lkc-1, identityPoolId=pool-2",
        "oauth_ca": endpoint.ca_file,
    }


@pytest.fixture(scope="module")
def strict_broker(tmp_path_factory, endpoint):
    if why_no_java() or not shutil.which("javac"):
        pytest.skip("the check of MSK's tokens needs the `javac` of Java 17 or later")
    broker = token_broker(tmp_path_factory.mktemp("tokens"), endpoint)
    yield broker
    broker.stop()


@pytest.fixture
def ways(strict_broker, oauth):
    at = strict_broker.addresses
    return {
        "OAuth": oauth | {"broker": at["SASL"], "tls_ca": strict_broker.ca_file},
        "MSK": {
            "broker": at["CLEAR"],
            "sasl_mechanism": Mechanism.AWS_MSK_IAM,
            "aws_region": "eu-west-1",
            "unencrypted_credentials": True,
        },
    }


@pytest.mark.slow
@pytest.mark.parametrize(("way", "options"), [("OAuth", ["--exactly-once"]), ("MSK", [])])
def test_a_worker_outlives_its_sessions_and_tokens(
    strict_broker, endpoint, ways, way, options, demo_kb, linker, tmp_path
):
    given = {f"CPSR_{name.upper()}": str(value) for name, value in ways[way].items()}
    with closing(Pipeline(strict_broker, demo_kb, tmp_path, **given)) as pipeline:
        worker = pipeline.start_worker(*options, CPSR_SESSION_TIMEOUT="10").wait_until_ready()
        issued = endpoint.issued
        for number in range(160):
            pipeline.send(encode(names("Page", id=number)))
            time.sleep(0.05)
        pipeline.wait_until_committed()
        ids = [json.loads(each.value())["id"] for each in pipeline.read(pipeline.output)]
        assert sorted(ids) == list(range(160))
        assert worker.log.count("reading partitions") == 1, worker.log
        assert way == "MSK" or 2 <= endpoint.issued - issued < 30
        assert worker.stop() == 0
        assert "hunter" not in worker.log


@pytest.mark.slow
def test_each_refusal_of_a_token_is_named(ways, endpoint):
    for fields, words in [
        (ways["OAuth"] | {"oauth_scope": "another"}, "refused the token"),
        (ways["MSK"] | {"aws_region": "us-east-1"}, "refused the token"),
        (ways["OAuth"] | {"oauth_client_id": "nobody"}, r"gave no token \(status 401\)"),
        (ways["OAuth"] | {"oauth_ca": None}, "cannot be trusted.*--oauth-ca"),
    ]:
        with pytest.raises(CpsrError, match=words):
            asyncio.run(wait_for_broker(Connection(**fields)))
    endpoint.is_down = True
    with pytest.raises(CpsrError, match=r"cannot log in .* status 503"):
        asyncio.run(wait_for_broker(Connection(**ways["OAuth"], broker_timeout=1.9)))


def test_a_token_is_shared_renewed_early_and_kept_through_an_outage(oauth, endpoint, monkeypatch):
    tokens, start = Connection(**oauth).security["sasl_oauth_token_provider"], time.time()

    def token_after(share_of_its_life):
        monkeypatch.setattr(time, "time", lambda: start + share_of_its_life * endpoint.seconds)
        return asyncio.run(tokens.token())

    assert token_after(0) == token_after(0.7) != (second := token_after(0.8))
    assert tokens.extensions() == {"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}
    endpoint.is_down = True
    assert token_after(1.7) == second
    with pytest.raises(NoTokenError, match="status 503"):
        token_after(1.9)


def test_msk_finds_its_region_in_the_brokers_name(monkeypatch):
    regions = []
    monkeypatch.setattr("cpsr_workers.kafka.tokens.msk_signer", regions.append)
    for host in ("b-1.a.x1.c2.kafka.eu-west-1", "boot-a.c1.kafka-serverless.us-east-2"):
        Connection(broker=f"{host}.amazonaws.com:9098", sasl_mechanism=Mechanism.AWS_MSK_IAM)
    assert regions == ["eu-west-1", "us-east-2"]


def test_wrong_options_are_named(oauth, monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    for fields, words in [
        (oauth | {"oauth_client_id": None}, "OAUTHBEARER needs"),
        (oauth | {"sasl_mechanism": None}, "need --sasl-mechanism OAUTHBEARER"),
        (oauth | {"sasl_username": "admin"}, "takes no SASL username"),
        (oauth | {"oauth_token_url": "http://127.0.0.1:1"}, "--unencrypted-credentials"),
        (oauth | {"oauth_token_url": "https://admin:hunter2@127.0.0.1:1"}, "no login in it"),
        (oauth | {"oauth_extensions": "a=1\x01auth=2"}, "takes NAME=VALUE"),
        ({"sasl_mechanism": Mechanism.AWS_MSK_IAM}, "needs --aws-region"),
        ({"sasl_mechanism": Mechanism.AWS_MSK_IAM, "aws_region": "eu-west-1"}, "the extra `msk`"),
    ]:
        with pytest.raises(CpsrError, match=words) as refusal:
            Connection(**fields)
        assert "hunter" not in str(refusal.value)
