"""The statement of reasons for a hateful verdict: a text for the poster, and a record for the EU's database.

It is written from `Grounds`, which holds no moderator's name or note, and none of the meme's content.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import decisions
from memeaudit.db.albums import parts_of
from memeaudit.db.tables.base import now
from memeaudit.db.tables.memes import LabelOrigin, Meme, Picture
from memeaudit.db.tables.review import Decision, Policy, Served, Verdict
from memeaudit.formats.tables.rows import Cells
from memeaudit.formats.tables.writing import Columns
from memeaudit.workflows.export import statement_template
from memeaudit.workflows.export.scope import ExportScope
from memeaudit.workflows.export.statement_template import ACTIONS, COUNTRIES, ONLY_MARKED, StatementTemplate
from memeaudit.workflows.rules import policy
from memeaudit.workflows.workspace import Workspace

_DECIDED_BY = {LabelOrigin.DECISIONS: "decided", LabelOrigin.RULING: "ruled", LabelOrigin.INHERITED: "inherited"}


@dataclass(frozen=True)
class Grounds:
    id: str
    puid: str
    posted_on: date
    decided_on: date
    policy: Policy
    origin: LabelOrigin
    groups: Sequence[str]
    attacks: Sequence[str]
    reported: bool
    detected: bool
    content_types: list[str]
    link: str | None = None
    language: str | None = None


@dataclass(frozen=True)
class TransparencyRecord:
    """The fields of a statement in the DSA Transparency Database, under its names."""

    puid: str
    decision_visibility: list[str]
    decision_visibility_other: str | None
    decision_ground: str
    decision_ground_reference_url: str | None
    incompatible_content_ground: str
    incompatible_content_explanation: str
    decision_facts: str
    category: str
    category_specification: list[str]
    content_type: list[str]
    content_language: str | None
    content_date: str
    application_date: str
    territorial_scope: list[str]
    source_type: str
    automated_detection: str
    automated_decision: str


def grounds_of(db: Session, meme: Meme, decision: Decision, origin: LabelOrigin, group: Sequence[Decision]) -> Grounds:
    """`group` holds the decisions on the meme's content. The first of them show how it came before a person."""
    picture = db.get(Picture, meme.picture_sha256) if meme.picture_sha256 else None
    files = parts_of(db, [picture]).get(picture.sha256, [picture]) if picture else []
    kinds = sorted({"VIDEO" if file.mime.startswith("video/") else "IMAGE" for file in files})
    by_model = any(
        each.predicted_label == 1 or (each.served == Served.RANKED and not meme.reports)
        for each in (decision, *group)
        if each.key <= decision.key
    )
    return Grounds(
        id=meme.id,
        # The database is public and takes few characters, while a post's id may name its author.
        puid=hashlib.sha256(f"{decision.uuid}\n{meme.source}\n{meme.id}".encode()).hexdigest()[:32],
        posted_on=min(meme.posted_at or meme.created_at, meme.created_at).date(),  # A platform's clock may be wrong.
        decided_on=max(decision.created_at, meme.created_at).date(),  # A repost may come after the verdict.
        policy=db.get_one(Policy, decision.policy_key) if decision.policy_key else policy.latest(db),
        origin=origin,
        groups=decision.groups,
        attacks=decision.attacks,
        reported=meme.reports > 0,
        detected=by_model or origin is LabelOrigin.INHERITED or bool(meme.known_meme_key or meme.hash_list_key),
        content_types=kinds + ["TEXT"] * bool(meme.post or not picture),
        link=meme.link,
        language=meme.language,
    )


def _finding(template: StatementTemplate, grounds: Grounds) -> str:
    named = (("groups", grounds.groups), ("attacks", grounds.attacks))
    lists = (f"{template.sentence(name)} {', '.join(names)}." for name, names in named if names)
    return " ".join([template.sentence("found"), *lists])


def _sentences(template: StatementTemplate, grounds: Grounds) -> dict[str, str]:
    reported = template.sentence("reported" if grounds.reported else "not_reported")
    return {
        "facts": f"{_finding(template, grounds)} {reported}",
        "detection": template.sentence("detected" if grounds.detected else "not_detected"),
        "decided_by": template.sentence(_DECIDED_BY[grounds.origin]),
    }


def text_for_poster(template: StatementTemplate, grounds: Grounds) -> str:
    about = {"id": grounds.id, "link": grounds.link or "", "date": grounds.decided_on}
    rule = {"rule": grounds.policy.definition, "policy_version": grounds.policy.key, "policy_url": template.policy_url}
    return template.fill(about | rule | _sentences(template, grounds) | {"action": ACTIONS[template.action]})


def _within(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def transparency_record(template: StatementTemplate, grounds: Grounds) -> TransparencyRecord:
    notice = "SOURCE_ARTICLE_16" if template.reports_are_notices else "SOURCE_TYPE_OTHER_NOTIFICATION"
    inherited = grounds.origin is LabelOrigin.INHERITED
    return TransparencyRecord(
        puid=grounds.puid,
        decision_visibility=[template.action],
        decision_visibility_other="Marked as hateful" if template.action == ONLY_MARKED else None,
        decision_ground="DECISION_GROUND_INCOMPATIBLE_CONTENT",
        decision_ground_reference_url=template.policy_url or None,
        incompatible_content_ground=f"Policy on hate, version {grounds.policy.key}",
        incompatible_content_explanation=_within(f"{_finding(template, grounds)}\n\n{grounds.policy.definition}", 2000),
        decision_facts=_within(" ".join(_sentences(template, grounds).values()), 5000),
        category="STATEMENT_CATEGORY_ILLEGAL_OR_HARMFUL_SPEECH",
        category_specification=["KEYWORD_HATE_SPEECH"],
        content_type=[f"CONTENT_TYPE_{kind}" for kind in grounds.content_types],
        # It knows only the codes of two letters.
        content_language=grounds.language.upper() if grounds.language and len(grounds.language) == 2 else None,
        content_date=grounds.posted_on.isoformat(),
        application_date=grounds.decided_on.isoformat(),
        territorial_scope=sorted(template.countries or COUNTRIES),
        source_type=notice if grounds.reported else "SOURCE_VOLUNTARY",
        automated_detection="Yes" if grounds.detected else "No",
        automated_decision="AUTOMATED_DECISION_PARTIALLY" if inherited else "AUTOMATED_DECISION_NOT_AUTOMATED",
    )


def example_grounds(workspace: Workspace) -> Grounds:
    """For a preview: a reported picture that the model flagged too, under today's policy."""
    latest, today = policy.read(workspace), now().date()
    return Grounds(
        id="post-1",
        puid="example",
        posted_on=today,
        decided_on=today,
        policy=latest,
        origin=LabelOrigin.DECISIONS,
        groups=latest.groups[:1],
        attacks=latest.attacks[:1],
        reported=True,
        detected=True,
        content_types=["IMAGE"],
        link="https://example.org/post-1",
    )


def statement_table(scope: ExportScope) -> tuple[Columns, Iterator[Cells]]:
    record = {each.name: object if each.type == list[str] else str for each in fields(TransparencyRecord)}
    return {"source": str, "id": str, "policy": int, "statement": str, **record}, _statements(scope)


def _statements(scope: ExportScope) -> Iterator[Cells]:
    template = statement_template.stored(scope.db)
    query = (
        select(Meme, Decision)
        .join(Decision, Decision.key == Meme.label_decision_key)
        .where(scope.about_memes, Decision.verdict == Verdict.HATEFUL)
        .where(scope.within(Decision.created_at) | scope.within(Meme.created_at), scope.by(Decision.user_key))
        .order_by(Decision.key, Meme.key)
    )
    since, until = scope.selection.since or date.min, scope.selection.until or date.max
    for chunk in scope.chunks(query):
        groups = decisions.live_by_repost(scope.db, (meme.repost_key for meme, _ in chunk))
        for meme, decision in chunk:
            grounds = grounds_of(scope.db, meme, decision, meme.label_origin, groups[meme.repost_key])
            # By the statement's own day, so that daily exports hold a late repost once.
            if since <= grounds.decided_on <= until:
                named = {"source": meme.source, "id": meme.id, "policy": grounds.policy.key}
                text = {"statement": text_for_poster(template, grounds)}
                yield named | text | asdict(transparency_record(template, grounds))
