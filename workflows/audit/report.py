"""The audit report: one HTML file on a version, with no script and nothing to fetch."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from memeaudit.db import log
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import Meme
from memeaudit.formats.disk import atomic_write
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import data_uri
from memeaudit.model.api.contract import Ability
from memeaudit.workflows import memes
from memeaudit.workflows.audit import curves, downloads, evasion, facets, focus, probes, repeats, slices
from memeaudit.workflows.audit.probes import FunctionalCase
from memeaudit.workflows.audit.rates import readable
from memeaudit.workflows.audit.study import Question, Study, Training, open_study
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.evaluation import formatting, measuring, reporting
from memeaudit.workflows.models import versions
from memeaudit.workflows.models.loading import model_of
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.pipeline import runner
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

WORST_ERRORS = 12
FINDINGS = 10
MOST_VALUES = 30
_PICTURE_SIDE = 360
_TEMPLATES = Path(__file__).resolve().parents[2] / "assets" / "templates"


def write_report(
    workspace: Workspace,
    user: Person,
    question: Question,
    path: Path,
    *,
    pictures: bool = True,
    hatecheck: Sequence[FunctionalCase] = (),
    hidden_in_pictures: int = 0,
    on_progress: OnProgress = silent,
) -> Study:
    """Scores first where needed, which may import torch. Returns what the report is about."""
    _check(workspace, user, question, hatecheck)
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError("The report's name must end in .html.")
    with atomic_write(path) as draft:
        measuring.evaluate(
            workspace, user, question.version, question.chosen, on_progress=on_progress, **question.truth
        )
        study = open_study(workspace, user, question, whole=True)
        if not len(study.cases.keys):
            raise UserError(
                f"{study.version.name} was trained on all of these memes. Choose others, or count them as scored."
            )
        parts = _model_parts(study, hatecheck, on_progress)
        parts["evasion"] = _evasion(study, hatecheck, hidden_in_pictures, on_progress)
        on_progress("Writing the report", 0, 0)
        templates = Environment(loader=FileSystemLoader(_TEMPLATES), autoescape=True, undefined=StrictUndefined)
        templates.filters["readable"] = readable
        page = templates.get_template("report.html").render(
            **parts, **_score_parts(study), errors=_worst_errors(study, user, pictures)
        )
        draft.write_text(page, "utf-8")
    with workspace.write() as db:
        log.record(db, user.key, "data.exported", kind="audit report", version=study.version.name, pictures=pictures)
    return study


def request_report(
    workspace: Workspace,
    user: Person,
    question: Question,
    *,
    pictures: bool,
    upload: tuple[str, bytes] | None = None,
    hidden_in_pictures: int = 0,
) -> int:
    """Have a process of its own write the report. `upload` is the HateCheck file's name and content."""
    require(user, Permission.AUDIT)
    cases: list[FunctionalCase] = []
    if upload:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "hatecheck" + Path(upload[0]).suffix[:10])).write_bytes(upload[1])
            cases = probes.read_hatecheck(file)
    _check(workspace, user, question, cases)
    asked: dict[str, Any] = {"question": asdict(question), "pictures": pictures, "hatecheck": cases}
    asked["hidden_in_pictures"] = hidden_in_pictures
    return jobs.submit(workspace, user, report_job, title="The audit report", own_process=True, **asked)


def report_job(
    context: jobs.JobContext, question: dict[str, Any], hatecheck: list[list[Any]], **options: Any
) -> dict[str, Any]:
    asked = Question(**question)
    asked = replace(asked, sources=tuple(asked.sources), splits=tuple(asked.splits), training=Training(asked.training))
    asked = replace(asked, meanings=tuple(asked.meanings), languages=tuple(asked.languages))
    path, cases = context.folder / "audit.html", [FunctionalCase(*case) for case in hatecheck]
    study = write_report(
        context.workspace, context.user, asked, path, hatecheck=cases, on_progress=context.progress, **options
    )
    return {"file": path.name, "about": downloads.provenance_in_words(study)}


def _check(workspace: Workspace, user: Person, question: Question, hatecheck: Sequence[FunctionalCase]) -> None:
    require(user, Permission.AUDIT)
    require(user, Permission.EXPORT)
    if hatecheck:
        versions.require_ability(versions.find(workspace, question.version), Ability.NEW_INPUTS, Ability.PIXELS)


def _model_parts(study: Study, hatecheck: Sequence[FunctionalCase], on_progress: OnProgress) -> dict[str, Any]:
    reliance: pd.DataFrame | None = None
    no_reliance = "This version holds only another model's predictions, so it cannot be run on other inputs."
    if study.version.can(Ability.NEW_INPUTS):
        try:
            reliance = probes.reliance(study, on_progress)
        except runner.MEME_ERRORS as error:
            no_reliance = f"It could not be measured. {error}"
    tested = probes.hatecheck(study, hatecheck, on_progress) if hatecheck else {}
    return {"reliance": reliance, "no_reliance": no_reliance, "hatecheck": tested}


def _evasion(
    study: Study, hatecheck: Sequence[FunctionalCase], in_pictures: int, on_progress: OnProgress
) -> pd.DataFrame | None:
    """On HateCheck's sentences if they are at hand, and otherwise on the memes' own captions."""
    if not (study.version.can(Ability.NEW_INPUTS) and study.version.can(Ability.PIXELS)):
        return None
    cases = study.cases
    sentences = [(case.text, case.label) for case in hatecheck] or [
        (caption, int(cases.hateful[place])) for place, caption in cases.columns(Meme.caption)
    ]
    whole = model_of(cases.workspace, study.version)
    return evasion.evasion_table(
        whole.model, study.threshold, sentences, in_pictures=in_pictures, reader=type(whole), on_progress=on_progress
    )


def _score_parts(study: Study) -> dict[str, Any]:
    rows = study.cases.evaluated.rows
    unseen = [row for row in rows if row.unseen]
    sets = {"All chosen memes": study.figures}
    if 0 < len(unseen) < len(rows):
        sets["Without training memes and their repeats"] = reporting.figures(unseen, study.threshold)
    quality = [
        {"Memes": name, "Count": figures["n"]}
        | {title[0].upper() + title[1:]: formatting.figure(figures, key) for key, title in formatting.MEASURES.items()}
        for name, figures in sets.items()
    ]
    sliced = [
        name
        for name, facet in facets.facets(study.cases).items()
        if 1 < len(facet) <= MOST_VALUES or name == facets.TAG
    ]
    return {
        "study": study,
        "written": now(),
        "quality": pd.DataFrame(quality),
        "confusion": curves.confusion(study),
        "charts": {
            curve.title: data_uri(downloads.chart(study, name, footer=False), "image/svg+xml")
            for name, curve in curves.CURVES.items()
        },
        "worst_slices": slices.worst(study).head(FINDINGS),
        "words": slices.marking_words(study).head(FINDINGS),
        "slices": {name: slices.by_facet(study, name) for name in sliced[:MOST_VALUES]},
        "pairs": slices.pair_accuracy(study),
        "repeats": repeats.summary(repeats.find(study)),
        "mislabelled": len(focus.likely_mislabelled(study)),
    }


def _worst_errors(study: Study, user: Person, pictures: bool) -> dict[str, list[dict[str, Any]]]:
    cases, found = study.cases, {}
    for cell in ("fn", "fp"):
        keys = focus.keys_in(study, focus.Focus(cell))[:WORST_ERRORS]
        found[curves.CELLS[cell][0]] = [
            {
                "meme": meme,
                "score": cases.scores[cases.place_of[meme.key]],
                "picture": _picture(cases.workspace, meme.picture.sha256) if pictures and meme.picture else None,
            }
            for meme in memes.view_many(cases.workspace, user, keys, version_name=study.version.name)
            if not meme.quarantined
        ]
    return found


def _picture(workspace: Workspace, sha256: str) -> str | None:
    try:
        return data_uri(*memes.picture_preview(workspace, sha256, longest=_PICTURE_SIDE))
    except InputError, NotFound:
        return None
