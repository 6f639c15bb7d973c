"""The manual's examples, the docstrings' examples and the scripts all run."""

import doctest
import importlib
import re
import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import mixwell as mw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)")

matplotlib.use("agg")


def name(path):
    return path.name


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf8"))], ids=name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]  # for true line numbers
        exec(compile(source, page, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf8"), flags=re.DOTALL)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=name)
def test_script_runs(script, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_docstring_examples():
    modules = {getattr(mw, public).__module__ for public in mw.__all__}
    results = [
        doctest.testmod(
            importlib.import_module(module),
            extraglobs={"np": np, "mw": mw},
            optionflags=doctest.ELLIPSIS,
        )
        for module in sorted(modules)
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
