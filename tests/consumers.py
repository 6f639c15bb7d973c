"""Building a small package against the mixwell that is being tested, and importing it."""

import importlib
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[1]


def install(source, target, **variables):
    """meson and ninja sit beside the interpreter, whether or not its environment is active."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps"]
    command += ["--no-index", "--target", str(target), str(ROOT / source)]
    environment = os.environ | {"PATH": path} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def build(source, target, module):
    install(source, target)
    sys.path.insert(0, str(target))
    try:
        return importlib.import_module(module)
    finally:
        sys.path.remove(str(target))
