"""Sets up an environment in which a local Ray contacts nothing but loopback.

By default Ray reports usage, asks cloud metadata addresses which provider it runs on, and finds
its own address by connecting to a public resolver.
"""

import os
import secrets
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sentilare.cache import cache_root
from sentilare_prep.cluster.launcher_config import LAUNCHER_CONFIG

SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@contextmanager
def private_home() -> Iterator[dict[str, str]]:
    """Yield variables that give Ray's processes another home, but keep the user's caches.

    The metadata query has no switch. Ray skips it only if the home holds a launcher config.
    """
    kept = {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "PYTHONUSERBASE": site.getuserbase(),
        "SENTILARE_CACHE": str(cache_root()),
    }
    with tempfile.TemporaryDirectory(prefix="sentilare-ray-") as home:
        Path(home, LAUNCHER_CONFIG).write_text("{}\n")
        # Ray would make its own token, and announce it.
        Path(home, ".ray").mkdir(mode=0o700)
        Path(home, ".ray", "auth_token").touch(mode=0o600)
        Path(home, ".ray", "auth_token").write_text(secrets.token_hex(32))
        yield {**kept, "HOME": home}
