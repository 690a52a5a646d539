"""A laptop and two cluster machines on this one, which reach each other by SSH and nothing else.

Each has its own network, host name, processes and disk, by Linux namespaces. They share only what
is installed. Every disk is mounted at the same path, which hides the other two.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import yaml

from support import ROOT, require, run

ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}
# Ray learns its own address by looking up the route to this one. Here it is the laptop's.
_RAYS_LANDMARK = "8.8.8.8"
_SSHD = shutil.which("sshd") or "/usr/sbin/sshd"
_PROGRAMS = Path(sys.executable).parent
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

# The machine's first process. When its input closes it ends, and the kernel ends all the others.
_BOOT = """
hostname "$1"
ip link set lo up
mount --bind "$2/$1" "$2"
cd "$2"
for file in passwd hosts nsswitch.conf ssh/ssh_config; do
    mount --bind "etc/${file#*/}" "/etc/$file"
done
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
mkdir /run/sshd
"$3" -f etc/sshd_config
echo up
read -r _
"""


class Machine:
    def __init__(self, name, mount_point):
        self.name, self.address = name, ADDRESSES[name]
        self.home = mount_point / "home"
        """As the machine itself sees it."""
        self.files = mount_point / name / "home"
        """Its home, as the tests see it."""
        self._mount_point = mount_point
        self._variables = {
            "TMPDIR": mount_point,
            "RAY_TMPDIR": mount_point,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "AUTOSCALER_UPDATE_INTERVAL_S": 1,
            "HF_HUB_OFFLINE": 1,
            "OMP_NUM_THREADS": 1,
            "CUDA_VISIBLE_DEVICES": "",
        }

    def install(self, key):
        etc = self.files.with_name("etc")
        etc.mkdir(parents=True)
        (self.files / ".ssh").mkdir(parents=True)
        shutil.copy(key, self.files / ".ssh/id_ed25519")
        shutil.copy(f"{key}.pub", self.files / ".ssh/authorized_keys")
        # With this file Ray asks no cloud metadata address.
        (self.files / "ray_bootstrap_config.yaml").write_text("{}")
        (self.files / ".profile").write_text(". ~/.bashrc\n")
        (self.files / ".bashrc").write_text(f"export PATH={_PROGRAMS}:{_SYSTEM_PATH}\n")
        (etc / "passwd").write_text(
            f"root:x:0:0::{self.home}:/bin/bash\nsshd:x:100:65534::/run/sshd:/bin/false\n"
        )
        (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        # As on Debian and Ubuntu, a machine's own name leads to loopback.
        hosts = {**ADDRESSES, self.name: "127.0.1.1", "localhost": "127.0.0.1"}
        (etc / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in hosts.items()))
        (etc / "ssh_config").write_text("StrictHostKeyChecking no\nLogLevel ERROR\n")
        variables = " ".join(f"{name}={value}" for name, value in self._variables.items())
        (etc / "sshd_config").write_text(
            f"HostKey {self.home}/.ssh/id_ed25519\nPidFile none\nStrictModes no\n"
            f"PasswordAuthentication no\nSetEnv {variables}\n"
        )

    def boot(self):
        namespaces = ["--net", "--uts", "--mount-proc", "--pid", "--fork", "--kill-child"]
        script = ["sh", "-ec", _BOOT, "sh", self.name, self._mount_point, _SSHD]
        self._power = subprocess.Popen(
            ["unshare", *namespaces, *script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._power.stdout.readline() == b"up\n"
        self.pid = psutil.Process(self._power.pid).children()[0].pid

    def plug_into(self, laptop):
        port = f"to-{self.name}"
        pair = [port, "netns", laptop.pid, "type", "veth", "peer", "eth0", "netns", self.pid]
        laptop.run(f"ip link delete {port} || true")  # A lost machine's link can linger.
        run("nsenter", "--target", laptop.pid, "--net", "ip", "link", "add", *pair)
        laptop.run(f"ip link set {port} master lan up")
        # The same card after a restart, or peers would go on sending to the old one for a while.
        card = f"02:00:00:00:00:{int(self.address.rpartition('.')[2]):02x}"
        self.run(
            f"ip link set eth0 address {card};"
            f"ip address add {self.address}/24 dev eth0; ip link set eth0 up;"
            f"ip route add {_RAYS_LANDMARK} via {laptop.address}"
        )

    def vanish(self):
        """As in a power cut: no connection is closed, and no peer is told."""
        self.run("ip link set eth0 down")
        self.switch_off()

    def switch_off(self):
        if self._power.poll() is None:
            self._power.communicate(b"\n")

    def command(self, script):
        """Runs `script` in the machine's home, with none of the tests' own variables."""
        path = f"{_PROGRAMS}:{_SYSTEM_PATH}"
        variables = {**self._variables, "HOME": self.home, "USER": "root", "PATH": path}
        enter = ["nsenter", "--target", self.pid, "--net", "--uts", "--mount", "--pid"]
        settings = [f"{name}={value}" for name, value in variables.items()]
        return list(map(str, [*enter, "env", "-i", *settings, "bash", "-ec", f"cd; {script}"]))

    def run(self, script, **keywords):
        return run(*self.command(script), input="", **keywords)


@contextmanager
def machines():
    """The laptop, the head and the worker, all running."""
    require(_SSHD, "ssh", "ssh-keygen", "rsync", "ip", "nsenter", namespaces=True)
    with ExitStack() as stack:
        # Ray's socket paths have a length limit, which pytest's folders would pass.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="m")))
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
        laptop, *nodes = everyone = [Machine(name, folder) for name in ADDRESSES]
        for machine in everyone:
            machine.install(folder / "key")
            machine.boot()
            stack.callback(machine.switch_off)
        laptop.run(
            f"ip link add lan type bridge; ip address add {laptop.address}/24 dev lan;"
            f"ip address add {_RAYS_LANDMARK} dev lan; ip link set lan up"
        )
        for node in nodes:
            node.plug_into(laptop)
        yield everyone


def ray_launcher(laptop, verb, *words):
    """`ray up` or `ray submit` from the project's root, with prep_cluster.yaml filled in."""
    config = yaml.safe_load((ROOT / "prep_cluster.yaml").read_text())
    config["provider"] |= {"head_ip": ADDRESSES["head"], "worker_ips": [ADDRESSES["worker"]]}
    config["cluster_name"] = laptop.home.parent.name  # It names SSH's sockets in the shared /tmp.
    config["auth"]["ssh_user"] = "root"
    config["setup_commands"] = []  # They need a package index, and the project is installed.
    for node in ("head", "worker"):
        config[f"{node}_start_ray_commands"][-1] += " --num-cpus=1"
    (laptop.files / "cluster.yaml").write_text(yaml.safe_dump(config))
    command = shlex.join(map(str, ["ray", verb, laptop.home / "cluster.yaml", *words]))
    return laptop.run(f"cd {shlex.quote(os.fspath(ROOT))}; {command}")
