"""The command: one machine's examination or every node's, and the verdict."""

import logging
import signal
import sys
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby

from sentilare.errors import SentilareError
from sentilare_cli.results import Reporting
from sentilare_training.doctor.checks import CHECKS, Finding
from sentilare_training.doctor.examination import Examination, examine

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Doctor(Reporting):
    """Check that this machine, or a cluster, is ready for a long run."""

    gpus: int = 0
    """Fail with fewer usable GPUs than this. With --address, those of the whole cluster."""
    address: str | None = None
    """Check every node of this Ray cluster, such as `auto`, in place of this machine."""

    def run(self) -> None:
        if self.gpus < 0:
            raise SentilareError(f"--gpus must be 0 or more, not {self.gpus}.")
        found = _examine_cluster(self.address) if self.address else _examine_this_machine()
        findings = found.findings + ([_enough(found.gpus, self.gpus)] if self.gpus else [])
        ok = all(finding.ok for finding in findings)
        if self.json:
            self.report({"ok": ok, "gpus": found.gpus, "checks": list(map(asdict, findings))})
        else:
            _print(findings)
        if not ok:
            sys.exit(1)


def _examine_this_machine() -> Examination:
    # By default SIGTERM would end this process before it has removed its scratch folder.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return examine(CHECKS)
    finally:
        signal.signal(signal.SIGTERM, before)


def _examine_cluster(address: str) -> Examination:
    from sentilare_prep.cluster.ray_cluster import NodeFailure, missing_nodes, on_every_node

    logger.info("Checking every node at once. That takes about two minutes.")
    results = on_every_node(address, partial(examine, CHECKS))
    gpus, findings = 0, []
    for node, result in results.items():
        if isinstance(result, NodeFailure):
            detail = (
                f"The checks did not run ({result.rstrip('.')}). See that the node is up, and has "
                "this version of sentilare in the environment that started Ray."
            )
            findings.append(Finding(name="node", ok=False, detail=detail, node=node))
        else:
            gpus += result.gpus
            findings += [replace(finding, node=node) for finding in result.findings]
    detail = f"{len(results)} node(s): {', '.join(results)}"
    if missing := missing_nodes(address):
        detail += (
            f". The cluster's config also names {', '.join(missing)}. Workers take some minutes "
            "to join after `ray up`, and `ray monitor` with that config shows why one does not."
        )
    findings.append(Finding(name="cluster", ok=not missing, detail=detail))
    return Examination(gpus=gpus, findings=findings)


def _enough(gpus: int, wanted: int) -> Finding:
    detail = f"{gpus} usable GPU(s), and --gpus asks for {wanted}"
    if gpus < wanted:
        detail += (
            ". Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and that the scheduler or the "
            "container gives this job its GPUs."
        )
    return Finding(name="gpu count", ok=gpus >= wanted, detail=detail)


def _print(findings: list[Finding]) -> None:
    width = max(len(finding.name) for finding in findings)
    for node, group in groupby(findings, lambda finding: finding.node):
        if node:
            print(f"Node {node}")
        for finding in group:
            print(f"{'ok' if finding.ok else 'FAILED':<8}{finding.name:<{width}}  {finding.detail}")
        print()
    failed = sum(not finding.ok for finding in findings)
    print(f"{failed} of {len(findings)} checks failed." if failed else "Every check passed.")
