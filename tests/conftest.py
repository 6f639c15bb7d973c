import _thread
import signal
import threading
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets and reference posteriors beside the checkout, if any."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the reference data are not beside this checkout")
    return folder


@pytest.fixture
def ctrl_c():
    """`ctrl_c(seconds)` interrupts the test after that long, even in a job that ignores SIGINT."""
    previous, timers = signal.signal(signal.SIGINT, signal.default_int_handler), []

    def press(seconds):
        timers.append(threading.Timer(seconds, _thread.interrupt_main))
        timers[-1].start()

    yield press
    for timer in timers:
        timer.cancel()
    signal.signal(signal.SIGINT, previous)
