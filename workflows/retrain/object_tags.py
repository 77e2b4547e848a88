"""The team's signals for pictures, as the tags that a run can give its members."""

from memeaudit.model.language.vocabulary import MOST_TAGS, as_tag
from memeaudit.workflows.signals import catalogue
from memeaudit.workflows.signals.drafts import SignalKind
from memeaudit.workflows.workspace import Workspace


def vocabulary(workspace: Workspace) -> tuple[str, ...]:
    pictured = (signal for signal in catalogue.listed(workspace) if signal.kind == SignalKind.PICTURE)
    return tuple(dict.fromkeys(as_tag(signal.wording) for signal in pictured))[:MOST_TAGS]
