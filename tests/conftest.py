import os
from pathlib import Path

import pytest
from hypothesis import settings

from cpsr import Linker
from cpsr.builder.pipeline import build_kb
from cpsr.builder.sources.finding import find_sources
from cpsr.builder.sources.pages import in_memory
from tests.helpers import kafka
from tests.helpers.making import demo_pages

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# What the dependency groups beyond `dev` bring, by the names under which it is imported.
OPTIONAL_MODULES = {
    *("authlib", "avro", "aws_msk_iam_sasl_signer", "cachetools", "fastavro", "google"),
    *("grpc_tools", "httpx2", "joserfc", "jsonschema", "pandas", "polars", "yaml"),
    *("cloudcoil", "kubernetes_validate", "pyspark", "selenium", "spacy"),
}


def skip_if_not_installed(report, error, path):
    """Turn a failure to import an optional module into a skip, except in CI."""
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__ or error.__context__
    name = (error.name or "").partition(".")[0] if error else None
    if name in OPTIONAL_MODULES and not os.environ.get("CI"):
        reason = f"needs {name}; run `uv sync --all-groups`"
        report.outcome, report.longrepr = "skipped", (str(path), 0, reason)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:
        skip_if_not_installed(report, report.call.excinfo.value, collector.path)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo:
        skip_if_not_installed(report, call.excinfo.value, item.path)
    # `.ci/run` always names the data; a CI that has none may skip the tests that need it.
    if report.skipped and os.environ.get("CI") and "CPSR_DATA" not in report.longrepr[2]:
        report.outcome, report.longrepr = (
            "failed",
            f"a skip is a failure in CI: {report.longrepr[2]}",
        )
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "broker" in item.fixturenames:
            item.add_marker("broker")


@pytest.fixture(scope="session")
def demo_kb(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "kb"
    build_kb([in_memory(demo_pages())], path)
    return path


@pytest.fixture(scope="session")
def linker(demo_kb):
    linker = Linker.open(demo_kb)
    linker.warm_up()
    return linker


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CPSR_DATA"):
        pytest.skip("set CPSR_DATA to the folder that holds enwiki-sample and gold")
    return Path(os.environ["CPSR_DATA"]).resolve()


@pytest.fixture(scope="session")
def sample_kb(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "kb"
    build_kb(find_sources([data / "enwiki-sample"]), path)
    return path


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if reason := kafka.why_no_java():
        pytest.skip(reason)
    broker = kafka.Broker(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.stop()


@pytest.fixture
def pipeline(broker, demo_kb, linker, tmp_path):
    pipeline = kafka.Pipeline(broker, demo_kb, tmp_path)
    yield pipeline
    pipeline.close()
