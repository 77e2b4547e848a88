"""What people did: decisions, corrections, pairs, tags and the log."""

from collections.abc import Iterator

from sqlalchemy import and_, or_, select, true

from memeaudit.db import decisions
from memeaudit.db.memes import visible
from memeaudit.db.tables.activity import LogEntry
from memeaudit.db.tables.memes import Meme, Removal
from memeaudit.db.tables.pairs import Pair, PairStatus
from memeaudit.db.tables.review import Decision, Policy
from memeaudit.db.tables.tags import Tag
from memeaudit.db.tables.versions import Version
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import Columns
from memeaudit.workflows.export.scope import ExportScope, timestamp
from memeaudit.workflows.rules.questions import QuestionKind, asked_by

_DECISION_FIELDS: Columns = {
    "note": str,
    "groups": object,
    "attacks": object,
    "words": object,
    "region": object,
    "explanation_wrong": bool,
    "ruling": bool,
    "round": int,
    "revision": int,
    "proba": float,
    "blind": bool,
    "sample_probability": float,
    "seconds": float,
}
PAIR_COLUMNS: Columns = dict.fromkeys(
    ("hateful_id", "benign_id", "kind", "status", "hateful_source", "benign_source"), str
)


_ANSWER_TYPES = {
    QuestionKind.CHOICE: str,
    QuestionKind.CHOICES: object,
    QuestionKind.RATING: int,
    QuestionKind.TEXT: str,
}


def _answer_column(title: str) -> str:
    return f"answer: {title}"


def _answer_columns(scope: ExportScope) -> Columns:
    """One for each question that any version of the policy has asked."""
    columns: dict[str, type] = {}
    for policy in scope.db.scalars(select(Policy).order_by(Policy.key)):
        for question in asked_by(policy):
            name, kind = _answer_column(question.title), _ANSWER_TYPES[question.kind]
            columns[name] = kind if columns.get(name, kind) is kind else object
    return columns


def decision_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    columns = {"source": str, "id": str, "verdict": str, "label": int, "person": str, "time": str, **_DECISION_FIELDS}
    columns |= {"served": str, "version": str, "policy": int, "decision": int, "withdrawn": bool}
    columns |= {"erased": bool, "outdated": bool}
    if scope.selection.with_undone:
        columns |= {"live": bool, "supersedes": int}
    columns |= _answer_columns(scope)
    query = (
        select(Decision, Meme.source, Meme.id, Meme.removed, Version.name, decisions.standing())
        .join(Meme, Meme.key == Decision.meme_key)
        .outerjoin(Version, Version.key == Decision.version_key)
        # Withdrawing or erasing a meme loses no decision. Erasing has emptied the notes, which may quote it.
        .where(or_(~Meme.quarantined, Meme.removed == Removal.ERASED), scope.sources_and_splits)
        .where(scope.within(Decision.created_at), scope.by(Decision.user_key))
        .where(true() if scope.selection.with_undone else decisions.standing())
        .order_by(Decision.key)
    )
    return columns, (
        {name: getattr(decision, name) for name in (*_DECISION_FIELDS, "supersedes")}
        | {_answer_column(title): answer for title, answer in (decision.answers | decision.free_texts).items()}
        | {
            "source": source,
            "id": meme_id,
            "verdict": decision.verdict.value,
            # Joined to the memes by id, it would label content that the person never saw.
            "label": None if decision.earlier_content else decision.verdict.label,
            "person": scope.person(decision.user_key),
            "time": timestamp(decision.created_at),
            "served": decision.served.value,
            "version": version,
            "policy": decision.policy_key,
            "decision": decision.key,
            "withdrawn": removed == Removal.WITHDRAWN,
            "erased": removed == Removal.ERASED,
            "outdated": decision.earlier_content is not None,
            "live": bool(live),
        }
        for decision, source, meme_id, removed, version, live in scope.rows(query)
    )


def correction_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    columns = {"source": str, "id": str, "old_label": int, "new_label": int, "overrules": str, "time": str}
    columns |= {
        "version": str,
        "proba": float,
        "predicted_label": int,
        "imported_label": int,
        "person": str,
        "note": str,
    }
    return columns, _corrections(scope)


def _corrections(scope: ExportScope) -> Iterator[Cells]:
    query = (
        select(Meme, Decision, Version)
        .join(Decision, Decision.key == Meme.label_decision_key)
        .outerjoin(Version, Version.key == Decision.version_key)
        .where(
            scope.about_memes, Meme.label.is_not(None), scope.within(Decision.created_at), scope.by(Decision.user_key)
        )
        .order_by(Decision.key, Meme.key)
    )
    for meme, decision, version in scope.rows(query):
        predicted = decision.predicted_label
        overruled = [
            name for name, old in (("model", predicted), ("imported", meme.imported_label)) if old == 1 - meme.label
        ]
        if overruled:
            yield {
                "source": meme.source,
                "id": meme.id,
                "old_label": 1 - meme.label,
                "new_label": meme.label,
                "overrules": "both" if len(overruled) == 2 else overruled[0],
                "time": timestamp(decision.created_at),
                "version": version and version.name,
                "proba": decision.proba,
                "predicted_label": predicted,
                "imported_label": meme.imported_label,
                "person": scope.person(decision.user_key),
                "note": decision.note,
            }


def pair_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    return PAIR_COLUMNS, pair_rows(scope)


def pair_rows(scope: ExportScope, *, exported: dict[int, tuple[str, str]] | None = None) -> Iterator[Cells]:
    """Pairs in the direction of their labels.

    For a training set: the confirmed ones among the `exported` memes, under the id and source that it gives each.
    """
    for_training, from_snapshot = exported is not None, scope.selection.snapshot is not None
    if for_training or from_snapshot:
        pairs = scope.view.confirmed_pairs().subquery()
    else:
        chosen = (Pair.matching, scope.within(Pair.created_at), scope.by(Pair.user_key))
        pairs = select(Pair.first_key, Pair.second_key, Pair.kind, Pair.status).where(*chosen).subquery()
    memes = select(Meme.key, Meme.source, Meme.id, scope.view.label.label("label"))
    memes = memes.where(scope.memes if for_training else scope.about_memes)
    first, second = memes.subquery("first_meme"), memes.subquery("second_meme")
    query = (
        select(pairs, *(meme.c[name] for meme in (first, second) for name in ("label", "id", "source")))
        .join_from(pairs, first, first.c.key == pairs.c.first_key)
        .join(second, second.c.key == pairs.c.second_key)
        .order_by(pairs.c.first_key, pairs.c.second_key)
    )
    undirected = 0
    for row in scope.rows(query):
        sides = ((row.first_key, *row[-6:-3]), (row.second_key, *row[-3:]))
        if exported is not None and not all(key in exported for key, *_ in sides):
            continue
        by_label = {label: exported[key] if exported else name for key, label, *name in sides}
        status = getattr(row, "status", PairStatus.CONFIRMED)
        # Whoever confirmed a pair said that its memes differ, so one label is enough to direct it.
        if len(by_label) < 2 or (None in by_label and (for_training or status is not PairStatus.CONFIRMED)):
            undirected += status is not PairStatus.CANDIDATE
            continue
        (hateful_id, hateful_source), (benign_id, benign_source) = (
            by_label.get(label) or by_label[None] for label in (1, 0)
        )
        values = (hateful_id, benign_id, row.kind.value, status.value, hateful_source, benign_source)
        yield dict(zip(PAIR_COLUMNS, values, strict=True))
    if undirected:
        scope.notices.append(f"Pairs left out, as their memes do not have opposite labels: {undirected:,}.")


def tag_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    query = (
        select(Meme.source, Meme.id, Tag)
        .join(Tag, Tag.meme_key == Meme.key)
        .where(scope.about_memes, scope.within(Tag.created_at), scope.by(Tag.user_key))
        .order_by(Tag.meme_key, Tag.name)
    )
    return dict.fromkeys(("source", "id", "tag", "person", "time"), str), (
        {
            "source": source,
            "id": meme_id,
            "tag": tag.name,
            "person": scope.person(tag.user_key),
            "time": timestamp(tag.created_at),
        }
        for source, meme_id, tag in scope.rows(query)
    )


def log_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    # An entry about a quarantined or erased meme stays, but does not name it.
    query = (
        select(LogEntry, Meme.source, Meme.id)
        .outerjoin(Meme, and_(Meme.key == LogEntry.meme_key, visible()))
        .where(scope.within(LogEntry.at), scope.by(LogEntry.user_key))
        .where(scope.about_memes if scope.selection.sources or scope.selection.splits else true())
        .order_by(LogEntry.key)
    )
    columns = {"entry": int, "time": str, "person": str, "action": str, "source": str, "id": str, "detail": object}
    return columns, (
        {"entry": entry.key, "time": timestamp(entry.at), "person": scope.person(entry.user_key)}
        | {"action": entry.action, "source": source, "id": meme_id, "detail": entry.detail}
        for entry, source, meme_id in scope.rows(query)
    )
