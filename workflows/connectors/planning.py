"""What remains to do on the platform. It follows from how both sides stand, so it can be worked out any time."""

from memeaudit.db.tables.connections import Connection, ReportedPost
from memeaudit.db.tables.review import Verdict
from memeaudit.workflows.connectors.contract import ModerationCase, PlatformAction

DELETED, SETTLED = "deleted", "settled"
_NOTES: dict[str | None, str] = {
    Verdict.HATEFUL: "Judged hateful.",
    Verdict.NOT_HATEFUL: "Judged not hateful.",
    Verdict.OTHER_VIOLATION: "Judged to break another rule than that on hate.",
    Verdict.CANNOT_JUDGE: "The moderator could not judge it.",
    None: "The verdict was taken back.",
}


def labels_for(connection: Connection, post: ReportedPost) -> set[str]:
    if post.verdict != Verdict.HATEFUL:
        return set()
    chosen = {connection.group_labels.get(group, connection.default_label) for group in post.groups or [None]}
    return {label for label in chosen if label}


def answers_reports(post: ReportedPost) -> bool:
    """Other verdicts leave the report to the platform's own tool, and an appeal needs a verdict that came after it."""
    is_new = not post.reopened_at or bool(post.decided_at and post.decided_at > post.reopened_at)
    return post.verdict in (Verdict.HATEFUL, Verdict.NOT_HATEFUL) and is_new


def is_outranked(post: ReportedPost, case: ModerationCase) -> bool:
    """Whether the last word is somebody else's, or is one of ours that a restore has made us forget."""
    if case.settled_at and not case.open and not case.acted_as_of:
        return True
    return any(at and (not post.changed_at or at > post.changed_at) for at in (case.settled_at, case.acted_as_of))


def was_overturned(post: ReportedPost, case: ModerationCase) -> bool:
    """Whether a restore has brought back a verdict that was later taken back."""
    if not (case.open and case.acted_as_of and post.changed_at):
        return False
    return case.acted_as_of > max(post.changed_at, post.reopened_at or post.changed_at)


def is_theirs(post: ReportedPost, case: ModerationCase) -> bool:
    """Whether it was settled on the platform, or is an appeal against what was done there."""
    if case.appeal and not case.acted_as_of and (case.labels or case.settled_at):
        return True
    return not case.open and is_outranked(post, case)


def plan(connection: Connection, post: ReportedPost, case: ModerationCase) -> PlatformAction:
    # A report that came in a moment ago must not be closed unseen.
    may_close = case.open and case.last_report <= post.last_report
    if post.withdrawn == DELETED:
        return PlatformAction(close=may_close, note="The post was deleted.")
    if post.withdrawn or not (post.changed_at and case.last_report):
        return PlatformAction()
    if is_theirs(post, case) or is_outranked(post, case):
        return PlatformAction()
    # A verdict changes labels once. What people on the platform then do with them stands.
    wanted, is_new = labels_for(connection, post), case.acted_as_of != post.changed_at
    return PlatformAction(
        add=tuple(sorted(wanted - case.labels)) if is_new else (),
        remove=tuple(sorted(case.own_labels - wanted)) if is_new else (),
        close=answers_reports(post) and may_close,
        reopen=not answers_reports(post) and not case.open,
        note=_NOTES[post.verdict] if answers_reports(post) or not post.reopened_at else "It is under review again.",
        as_of=post.changed_at,
    )


def in_words(connection: Connection, post: ReportedPost) -> str:
    """What a waiting delivery is meant to bring about."""
    if post.withdrawn == DELETED:
        return "Close the report, as the post was deleted"
    labels = ", ".join(sorted(labels_for(connection, post)))
    first = f"Label it {labels}" if labels else "Leave it without a label"
    return f"{first}, and {'close the report' if answers_reports(post) else 'keep the report open'}"
