"""The command with the Ray that it starts itself, and what can go wrong around it."""

import ipaddress
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from support import (
    SENTILARE,
    corpus_rows,
    environment,
    many_reviews,
    prep,
    require,
    run,
    wait_for,
    write_lines,
)

ROWS = many_reviews(6000)


@pytest.fixture
def command(tmp_path):
    source = write_lines(tmp_path / "in.jsonl", ROWS)
    flags = ["--attention", "prior", "--shard-rows", "8", "--json"]
    return [*SENTILARE, "prep", str(source), "--out", str(tmp_path / "corpus"), *flags]


@pytest.fixture
def started(command, tmp_path):
    """Starts prep, and returns once some shards are written."""
    family = []

    def start(*flags, **keywords):
        driver = psutil.Popen(
            [*command, *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=environment(),
            start_new_session=True,
            **keywords,
        )
        family.append(driver)
        wait_for(
            lambda: len(list(tmp_path.glob("corpus/*.parquet"))) > 5 or driver.poll() is not None
        )
        family.extend(driver.children(recursive=True))
        return driver, family[1:]

    yield start
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def assert_every_row_once(tmp_path):
    assert [row["id"] for row in corpus_rows(tmp_path / "corpus")] == [r["review_id"] for r in ROWS]
    assert not list(tmp_path.glob("corpus/.tmp*"))


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_local_run_contacts_only_loopback(tmp_path, tiny_pack):
    require("strace", "ip", namespaces=True)
    source, trace = write_lines(tmp_path / "in.jsonl", ROWS[:200]), tmp_path / "trace"
    # The namespace has only loopback, so a failure of this test reaches nobody.
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    traced = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        trace,
        "-e",
        "connect,bind,sendto,sendmsg,sendmmsg",
    ]
    flags = ["--knowledge", tiny_pack.folder, "--workers", 2, "--shard-rows", 40]
    variables = environment(XDG_CACHE_HOME=str(tmp_path / "cache"))
    del variables["ORT_DISABLE_TELEMETRY"]
    command = [*SENTILARE, "prep", source, "--out", tmp_path / "ray", *flags]
    run(*isolated, *traced, *command, env=variables)
    # ONNX Runtime's reports wait here, and a short run can end before it sends them.
    assert not (tmp_path / "cache" / "Microsoft").exists()

    calls = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    # Ray finds a free port by binding to port 0, and closing the socket unused.
    used = [line for line in calls if not ("bind(" in line and "port=htons(0)" in line)]
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', "\n".join(used))
    addresses = {ipaddress.ip_address(address.removeprefix("::ffff:")) for address in found}
    assert len(found) > 10
    assert [address for address in addresses if not address.is_loopback] == []

    prep(source, tmp_path / "here", attention="paper", knowledge=tiny_pack.folder)
    assert corpus_rows(tmp_path / "ray") == corpus_rows(tmp_path / "here")


def test_a_killed_actor_is_replaced(started, tmp_path):
    driver, family = started("--workers", "2")
    actors = [p for p in family if not is_gone(p) and "NodeWorker" in " ".join(p.cmdline())]
    actors[0].kill()
    _, log = driver.communicate(timeout=300)
    assert driver.returncode == 0, log
    assert_every_row_once(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_rerun_finishes_what_a_stopped_driver_began(started, command, tmp_path, number):
    def slow_and_interruptible():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A script's background job ignores it.

    driver, family = started("--workers", "1", preexec_fn=slow_and_interruptible)
    assert any("Agent" in " ".join(p.cmdline()) for p in family if not is_gone(p))
    if number == signal.SIGINT:
        os.killpg(driver.pid, number)  # As a terminal sends Ctrl-C.
        _, log = driver.communicate(timeout=120)
        assert driver.returncode == 130
        assert "Interrupted" in log and "Traceback" not in log
    elif number == signal.SIGTERM:
        driver.terminate()
        _, log = driver.communicate(timeout=120)
        assert driver.returncode == 143 and "Traceback" not in log, log
    else:
        driver.kill()
    wait_for(lambda: all(map(is_gone, family)), seconds=30)  # Ray's agents would take 60.
    assert not (tmp_path / "corpus" / "_manifest.json").exists()
    result = json.loads(run(*command).stdout)
    assert result["shards_reused"] > 5 and result["shards_built"] > 0
    assert_every_row_once(tmp_path)


# Ray starts its parts for real, and then its wait for the node runs out, as on a busy machine.
TIMES_OUT = """
import itertools, sys, time, types
import ray._private.node, ray._private.services as services
from sentilare_cli.main import main

def get_node(*arguments, real=services.get_node):
    if starts <= int(sys.argv[1]):
        raise RuntimeError("not registered yet")
    return real(*arguments)

def init(real=ray.init, **options):
    global starts
    starts += 1
    hurried = {**vars(time), "monotonic": itertools.count(step=10).__next__}
    slow = starts <= int(sys.argv[1])
    ray._private.node.time = types.SimpleNamespace(**hurried) if slow else time
    return real(**options)

starts, ray.init, services.get_node = 0, init, get_node
main(sys.argv[2:])
"""


@pytest.mark.parametrize("failures", [1, 2])
def test_a_ray_that_fails_to_start_gets_one_more_try(command, failures):
    words = [*command[len(SENTILARE) :], "--workers", 1]
    done = run(sys.executable, "-c", TIMES_OUT, failures, *words, check=False)
    lines = [line for line in done.stderr.splitlines() if line.strip() and " rows" not in line]
    assert "(The current node timed out during startup). Trying once more." in lines[0], lines
    if failures == 1:
        assert json.loads(done.stdout)["nodes"] == 1
    else:
        assert done.returncode == 1 and len(lines) == 3, lines
        assert "failed twice" in lines[1] and "logs" in lines[2]


AFTER_ANOTHER_RAY = """
import sys
from sentilare.process import environment
from sentilare_cli.main import main
from sentilare_prep.cluster.ray_cluster import _local

with environment({sys.argv[1]: sys.argv[2]}), _local(1):
    pass
main(sys.argv[3:])
"""


@pytest.mark.parametrize("earlier", [("RAY_AUTH_MODE", "disabled"), ("RAY_AUTH_TOKEN", "ab" * 32)])
def test_ray_starts_after_one_with_other_authentication(command, earlier):
    words = [*command[len(SENTILARE) :], "--workers", 1]
    done = run(sys.executable, "-c", AFTER_ANOTHER_RAY, *earlier, *words)
    assert json.loads(done.stdout)["nodes"] == 1 and "Trying once more" not in done.stderr


def test_a_full_disk_names_itself_and_loses_nothing(command, tmp_path):
    require(namespaces=True)
    (tmp_path / "corpus").mkdir()
    script = """
        mount -t tmpfs -o size=300k tmpfs corpus
        "$@" 2>full.log && exit 9
        mount -o remount,size=50m corpus
        "$@" && cp -a corpus kept
    """
    done = run("unshare", "--mount", "sh", "-ec", script, "sh", *command, cwd=tmp_path)
    log = (tmp_path / "full.log").read_text()
    assert re.search(r"Cannot write .*parquet: No space left", log) and "Traceback" not in log
    assert json.loads(done.stdout)["shards_reused"] > 0
    (tmp_path / "kept").replace(tmp_path / "corpus")
    assert_every_row_once(tmp_path)


def test_a_small_input_never_imports_ray(command):
    done = run(*command, env=environment(PYTHONPROFILEIMPORTTIME="1"))
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pyarrow" in imported and not imported & {"ray", "torch"}
