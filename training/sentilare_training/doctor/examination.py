"""Runs the checks on this machine, each in a process that may crash or hang without harm."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from sentilare_training.doctor.checks import GPUS, Check, Verdict

logger = logging.getLogger(__name__)

USABLE_GPUS = "usable-gpus.txt"  # In the scratch folder, with a line for each.

# The slowest check takes under a minute, but a first import from a network disk can take several.
SECONDS_A_CHECK = 600

# Left by a launcher or a scheduler, they would make a check wait for ranks that never come.
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "LOCAL_SIZE", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
# Most of a check is imports, so two overlap well. More would only crowd a small machine.
_CHECKS_AT_ONCE = 2


@dataclass(frozen=True, kw_only=True)
class Examination:
    gpus: int
    """How many GPUs torch can use."""
    findings: list[Verdict]


def examine(checks: Sequence[Check]) -> Examination:
    try:
        scratch = tempfile.TemporaryDirectory(
            prefix="sentilare-doctor-", ignore_cleanup_errors=True
        )
    except OSError as error:
        detail = f"No folder for temporary files can be made ({error}). Point TMPDIR at one."
        return Examination(gpus=0, findings=[Verdict(name="disk", ok=False, detail=detail)])
    with scratch as folder:
        return run_checks(checks, Path(folder))


def run_checks(checks: Sequence[Check], scratch: Path) -> Examination:
    findings: dict[str, Verdict] = {}
    # First the GPUs, which decide where the rest run, and then the checks that others wait for.
    needed = {check.needs for check in checks}
    waiting = sorted(checks, key=lambda check: (check != GPUS, check.name not in needed))
    running: list[_Process] = []
    on_gpus = True

    def may_start(check: Check) -> bool:
        gpus_are_taken = on_gpus and any(process.check.uses_gpus for process in running)
        has_model = not check.needs or check.needs in findings
        return has_model and not (check.uses_gpus and gpus_are_taken)

    with ExitStack() as stack:
        while waiting or running:
            check = next(filter(may_start, waiting), None)
            if check and len(running) < _CHECKS_AT_ONCE:
                waiting.remove(check)
                if check.needs and not model_of(check.needs, scratch).exists():
                    detail = f"Not run: it needs the model of `{check.needs}`. Put that right."
                    findings[check.name] = Verdict(name=check.name, ok=False, detail=detail)
                    continue
                logger.info("Checking: %s", check.name)
                running.append(_Process(check, scratch, on_gpus and check.uses_gpus))
                stack.callback(running[-1].end)
                continue
            time.sleep(0.05)
            for process in tuple(running):
                if finding := process.finding():
                    running.remove(process)
                    findings[finding.name] = finding
                    if process.check == GPUS:
                        # An unusable GPU is told once, and the CPU's paths are still checked.
                        on_gpus = finding.ok and usable_gpus(scratch) > 0
    return Examination(gpus=usable_gpus(scratch), findings=[findings[c.name] for c in checks])


class _Process:
    def __init__(self, check: Check, scratch: Path, on_gpus: bool) -> None:
        self.check, self._deadline = check, time.monotonic() + SECONDS_A_CHECK
        self._answer, self._log = answer_of(check, scratch), scratch / f"{check.name}.log"
        self._ended = False
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sentilare_training.doctor", check.name, scratch],
                cwd=scratch if check.in_scratch else None,
                env=_environment(check, scratch, on_gpus),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,  # So that a launcher and its ranks can be ended with it.
            )

    def finding(self) -> Verdict | None:
        """Return the check's result, or None while it runs."""
        status = self._process.poll()
        if status is None and time.monotonic() < self._deadline:
            return None
        self.end()
        with suppress(OSError, ValueError):  # A full disk leaves no answer, or half of one.
            if status == 0:
                return Verdict(name=self.check.name, **json.loads(self._answer.read_text()))
        ending = f"hung for {SECONDS_A_CHECK} s."
        if status is not None:
            ending = how_it_ended(status, self._log.read_text(errors="replace"))
        return Verdict(name=self.check.name, ok=False, detail=f"It {ending} {self.check.cure}")

    def end(self) -> None:
        if self._ended:  # Its number may be another process's by now.
            return
        self._ended = True
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # One that is stuck in a driver never ends.
            self._process.communicate(timeout=10)


def answer_of(check: Check, scratch: Path) -> Path:
    return scratch / f"{check.name}.json"


def usable_gpus(scratch: Path = Path()) -> int:
    path = scratch / USABLE_GPUS
    return len(path.read_text().splitlines()) if path.exists() else 0


def model_of(check: str, scratch: Path = Path()) -> Path:
    return scratch / check.replace(" ", "-")


def how_it_ended(status: int, output: str) -> str:
    """Describe a failed process in one line, by its last error if it printed one."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    # DeepSpeed tries to link optional libraries as it loads, and those failures are harmless.
    lines = [line for line in lines if not line.partition(": ")[0].endswith(("/ld", "collect2"))]
    errors = [line for line in lines if "error:" in line.lower()]
    ending = f"ended with status {status}"
    if status < 0:
        ending = f"crashed ({signal.strsignal(-status)})"
    return f"{ending}: {(errors or lines)[-1][:400].rstrip('.')}." if lines else f"{ending}."


def _environment(check: Check, scratch: Path, on_gpus: bool) -> dict[str, str]:
    variables = {k: v for k, v in os.environ.items() if k not in _RANK_VARIABLES}
    if check.in_scratch:
        (scratch / "cache").mkdir(exist_ok=True)
        variables |= dict.fromkeys(("SENTILARE_CACHE", "TMPDIR"), str(scratch / "cache"))
        # The models are too small to gain from threads, and the ranks would fight over the cores.
        variables |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    return variables if on_gpus else variables | {"CUDA_VISIBLE_DEVICES": ""}
