"""The Dockerfile's steps without a container engine: `uv run python -m tests.image_steps [PYTHON]`.

Run it as root. It follows the Dockerfile in a temporary folder, with PYTHON in place of the base
image's. It then runs the result as the image's user, who can write only to a temporary folder, and
fails if any kernel is compiled again. With UV_NO_BINARY_PACKAGE=faust-streaming it builds Faust
from source, as happens on Arm.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from cpsr.graph.measures import MEASURES
from cpsr.methods import METHODS
from cpsr.updates.messages import Alias, EntityUpdate, encode_update
from cpsr_workers.commands.demo.samples import DOCUMENTS
from tests.helpers import kafka
from tests.helpers.making import demo_pages, encode, names

REPOSITORY = Path(__file__).parents[1]
# What a package index may need to be reached from here, and the way to build as on Arm.
_PASSED_ON = ("PIP_", "UV_INDEX", "UV_DEFAULT_INDEX", "SSL_", "HTTPS_PROXY", "UV_NO_BINARY_PACKAGE")


def moved(text, root):
    return text.replace("/opt/cpsr", f"{root}/opt/cpsr").replace("/source", f"{root}/source")


def build(root, python):
    """Return the last stage's variables and user."""
    context = root / "context"
    for line in (REPOSITORY / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy(REPOSITORY / line[1:], context / line[1:])
    for script in (context / "deploy" / "image").iterdir():
        script.write_text(moved(script.read_text(), root))
    steps = moved((REPOSITORY / "deploy" / "Dockerfile").read_text(), root).replace("\\\n", "")
    for step in (line for line in steps.splitlines() if line and not line.startswith("#")):
        match step.split(maxsplit=1):
            case "FROM", _:
                variables = {"PATH": f"{python.parent}:/usr/bin:/bin"}
            case "ENV", settings:
                settings = settings.replace("$PATH", variables["PATH"])
                variables |= dict(each.split("=", 1) for each in shlex.split(settings))
            case "WORKDIR", folder:
                Path(folder).mkdir(exist_ok=True)
            case "COPY", paths if not paths.startswith("--from"):
                *sources, target = paths.split()
                for source in (context / source for source in sources):
                    copy(source, Path(target, source.name if source.is_file() else ""))
            case "RUN", command:
                print(step, flush=True)
                index = {k: v for k, v in os.environ.items() if k.startswith(_PASSED_ON)}
                environment = variables | index | {"HOME": str(root / "source")}
                subprocess.run(command, shell=True, check=True, cwd=folder, env=environment)
            case "USER", user:
                uid = int(user.partition(":")[0])
    shutil.rmtree(root / "source")  # the last stage has only /opt/cpsr
    return variables, uid


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_file():
        shutil.copy(source, target)
    else:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, target, ignore=ignored, dirs_exist_ok=True)


def check(root, variables, uid):
    scratch = root / "tmp"
    scratch.mkdir()
    os.chown(scratch, uid, uid)
    kb = scratch / "kb"
    variables |= {"TMPDIR": str(scratch), "HOME": "/nonexistent", "CPSR_KB": str(kb)}
    settings = [f"{name}={value}" for name, value in variables.items()]
    as_user = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]

    def cpsr(*arguments):
        start = time.perf_counter()
        command = [*as_user, "env", "-i", *settings, "cpsr", *map(str, arguments)]
        subprocess.run(command, check=True, cwd=scratch, stdout=subprocess.DEVNULL)
        print(f"{time.perf_counter() - start:4.1f} s: cpsr", *arguments, flush=True)

    pages, documents = root / "pages.jsonl", shutil.copy(DOCUMENTS, root)
    pages.write_bytes(b"\n".join(map(msgspec.json.encode, demo_pages())))
    cpsr("kb", "build", pages, "--out", kb)
    subprocess.run(["chown", "-R", "root", kb], check=True)
    for method in METHODS:
        cpsr("link", "--method", method, "--spot", documents)
    for measure in MEASURES:
        cpsr("link", "--method", "cpsr-thesis", "--relatedness", measure, documents)

    (root / "kafka").mkdir()
    pipeline = kafka.Pipeline(kafka.Broker(root / "kafka"), kb, scratch)
    try:
        options = [f"{k}={v}" for k, v in pipeline.environment().items() if k.startswith("CPSR_")]
        command = [*as_user, "env", "-i", *settings, *options, "CPSR_WEB_HOST=127.0.0.1"]
        start = time.perf_counter()
        pipeline.workers.append(kafka.Worker([*command, "cpsr", "worker"], None, scratch))
        worker = pipeline.workers[0].wait_until_ready()
        print(f"{time.perf_counter() - start:4.1f} s: until a worker was ready")
        updates = EntityUpdate("Zentrix Labs", related=("Google",)), Alias("Zed", "Zentrix Labs")
        pipeline.run("kb", "update", stdin=b"\n".join(map(encode_update, updates)))
        kafka.wait_until(lambda: worker.metric("cpsr_update_position") == 2, "the updates")
        pipeline.send(encode(names("Zed", "Google")))
        pipeline.wait_until_committed()
        result = json.loads(pipeline.read(pipeline.output)[0].value())
        assert result["annotations"][0]["entity"]["title"] == "Zentrix Labs"
        assert worker.stop() == 0
    finally:
        pipeline.close()
        pipeline.broker.stop()
    compiled = [kernel.name for kernel in scratch.rglob("*.nbc")]
    assert not compiled, f"compiled again: {compiled}"
    print("no kernel was compiled again")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        python = Path(sys.argv[1] if sys.argv[1:] else sys._base_executable)
        check(Path(folder), *build(Path(folder), python))
