"""A stand-in for the library of an old NVIDIA driver, for a child process to load."""

import os

from support import require, run

_SOURCE = """
#include <string.h>
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **card) { *card = card; return 0; }
int nvmlDeviceGetName(void *card, char *to, unsigned size) { strcpy(to, "Tesla V100"); return 0; }
int nvmlSystemGetDriverVersion(char *to, unsigned size) { strcpy(to, "470.57.02"); return 0; }
"""


def old_driver_variables(folder):
    """Builds the library in `folder`, and returns the variables that make a process find it."""
    require("cc")
    run("cc", "-shared", "-fPIC", "-x", "c", "-o", folder / "libnvidia-ml.so.1", "-", input=_SOURCE)
    folders = filter(None, (str(folder), os.environ.get("LD_LIBRARY_PATH")))
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)}
