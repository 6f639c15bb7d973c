"""Long passes can be interrupted, and their scratch memory stays small."""

import _thread
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import mixwell as mw

PEAK_GROWTH = """
import numpy as np
import mixwell as mw

def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

arrays = [np.ones((10**6, 3)), np.ones((4096, 300)).T, np.ones((20, 100_000))]
mw.posterior(np.ones((9, 3)), weights=[1, 2, 3])
before = peak()
for a in arrays:
    mw.posterior(a, weights=a[0].copy(), out=a)
print(peak() - before)
"""


@pytest.mark.parametrize("workers", [1, 3])
def test_ctrl_c_stops_a_long_pass(workers):
    minutes_of_work = np.broadcast_to(0.0, (10**8, 4000))
    timer = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        mw.logsumexp(minutes_of_work, axis=1, workers=workers)
    timer.join()
    assert mw.posterior([0, 0], workers=workers).tolist() == [0.5, 0.5]


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="reads the resident size"
)
def test_scratch_memory_is_under_4_mb():
    run = subprocess.run([sys.executable, "-c", PEAK_GROWTH], capture_output=True, check=True)
    assert int(run.stdout) < 4 * 2**20
