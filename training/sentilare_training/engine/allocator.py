"""Settings that make training on a CPU reuse its memory."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks.

    By default it returns each to the system, and every step then faults its tensors' pages in anew.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def limit_kernel_caches() -> None:
    """Shrink oneDNN's and PyTorch's caches of CPU kernels, which read their size on first use.

    Every packed batch has a new length, so old kernels are rarely needed again. By default 1,024
    stay, scattered between the freed blocks, and the heap grows by gigabytes around them.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
