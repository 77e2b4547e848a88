"""Figures with their 95% intervals, as columns of a table and in words."""

import math

import pandas as pd

from memeaudit.model.metrics import wilson_interval


def rate(name: str, count: int, total: int) -> dict[str, float]:
    """A share with Wilson's interval, which unlike resampling stays honest for a handful of memes."""
    if not total:
        return estimate(name, None, None, None)
    return estimate(name, count / total, *wilson_interval(count, total))


def estimate(name: str, value: float | None, low: float | None, high: float | None) -> dict[str, float]:
    named = {name: value, f"{name} low": low, f"{name} high": high}
    return {column: math.nan if number is None else number for column, number in named.items()}


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The table for people: each figure in one cell with its interval."""
    shown = table.copy()
    for name in [name for name in table if f"{name} low" in table]:
        ends = zip(table[name], shown.pop(f"{name} low"), shown.pop(f"{name} high"), strict=True)
        shown[name] = [_in_words(*each, as_percent=name != "AUROC") for each in ends]
    return shown


def _in_words(value: float, low: float, high: float, *, as_percent: bool) -> str:
    if math.isnan(value):
        return ""
    if math.isnan(low):
        return f"{value:.0%}" if as_percent else f"{value:.3f}"
    return f"{value:.0%} ({100 * low:.0f}–{100 * high:.0f})" if as_percent else f"{value:.3f} ({low:.2f}–{high:.2f})"
