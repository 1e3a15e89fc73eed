"""`cpsr serve` on a free port of loopback."""

import subprocess
import sys

import httpx


class Server:
    def __init__(self, kb, *options):
        command = [sys.executable, "-m", "cpsr", "serve", "--kb", kb, "--port", "0", *options]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        said = []
        while (greeting := self.process.stderr.readline()) and "serving on" not in greeting:
            said.append(greeting)
        assert greeting, "".join(said)
        self.url = greeting.split()[-1]
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=300)

    def link(self, content, media_type="application/json", **headers):
        headers = {"Content-Type": media_type, **headers}
        return self.client.post("/link", content=content, headers=headers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.log = self.process.communicate(timeout=90)[1]
