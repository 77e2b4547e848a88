"""What a version says about the memes."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Select, exists, func, select

from memeaudit.db.memes import current
from memeaudit.db.tables.memes import Meme
from memeaudit.db.tables.versions import Explanation, Prediction
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import Columns
from memeaudit.model.api.contract import Ability, is_flagged
from memeaudit.model.external.prompts import answered_proba, is_answered
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.export.scope import ExportScope
from memeaudit.workflows.rules import coverage


def prediction_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    if unscored := _unscored(scope):
        scope.notices.append(f"Memes left out, as version {scope.version.name} has not scored them: {unscored:,}.")
    columns = {"id": str, "proba": float, "label": int, "source": str, "version": str, "members": object}
    columns |= {"unread": str, "category": str}
    if scope.version.can(Ability.REASON):
        columns["reason"] = str
    columns |= dict.fromkeys(scope.version.about.get("columns", ()), object)
    return columns, _predictions(scope)


def submission_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    if unscored := _unscored(scope):
        raise UserError(
            f"A submission needs every meme, and version {scope.version.name} has not yet scored {unscored:,}."
        )
    if refused := sum(
        not is_answered(unread) for *_, unread in scope.rows(_about(scope, Prediction, Prediction.unread))
    ):
        raise UserError(f"A submission needs every meme, and {scope.version.name} gave no verdict on {refused:,}.")
    if shared := scope.db.scalar(
        select(Meme.id).where(scope.memes).group_by(Meme.id).having(func.count() > 1).limit(1)
    ):
        raise UserError(f"Several sources have a meme {shared!r}, and a submission has only ids. Choose one source.")
    return {"id": str, "proba": str, "label": int}, (
        row | {"proba": f"{row['proba']:.6f}"} for row in _predictions(scope)
    )


def explanation_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    shares = {"text_share": "text", "image_share": "image", "interaction_share": "interaction"}
    columns = {"source": str, "id": str, "version": str, "proba": float, "method": str}
    columns |= {**dict.fromkeys(shares, float), "words": object, "regions": object, "passage": str}
    query = _about(scope, Explanation, Explanation.content).where(Explanation.content.is_not(None))
    if lacking := scope.count(select(Meme.key).where(scope.memes)) - scope.count(query):
        scope.notices.append(f"Memes left out, as they have not been explained: {lacking:,}.")
    return columns, (
        content
        | {"source": source, "id": meme_id, "version": scope.version.name}
        | {column: content["modalities"][modality] for column, modality in shares.items()}
        for source, meme_id, content in scope.rows(query)
    )


def _about(scope: ExportScope, table: type[Prediction | Explanation], *columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(Meme.source, Meme.id, *columns).join(table, current(table, scope.version.key))
    return query.where(scope.memes).order_by(Meme.key)


def _predictions(scope: ExportScope) -> Iterator[Cells]:
    version = scope.version
    columns = Prediction.__table__.c["proba", "members", "unread", "reason", "category", "extras"]
    query = _about(scope, Prediction, *columns)
    for source, meme_id, proba, members, unread, reason, category, extras in scope.rows(query):
        proba = answered_proba(proba, unread)
        yield {
            "category": category,
            **(extras or {}),
            "reason": reason,
            "id": meme_id,
            "proba": proba,
            "label": None if proba is None else int(is_flagged(proba, version.threshold)),
            "source": source,
            "version": version.name,
            "members": members,
            "unread": coverage.in_words(unread),
        }


def _unscored(scope: ExportScope) -> int:
    return scope.count(select(Meme.key).where(scope.memes, ~exists().where(current(Prediction, scope.version.key))))
