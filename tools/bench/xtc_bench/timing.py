"""How a peer is timed: as `xtrun bench` times itself."""

import json
import resource
import statistics
import time
from collections.abc import Callable


def report(step: Callable[[], object]) -> None:
    # The first calls compile, and fill the allocator's pools.
    for _ in range(3):
        step()
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < 3:
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"step_ms": 1e3 * statistics.median(seconds), "peak_mb": peak_mb}))
