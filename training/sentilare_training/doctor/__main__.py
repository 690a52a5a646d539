"""Runs one check in its own process: python -m sentilare_training.doctor NAME SCRATCH"""

import json
import os
import pkgutil
import signal
import sys
import threading
from pathlib import Path

from sentilare.errors import SentilareError
from sentilare_training.doctor.checks import CHECKS, Failed
from sentilare_training.doctor.examination import answer_of


def main(name: str, scratch: Path) -> None:
    threading.Thread(target=_end_with_the_doctor, daemon=True).start()
    (check,) = (check for check in CHECKS if check.name == name)
    try:
        ok, detail = True, pkgutil.resolve_name(f"{__package__}.{check.function}")()
    except SentilareError as error:  # It names its own cure.
        ok, detail = False, str(error)
    except Failed as error:
        ok, detail = False, f"{error} {check.cure}"
    answer_of(check, scratch).write_text(json.dumps({"ok": ok, "detail": detail}))


def _end_with_the_doctor() -> None:
    """End this check once the doctor has gone, which closes our standard input."""
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)  # It made us a group's leader, so ranks end too.


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
