"""How a meme stands, in the words that platforms are given. None of it is the meme's content."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict

from memeaudit.db.tables.memes import LabelOrigin, Meme, Status
from memeaudit.db.tables.platforms import Event, EventType
from memeaudit.db.tables.review import Decision

Availability = Literal["available", "quarantined", "withdrawn", "erased"]


class Documented(BaseModel):
    """Its fields' docstrings go into the OpenAPI document."""

    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


class ModerationState(Documented):
    # It is only ever sent, so the document shows each field as present, in a webhook's body too.
    model_config = ConfigDict(json_schema_mode_override="serialization")

    availability: Availability = "available"
    flagged: bool = False
    """Whether it was reported, its score passes the threshold, part of it went unread, or it copies a known meme."""
    label: Literal[0, 1] | None = None
    """1 is hateful and 0 is not. Null until the team agrees, and for the verdicts that give no label."""
    verdict: Literal["hateful", "not_hateful", "other_violation", "cannot_judge"] | None = None
    label_origin: LabelOrigin | None = None
    decided_at: datetime | None = None
    groups: list[str] = []
    """The protected categories that the deciding moderator named."""
    attacks: list[str] = []
    """The kinds of attack that they named."""
    appealed: bool = False
    """Whether an appeal waits for a lead. The label stands until then."""


class EventData(ModerationState):
    source: str
    id: str
    number: int
    """Rises with each of this meme's events, and leaps after a restore. The highest supersedes all others."""
    score: float | None
    """As it was when the event was made. Null while the meme waited to be scored, and if the model gave no verdict."""
    unread: str | None = None
    """What of the meme that score does not cover, in words."""


class EventMessage(Documented):
    type: EventType
    """The weightiest change since the meme's last event. `data` always holds the whole standing."""
    timestamp: datetime
    data: EventData


def state_of(meme: Meme, decision: Decision | None) -> ModerationState:
    """`decision` is the one that the meme's label rests on."""
    if meme.removed:
        return ModerationState.model_validate({"availability": meme.removed.value})
    decided = decision and {
        "verdict": decision.verdict.value,
        "decided_at": decision.created_at,
        "groups": decision.groups,
        "attacks": decision.attacks,
    }
    return ModerationState.model_validate(
        {
            "availability": "quarantined" if meme.quarantined else "available",
            "flagged": meme.flagged,
            "label": meme.label,
            "label_origin": meme.label_origin,
            "appealed": meme.status == Status.APPEALED,
            **(decided or {}),
        }
    )


def last_announced(event: Event | None) -> ModerationState:
    return ModerationState.model_validate(event.standing) if event else ModerationState()


def change_between(old: ModerationState, new: ModerationState) -> EventType | None:
    if new.availability != old.availability:
        kinds = {"available": EventType.RELEASED, "quarantined": EventType.QUARANTINED}
        return kinds.get(new.availability, EventType.REMOVED)
    appeal_ended = old.appealed and not new.appealed
    if appeal_ended or new.model_copy(update={"flagged": old.flagged, "appealed": old.appealed}) != old:
        return EventType.LABELLED if new.label_origin else EventType.UNLABELLED
    if new.appealed != old.appealed:
        return EventType.APPEALED
    if new.flagged != old.flagged:
        return EventType.FLAGGED if new.flagged else EventType.UNFLAGGED
    return None


def event_message(event: Event, meme_id: str) -> EventMessage:
    data = EventData(source=event.source, id=meme_id, number=event.number, score=event.score, **event.standing)
    return EventMessage(type=event.type, timestamp=event.created_at, data=data)
