"""Benchmarks run seldom, so a renamed function would break one unseen."""

import importlib
from pathlib import Path


def test_every_benchmark_loads_and_says_what_it_measures():
    files = (Path(__file__).parents[1] / "benchmarks").glob("*.py")
    modules = [importlib.import_module(f"benchmarks.{file.stem}") for file in files]
    assert modules
    assert [module.__name__ for module in modules if not module.__doc__] == []
