"""Run the benchmarks, merge the results into those stored, and print their ratios."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import mixwell as mw

from . import report
from .rlang import r_version

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
MARKER = "<!-- The rest of this page is written by `python -m benchmarks --write`. -->"
PACKAGES = ["numpy", "scipy", "scikit-learn", "jax", "numba", "numpyro"]

# Beside one of mixwell's lower instruction sets, the peers are asked to keep to the like.
_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"
PEER_LIMITS = {
    "avx2": {
        "NPY_DISABLE_CPU_FEATURES": _AVX512,
        "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
    },
    "baseline": {
        "NPY_DISABLE_CPU_FEATURES": f"X86_V3 {_AVX512}",
        "XLA_FLAGS": "--xla_cpu_max_isa=SSE4_2",
        "NUMBA_CPU_NAME": "generic",
    },
}


def read_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("-k", default="", help="run only the tests that match, as in pytest")
    parser.add_argument("--targets", action="store_true", help="leave out the matrix")
    parser.add_argument("--stored", action="store_true", help="run nothing; show what is stored")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true", help="rewrite docs/performance.md")
    mode.add_argument("--quick", action="store_true", help="check on small data; store nothing")
    return parser.parse_args()


def run_pytest(options, marker, isa):
    """The records of each test, and whether all passed."""
    # These two would hold OpenBLAS, and so the peers, to older kernels.
    slowing = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"
    environment = {name: value for name, value in os.environ.items() if name not in slowing}
    if isa != mw.build_info()["supported"][-1]:
        environment |= PEER_LIMITS[isa]
    command = [sys.executable, "-m", "pytest", HERE, "-q", "--benchmark-quiet", "--tb=short"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.json")
        environment |= {
            "MIXWELL_BENCH_RESULTS": str(path),
            "MIXWELL_BENCH_QUICK": "1" if options.quick else "",
            "MIXWELL_ISA": isa,
        }
        status = subprocess.run([*command, "-k", options.k, "-m", marker], env=environment)
        results = json.loads(path.read_text()) if path.exists() else {}
    return results, status.returncode in (0, 5)  # 5: nothing was selected


def run(options):
    info = mw.build_info()
    marker = "target" if options.targets else "not every_isa"
    results, passed = run_pytest(options, marker, info["isa"])
    for isa in () if options.targets else info["supported"]:
        found, also_passed = run_pytest(options, "every_isa", isa)
        passed &= also_passed
        for test, records in found.items():
            results[f"{test} {isa}"] = [
                r | {"name": "Instruction sets", "case": f"{r['name']}, {r['case']}, {isa}"}
                for r in records
            ]
    return results, passed


def describe_machine():
    from cpuinfo import get_cpu_info

    info = mw.build_info()
    versions = {name: version(name) for name in PACKAGES}
    versions |= {name: r_version(name) for name in ("bayesm", "mclust")}
    return [
        f"{get_cpu_info()['brand_raw']}, {os.cpu_count()} cores, {platform.system()}",
        f"mixwell {mw.__version__}, {info['isa']} kernels, built by {info['compiler']}; "
        f"Python {platform.python_version()}",
        ", ".join(f"{name} {number}" for name, number in versions.items() if number),
    ]


def flatten(results):
    return [record for records in results.values() for record in records]


def main():
    options, path = read_options(), HERE / "results.json"
    stored = json.loads(path.read_text()) if path.exists() else {"machine": [], "tests": {}}
    results, passed = (stored["tests"], True) if options.stored else run(options)
    print(report.as_text(flatten(results)))
    if not (options.stored or options.quick):
        whole = passed and not (options.k or options.targets)
        tests = results if whole else stored["tests"] | results
        stored = {"machine": describe_machine(), "tests": tests}
        path.write_text(json.dumps(stored, indent=1) + "\n")
    if options.write:
        records, method = flatten(stored["tests"]), PAGE.read_text("utf8").split(MARKER)[0]
        tables = report.as_markdown(records, stored["machine"])
        PAGE.write_text(f"{method}{MARKER}\n\n{tables}\n", "utf8")
        report.draw_chart(records, PAGE.with_suffix(".svg"))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
