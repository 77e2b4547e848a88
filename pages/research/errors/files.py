"""The Errors page's downloads. Each is made anew from its URL, for the person who asks."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from pages.research.errors.address import Address
from workflows.audit import curves, downloads, focus, repeats, search, side_by_side, slices
from workflows.audit.rates import estimate
from workflows.audit.study import Study, open_study
from workflows.errors import NotFound
from workflows.permissions import Permission, Person, require


def download(request: Request) -> Response:
    workspace, user, name = request.state.site.workspace, request.state.user, Path(request.path_params["file"])
    require(user, Permission.EXPORT)
    address = Address(request.query_params.getlist)
    study = open_study(workspace, user, address.question)
    tables, galleries = _tables(study, user, address), _galleries(study, user, address)
    folder = tempfile.TemporaryDirectory()
    file = Path(folder.name) / name.name
    if name.suffix == ".svg" and name.stem in curves.CURVES and len(study.cases.keys):
        file.write_bytes(downloads.chart(study, name.stem))
    elif name.stem in tables and (len(study.cases.keys) or name.stem.startswith("repeat")):
        downloads.write_figures(study, user, tables[name.stem](), file)
    elif name.stem in galleries:
        downloads.write_memes(study, user, galleries[name.stem](), file)
    else:
        raise NotFound("There is no such table or chart for these memes.")
    headers = {"Cache-Control": "no-store"}
    return FileResponse(file, filename=file.name, headers=headers, background=BackgroundTask(folder.cleanup))


def _tables(study: Study, user: Person, address: Address) -> dict[str, Callable[[], pd.DataFrame]]:
    return {
        "figures": lambda: pd.DataFrame(
            {"Measure": name, "Memes": study.figures["n"], **estimate("Value", study.figures[name], *interval)}
            for name, interval in study.figures["intervals"].items()
        ),
        "confusion": lambda: curves.confusion(study),
        "roc": lambda: curves.points(study, "roc"),
        "precision-recall": lambda: curves.points(study, "precision-recall"),
        "calibration": lambda: curves.points(study, "calibration"),
        "slices": lambda: slices.by_facet(study, address.text("by") or "").assign(By=address.text("by")),
        "worst-slices": lambda: slices.worst(study),
        "words": lambda: slices.marking_words(study),
        "pairs": lambda: slices.pair_accuracy(study),
        "comparison": lambda: side_by_side.compare(study, user, address.text("against") or "").table,
        "repeats": lambda: repeats.find(study).drop(columns=["key", "twin_key"]),
        "repeat-counts": lambda: repeats.summary(repeats.find(study)),
    }


def _galleries(study: Study, user: Person, address: Address) -> dict[str, Callable[[], list[int]]]:
    workspace, chosen = study.cases.workspace, study.question.chosen

    def changed() -> list[int]:
        compared = side_by_side.compare(study, user, address.text("against") or "")
        return [row.key for row, _ in compared.changed(address.choice("change", ("fixes", "breaks")))]

    def found() -> list[int]:
        if (job := address.text("meaning") or "").isdecimal() and len(job) < 12:
            return search.by_meaning(workspace, user, int(job), chosen)
        return search.by_words(workspace, user, replace(chosen, text=address.text("find") or ""))

    return {
        "memes": lambda: focus.keys_in(study, address.focus),
        "label-errors": lambda: focus.likely_mislabelled(study),
        "changed": changed,
        "found": found,
    }
