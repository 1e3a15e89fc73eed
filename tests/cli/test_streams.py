"""A command's output is whole, or its exit status says that it is not."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cpsr.cli import streams
from tests.helpers.making import encode, names, write_lines

CONTENT = b"0123456789" * 100_000
# It copies its input to its output, as a command that starts in no time.
COPY = """
import runpy, sys
with runpy.run_path(sys.argv[1])["whole_standard_streams"]():
    print("ready", file=sys.stderr, flush=True)
    sys.stdout.buffer.write(b"".join(iter(lambda: sys.stdin.buffer.read1(), b"")))
"""


@pytest.fixture(params=["", "1"], ids=["buffered", "unbuffered"])
def environment(request):
    return os.environ | {"PYTHONUNBUFFERED": request.param}


def test_non_blocking_pipes_carry_everything(environment):
    (its_input, our_output), (our_input, its_output) = os.pipe(), os.pipe()
    for descriptor in (its_input, its_output):
        os.set_blocking(descriptor, False)
    command = [sys.executable, "-c", COPY, streams.__file__]
    pipes = {"stdin": its_input, "stdout": its_output, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        os.close(its_input)
        os.close(its_output)
        process.stderr.readline()
        time.sleep(0.1)  # so that it finds its input empty
        with os.fdopen(our_output, "wb") as pipe:
            pipe.write(CONTENT)
        with os.fdopen(our_input, "rb") as pipe:
            assert pipe.read() == CONTENT
    assert process.returncode == 0


def run(*arguments, **options):
    command = [sys.executable, "-m", "cpsr", *arguments]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)
    return done.returncode, done.stderr


def test_link_fails_if_only_part_of_its_results_fit(demo_kb, linker, tmp_path):
    documents = write_lines(tmp_path / "in.jsonl", [names("London")] * 200)
    size = 50 * len(linker.link_messages([encode(names("London"))])[0])
    with (tmp_path / "out").open("wb") as output:
        status, message = run(
            *("link", "--kb", demo_kb, documents),
            stdout=output,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
    assert status == 1
    assert "cannot write to standard output: File too large" in message


def test_a_full_disk_is_named_once(environment):
    with Path("/dev/full").open("wb") as full:
        status, message = run("--version", stdout=full, env=environment)
    assert (status, message.count("\n")) == (1, 1)
    assert "cannot write to standard output: No space left" in message


def test_a_closed_output_is_an_error():
    status, message = run("--version", preexec_fn=lambda: os.close(1))
    assert (status, message.count("\n")) == (1, 1)
    assert "cannot write to standard output" in message


def test_a_reader_that_has_left_ends_the_command_quietly(environment):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert run("--version", stdout=pipe, env=environment) == (1, "")
