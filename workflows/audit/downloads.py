"""Tables and charts as files. Each says which version, labels, filter and threshold it was made with."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from memeaudit.db import log
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import Columns, write_table
from memeaudit.workflows.audit import curves, focus
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.permissions import Permission, Person, require

_TYPES = {"i": int, "f": float, "b": bool}
_PROVENANCE = {"version": str, "labels": str, "filter": str, "threshold": float}
_LINE, _MARK, _GREY = "#5a49d6", "#e06c1f", "#8a8ba0"


def write_figures(study: Study, user: Person, table: pd.DataFrame, path: Path) -> None:
    table = table.rename(columns=lambda name: name.lower().replace(" ", "_"))
    columns = {str(name): _TYPES.get(kind.kind, str) for name, kind in table.dtypes.items()}
    rows = (
        {str(name): None if isinstance(value, float) and math.isnan(value) else value for name, value in row.items()}
        for row in table.to_dict("records")
    )
    _write(study, user, columns, rows, path)


def write_memes(study: Study, user: Person, keys: Sequence[int], path: Path) -> None:
    _write(study, user, focus.MEME_COLUMNS, focus.meme_rows(study, keys), path)


def _write(study: Study, user: Person, columns: Columns, rows: Iterable[Cells], path: Path) -> None:
    require(user, Permission.EXPORT)
    provenance = study.provenance
    count = write_table(path, {**columns, **_PROVENANCE}, (row | provenance for row in rows))
    with study.cases.workspace.write() as db:
        log.record(db, user.key, "data.exported", kind=f"errors: {path.stem}", rows=count)


def provenance_in_words(study: Study) -> str:
    return "Version {version}; {labels} labels; {filter}; threshold {threshold:.3f}".format(**study.provenance)


def chart(study: Study, name: str, *, footer: bool = True) -> bytes:
    """One of `curves.CURVES` as SVG."""
    from matplotlib.figure import Figure  # Slow to import, and seldom needed.

    curve, points = curves.CURVES[name], curves.points(study, name)
    figure = Figure(figsize=(4.2, 4.2 if footer else 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set(title=curve.title, xlabel=curve.x, ylabel=curve.y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    if curve.diagonal:
        axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1, label=curve.diagonal)
    axes.plot(points[curve.x], points[curve.y], ".-", color=_LINE)
    if f"{curve.y} low" in points:
        axes.vlines(points[curve.x], points[f"{curve.y} low"], points[f"{curve.y} high"], color=_LINE, alpha=0.4)
    else:
        marked = points[points["At the threshold"]]
        axes.plot(marked[curve.x], marked[curve.y], "o", color=_MARK, label="at the threshold")
    axes.legend(frameon=False, fontsize="small")
    if footer:
        figure.supxlabel(textwrap.fill(provenance_in_words(study), 64), fontsize=7, parse_math=False)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Title": provenance_in_words(study), "Date": None})
    return drawn.getvalue()
