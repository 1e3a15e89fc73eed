"""Apicurio Registry on loopback, fetched from Maven Central, behind a gate with TLS and a login."""

import hashlib
import io
import subprocess
import tarfile
import urllib.request
from contextlib import suppress

import httpx

from tests.helpers.kafka import JARS, MAVEN_CENTRAL, PASSWORD, free_port, wait_until
from tests.helpers.tokens import LoopbackServer, basic_login

_NAME = "apicurio-registry-app-2.6.13.Final"
_ARCHIVE = f"io/apicurio/apicurio-registry-app/2.6.13.Final/{_NAME}-all.tar.gz"
_SHA_256 = "3cda1b34aa020fb4ac4dd6a66018d757e81e437f97e20a1f92d366b70091c6ba"


def _fetch_registry():
    folder = JARS / _NAME
    if not folder.exists():
        with urllib.request.urlopen(MAVEN_CENTRAL + _ARCHIVE, timeout=180) as response:
            content = response.read()
        assert hashlib.sha256(content).hexdigest() == _SHA_256, f"{_ARCHIVE} has changed"
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            archive.extractall(unpacked := JARS / "unpacking", filter="data")
        unpacked.rename(folder)
    return folder / f"{_NAME}-runner.jar"


class Apicurio:
    """An empty registry, which speaks Confluent's API at `url`."""

    def __init__(self, folder):
        port, log = free_port(), folder / "registry.log"
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v7"
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
        with log.open("wb") as output:
            command = [*java, "-jar", _fetch_registry()]
            self.process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)

        def has_started():
            assert self.process.poll() is None, log.read_text()[-3000:]
            with suppress(httpx.HTTPError):
                return self.http.get("/subjects").is_success

        wait_until(has_started, "the registry", 180)

    def close(self):
        self.http.close()
        self.process.kill()
        self.process.wait()


class RegistryGate(LoopbackServer):
    """Lets the user `admin` through to the registry, or gives everybody the answer `failure`."""

    def __init__(self, folder, registry):
        self._registry, self.failure, self.failed = registry, None, 0
        super().__init__(folder, self._answer)

    def _answer(self, request, body):
        if self.failure:
            self.failed += 1
            return self.failure
        if basic_login(request) != ["admin", PASSWORD]:
            return 401, b'{"error_code": 401, "message": "Unauthorized"}'
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        answer = self._registry.http.request(
            request.command, request.path, content=body, headers=headers
        )
        return answer.status_code, answer.content
