"""A table of results as CSV, Markdown or LaTeX, and its curves as one figure."""

import io
import re
import tempfile
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from memeaudit.formats.disk import atomic_write
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import write_table
from memeaudit.model import metrics
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import formatting
from memeaudit.workflows.evaluation.results import MEASURES, USUAL_MEASURES, ResultsTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = {".csv": "CSV", ".md": "Markdown", ".tex": "LaTeX"}
FIGURES = {".pdf": "PDF", ".png": "PNG", ".svg": "SVG"}
COLUMNS = dict.fromkeys(("version", "source", "splits", "meaning", "labels"), str) | {"n": int, "threshold": float}
COLUMNS |= {name + end: float for name in MEASURES for end in ("", "_low", "_high")}
_PANELS = {"roc": ("False positive rate", "Recall"), "precision-recall": ("Recall", "Precision")}
_MOST_SIDE_BY_SIDE = 12
# Okabe and Ito's colours. With the dashes, lines can be told apart in grey print too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def check_name(path: Path) -> None:
    if path.suffix.lower() not in TABLES | FIGURES:
        raise UserError(f"The name {path.name} must end in one of {', '.join(TABLES | FIGURES)}.")


def save(table: ResultsTable, path: Path, measures: Sequence[str] = USUAL_MEASURES) -> None:
    check_name(path)
    with atomic_write(path) as draft:
        draft.write_bytes(content(table, path.suffix.lower(), measures))


def content(table: ResultsTable, suffix: str, measures: Sequence[str] = USUAL_MEASURES) -> bytes:
    """CSV holds every measure unrounded, whatever `measures` says."""
    if suffix in FIGURES:
        figure(table).savefig(drawn := io.BytesIO(), format=suffix[1:], dpi=200)
        return drawn.getvalue()
    if suffix != ".csv":
        return (_markdown if suffix == ".md" else _latex)(table, measures).encode()
    with tempfile.TemporaryDirectory() as folder:
        write_table(file := Path(folder, "results.csv"), COLUMNS, records(table))
        return file.read_bytes()


def records(table: ResultsTable) -> list[Cells]:
    """One for each version on each data set."""
    return [
        {"version": name, "source": dataset.source, "splits": "|".join(dataset.splits), "meaning": dataset.meaning}
        | {"labels": table.labels, "n": dataset.n, "threshold": dataset.results[name].version.threshold}
        | {
            measure + end: value
            for measure in MEASURES
            for end, value in zip(("", "_low", "_high"), asdict(figures[measure]).values(), strict=True)
        }
        for dataset in table.datasets
        for name, figures in dataset.figures.items()
    ]


def grid(table: ResultsTable, measures: Sequence[str] = USUAL_MEASURES) -> list[list[str]]:
    """The header, then a line for each version."""
    if unknown := [name for name in measures if name not in MEASURES]:
        raise UserError(f"There is no measure {unknown[0]!r}. Choose from {', '.join(MEASURES)}.")
    header = ["Version", *(f"{dataset.title}: {MEASURES[name]}" for dataset in table.datasets for name in measures)]
    return [header] + [
        [version]
        + [
            formatting.estimate(**asdict(dataset.figures[version][name])) if version in dataset.figures else "n/a"
            for dataset in table.datasets
            for name in measures
        ]
        for version in table.versions
    ]


def notes(table: ResultsTable) -> list[str]:
    about = f"Measured with the {table.labels} labels, each version at its own threshold."
    return [f"{about} Brackets hold 95% bootstrap intervals.", *table.caveats]


def _markdown(table: ResultsTable, measures: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(text.split()))

    header, *rows = [list(map(escaped, row)) for row in grid(table, measures)]
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([*lines, "", *map(escaped, notes(table)), ""])


def _latex(table: ResultsTable, measures: Sequence[str]) -> str:
    def escaped(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    def figure_cell(text: str) -> str:
        return re.sub(r"\((.+) to (.+)\)", r"{\\scriptsize (\1--\2)}", text)

    _, *rows = grid(table, measures)
    titles = [rf"\multicolumn{{{len(measures)}}}{{c}}{{{escaped(dataset.title)}}}" for dataset in table.datasets]
    names = [MEASURES[name] for _ in table.datasets for name in measures]
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {' '.join(note.split())}" for note in notes(table)),
        rf"\begin{{tabular}}{{l{'c' * len(names)}}}",
        r"\toprule",
        *(" & ".join(row) + r" \\" for row in (["", *titles], ["Version", *names])),
        r"\midrule",
        *(" & ".join([escaped(version), *map(figure_cell, cells)]) + r" \\" for version, *cells in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""])


def figure(table: ResultsTable) -> Figure:
    """A column for each data set, with ROC above precision and recall. A dot marks each version's threshold."""
    from matplotlib.figure import Figure  # Slow to import, and seldom needed.

    if (count := len(table.datasets)) > _MOST_SIDE_BY_SIDE:
        raise UserError(f"A figure holds at most {_MOST_SIDE_BY_SIDE} data sets. Choose some sources.")
    styles = dict(zip(table.versions, zip(cycle(_COLOURS), cycle(_DASHES)), strict=False))
    drawn, lines = Figure(figsize=(3.2 * count + 1.6, 6)), {}
    drawn.set_layout_engine("constrained", w_pad=0.12, h_pad=0.12)
    for dataset, panels in zip(table.datasets, drawn.subplots(2, count, squeeze=False).T, strict=True):
        panels[0].set_title(textwrap.fill(dataset.title, 36), fontsize="medium", parse_math=False)
        panels[0].plot([0, 1], [0, 1], color="#c4c4cc", linewidth=0.8)
        for name, result in dataset.results.items():
            colour, dash = styles[name]
            points = metrics.operating_points([row.label for row in result.rows], [row.proba for row in result.rows])
            # Thresholds fall from the first point to the last.
            marked = int((points["From score"] >= result.version.threshold).sum()) - 1
            for axes, (kind, (x, y)) in zip(panels, _PANELS.items(), strict=True):
                # Precision does not change in a straight line between two thresholds.
                steps = "default" if kind == "roc" else "steps-pre"
                [lines[name]] = axes.plot(points[x], points[y], dash, color=colour, linewidth=1.3, drawstyle=steps)
                axes.plot(points[x][marked], points[y][marked], "o", color=colour, markersize=4)
        for axes, (x, y) in zip(panels, _PANELS.values(), strict=True):
            axes.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
            axes.spines[["top", "right"]].set_visible(False)
    legend = drawn.legend(lines.values(), [""] * len(lines), loc="outside right center", frameon=False)
    for text, name in zip(legend.get_texts(), lines, strict=True):
        text.set(text=textwrap.fill(name, 20), parse_math=False, fontsize="small")
    return drawn
