"""`ray up`, `ray submit` and `ray job submit` for real, against an sshd of our own."""

import getpass
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import jsonschema
import pytest
import yaml

from sentilare_prep.cluster.quiet_ray import SWITCHES
from support import ROOT, corpus_rows, environment, many_reviews, require, run, write_lines

# In namespaces of its own: only loopback exists, and every process ends when this script does.
SCRIPT = """
ip link set lo up
mkdir -p /run/sshd
"$1" -f "$2/sshd_config"
ray up -y "$2/cluster.yaml"
ray up -y "$2/cluster.yaml"
ray submit "$2/cluster.yaml" launch/prepare.py -- "$2/in.jsonl" --out "$2/corpus" \
    --attention prior --json
RAY_AUTH_MODE=token ray job submit --address http://127.0.0.1:8265 -- \
    sentilare prep "$2/in.jsonl" --out "$2/by_job" --attention prior --address auto
RAY_AUTH_MODE=token python -c '
import json, ray
ray.init(address="127.0.0.1:6379")
print("ACTORS", json.dumps([a["ActorClassName"] for a in ray._private.state.actors().values()]))'
"""


@pytest.mark.parametrize("name", ["prep_cluster.yaml", "examples/prep_cluster_aws.yaml"])
def test_configs_fit_rays_schema(name):
    from importlib.metadata import distribution

    schema = json.loads(
        distribution("ray").locate_file("ray/autoscaler/ray-schema.json").read_text()
    )
    jsonschema.validate(yaml.safe_load((ROOT / name).read_text()), schema)


@pytest.fixture
def folder():
    # Ray's socket paths have a length limit, which pytest's folders would pass.
    with tempfile.TemporaryDirectory(prefix="up") as name:
        yield Path(name)


def test_ray_up_and_submit(folder):
    sshd = shutil.which("sshd") or "/usr/sbin/sshd"
    require(sshd, "ssh", "ssh-keygen", "rsync", "ip", namespaces=True)
    for name in ("host_key", "key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    for name in ("node", "client"):
        (folder / name).mkdir()
        (folder / name / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {**SWITCHES, "RAY_TMPDIR": str(folder), "SENTILARE_CACHE": str(folder / "cache")}
    on_node = " ".join(f"{k}={v}" for k, v in {**variables, "HOME": folder / "node"}.items())
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/key.pub\n"
        f"PidFile none\nStrictModes no\nPasswordAuthentication no\nSetEnv {on_node}\n"
    )
    programs = Path(sys.executable).parent
    config = yaml.safe_load((ROOT / "prep_cluster.yaml").read_text())
    config["provider"]["head_ip"] = "127.0.0.1"
    config["auth"] = {"ssh_user": getpass.getuser(), "ssh_private_key": str(folder / "key")}
    config["setup_commands"] = [f"echo 'export PATH={programs}:$PATH' > ~/.bashrc"]
    (folder / "cluster.yaml").write_text(yaml.safe_dump(config))
    rows = many_reviews(50)
    write_lines(folder / "in.jsonl", rows)

    isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    client = environment(
        **variables, HOME=str(folder / "client"), PATH=f"{programs}:{os.environ['PATH']}"
    )
    done = run(
        *isolated, "bash", "-ec", SCRIPT, "bash", sshd, folder, cwd=ROOT, env=client, input=""
    )

    assert "Joined the Ray cluster at 127.0.0.1:6379" in done.stdout + done.stderr
    assert "NodeWorker" in done.stdout.rpartition("ACTORS")[2]
    assert (folder / "node" / "sentilare" / "pyproject.toml").exists()
    assert not (folder / "node" / "sentilare" / ".venv").exists()
    assert [row["id"] for row in corpus_rows(folder / "corpus")] == [r["review_id"] for r in rows]
    assert corpus_rows(folder / "by_job") == corpus_rows(folder / "corpus")
