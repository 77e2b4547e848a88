"""The Errors page's downloads. Each is made anew from its URL, for the person who asks."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from memeaudit.pages.research.errors.url_state import UrlState
from memeaudit.workflows.audit import curves, downloads, focus, repeats, search, side_by_side, slices
from memeaudit.workflows.audit.rates import estimate
from memeaudit.workflows.audit.study import Study, open_study
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.permissions import Permission, Person, require


def download(request: Request) -> Response:
    workspace, user, name = request.state.site.workspace, request.state.user, Path(request.path_params["file"])
    require(user, Permission.EXPORT)
    url = UrlState(request.query_params.getlist)
    study = open_study(workspace, user, url.question)
    tables, galleries = _tables(study, user, url), _galleries(study, user, url)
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


def _tables(study: Study, user: Person, url: UrlState) -> dict[str, Callable[[], pd.DataFrame]]:
    return {
        "figures": lambda: pd.DataFrame(
            {"Measure": name, "Memes": study.figures["n"], **estimate("Value", study.figures[name], *interval)}
            for name, interval in study.figures["intervals"].items()
        ),
        "confusion": lambda: curves.confusion(study),
        **{name: partial(curves.points, study, name) for name in curves.CURVES},
        "slices": lambda: slices.by_facet(study, url.text("by") or "").assign(By=url.text("by")),
        "worst-slices": lambda: slices.worst(study),
        "words": lambda: slices.marking_words(study),
        "pairs": lambda: slices.pair_accuracy(study),
        "comparison": lambda: side_by_side.compare(study, user, url.text("against") or "").table,
        "repeats": lambda: repeats.find(study).drop(columns=["key", "twin_key"]),
        "repeat-counts": lambda: repeats.summary(repeats.find(study)),
    }


def _galleries(study: Study, user: Person, url: UrlState) -> dict[str, Callable[[], list[int]]]:
    workspace, chosen = study.cases.workspace, study.question.chosen

    def changed() -> list[int]:
        compared = side_by_side.compare(study, user, url.text("against") or "")
        return [row.key for row, _ in compared.changed(url.choice("change", ("fixes", "breaks")))]

    def found() -> list[int]:
        if (job := url.text("meaning") or "").isdecimal() and len(job) < 12:
            return search.by_meaning(workspace, user, int(job), chosen)
        return search.by_words(workspace, user, replace(chosen, text=url.text("find") or ""))

    return {
        "memes": lambda: focus.keys_in(study, url.focus),
        "label-errors": lambda: focus.likely_mislabelled(study),
        "changed": changed,
        "found": found,
    }
