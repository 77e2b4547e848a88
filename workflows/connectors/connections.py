"""Setting up connections, which only an admin may do, and showing how they stand."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.activity import Delivery, LogEntry
from memeaudit.db.tables.base import now
from memeaudit.db.tables.connections import Connection, ReportedPost
from memeaudit.db.tables.memes import Meme
from memeaudit.workflows.background import outbox
from memeaudit.workflows.connectors import planning, registry
from memeaudit.workflows.connectors.contract import PlatformUnavailable
from memeaudit.workflows.connectors.sending import CARRIED_OUT, CHANNEL
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.platforms import tokens
from memeaudit.workflows.rules import policy
from memeaudit.workflows.rules.identity import source_name
from memeaudit.workflows.workspace import Workspace

MOST_LISTED = 50


@dataclass(frozen=True)
class ConnectionView:
    """`problem` is the last error. It is over unless the state is "failing"."""

    source: str
    platform: str
    account: str
    options: dict[str, str]
    state: str
    trial: bool
    labels_offered: list[str]
    default_label: str | None
    group_labels: dict[str, str]
    taken_in: int
    not_taken_in: int
    waiting: int
    carried_out: int
    polled_at: datetime | None
    problem: str | None
    problem_at: datetime | None


@dataclass(frozen=True)
class PostActivity:
    """`post` is the meme's id, or the platform's address where there is no meme."""

    post: str
    action: str
    problem: str | None = None
    at: datetime | None = None
    link: str | None = None


@dataclass(frozen=True)
class ConnectionActivity:
    waiting: list[PostActivity]
    done: list[PostActivity]
    not_taken_in: list[PostActivity]


def _get(db: Session, user: Person, source: str) -> Connection:
    require(user, Permission.ADMINISTER)
    if connection := db.scalar(select(Connection).where(Connection.source == source)):
        return connection
    known = ", ".join(db.scalars(select(Connection.source).order_by(Connection.key)))
    raise NotFound(f"There is no connection {source!r}." + (f" There are: {known}." if known else ""))


@contextmanager
def _asking_the_platform() -> Iterator[None]:
    try:
        yield
    except PlatformUnavailable as error:
        raise UserError(str(error)) from error


def _try_now(db: Session, connection: Connection) -> None:
    connection.paused, connection.poll_at = False, now()
    outbox.retry_now(db, CHANNEL, connection.key)
    failing = (ReportedPost.source == connection.source, ReportedPost.failures > 0)
    db.execute(update(ReportedPost).where(*failing).values(look_at=now()))


def _options_of(db: Session, platform: str, account: str, source: str) -> dict[str, str]:
    """As the account was connected before. If it serves several sources, then as for this one."""
    known = select(Connection).where(Connection.platform == platform).order_by(Connection.source != source)
    name = account.removeprefix("@").casefold()
    return next((each.options for each in db.scalars(known) if each.account.removeprefix("@").casefold() == name), {})


def connect(
    workspace: Workspace,
    user: Person,
    platform: str,
    account: str,
    password: str,
    *,
    options: Mapping[str, str],
    source: str | None = None,
) -> str:
    """Sign in and start a trial, or give a known connection a new account or password. Returns its source.

    A known account keeps the options that are not given, so that its password goes to no other server.
    """
    require(user, Permission.ADMINISTER)
    kind, source, account = registry.CONNECTORS[platform], source_name(source or platform), account.strip()
    if not (account and password):
        raise UserError("Give the account's name and its password.")
    with workspace.read() as db:
        options = {**_options_of(db, platform, account, source), **options}
    chosen = {each.name: options.get(each.name, "").strip() or each.default for each in kind.options}
    with _asking_the_platform():
        service = kind(account, password, chosen).service()
    encrypted = workspace.secrets.encrypt(password)
    with workspace.write() as db:
        same = (Connection.platform == platform, Connection.service == service.id)
        if (connection := db.scalar(select(Connection).where(*same))) is None:
            if db.scalar(select(Connection.key).where(Connection.source == source)):
                raise UserError(f"The source {source} belongs to another connection. Choose another source.")
            connection = Connection(platform=platform, source=source, service=service.id)
            connection.user_key, connection.default_label = tokens.platform_user(db, source), service.hate_label
            db.execute(update(ReportedPost).where(ReportedPost.source == source).values(look_at=now()))
        connection.account, connection.password, connection.options = account, encrypted, chosen
        connection.labels_offered, connection.failures = list(service.labels), 0
        db.add(connection)
        db.flush()
        if not connection.paused:
            _try_now(db, connection)
        log.record(db, user.key, "connection.signed_in", source=connection.source, platform=platform)
    return connection.source


def check(workspace: Workspace, user: Person, source: str) -> None:
    """Ask the platform now whether the account may label posts, and which labels there are."""
    with workspace.read() as db:
        connection = _get(db, user, source)
    with _asking_the_platform():
        service = registry.connector_of(workspace, connection).service()
    with workspace.write() as db:
        _get(db, user, source).labels_offered = list(service.labels)


def _require_offered(connection: Connection, labels: list[str | None]) -> None:
    for label in labels:
        if label not in connection.labels_offered:
            wrong = f"The platform's apps would not show {label!r}." if label else "Choose a label for hateful posts."
            raise UserError(f"{wrong} The labels are: {', '.join(connection.labels_offered)}.")


def set_labels(
    workspace: Workspace, user: Person, source: str, default: str | None, by_group: Mapping[str, str]
) -> None:
    """Choose the labels for verdicts that are yet to be carried out. `default` is for every other group, and none."""
    with workspace.write() as db:
        connection, groups = _get(db, user, source), policy.latest(db).groups
        if unknown := [group for group in by_group if group not in (*groups, *connection.group_labels)]:
            raise UserError(f"The policy has no group {unknown[0]!r}. Its groups are: {', '.join(groups)}.")
        _require_offered(connection, [default, *by_group.values()])
        connection.default_label, connection.group_labels = default, dict(by_group)
        log.record(db, user.key, "connection.labels_chosen", source=source, default=default, groups=dict(by_group))


def set_trial(workspace: Workspace, user: Person, source: str, *, to: bool) -> None:
    """When a trial ends, what it showed is carried out."""
    with workspace.write() as db:
        connection = _get(db, user, source)
        if not to:
            _require_offered(connection, [connection.default_label, *connection.group_labels.values()])
        connection.trial = to
        log.record(db, user.key, "connection.trial_started" if to else "connection.went_live", source=source)


def pause(workspace: Workspace, user: Person, source: str) -> None:
    with workspace.write() as db:
        _get(db, user, source).paused = True
        log.record(db, user.key, "connection.paused", source=source)


def resume(workspace: Workspace, user: Person, source: str) -> None:
    """Go on, and try all that has failed again now."""
    with workspace.write() as db:
        if not workspace.secrets.opens((connection := _get(db, user, source)).password):
            raise UserError(registry.WITHOUT_KEY)
        _try_now(db, connection)
        log.record(db, user.key, "connection.resumed", source=source)


def remove(workspace: Workspace, user: Person, source: str) -> None:
    """Forget the password. The memes stay here, and the labels stay there."""
    with workspace.write() as db:
        db.delete(connection := _get(db, user, source))
        outbox.drop(db, CHANNEL, connection.key)
        db.execute(delete(ReportedPost).where(ReportedPost.source == source, ReportedPost.meme_key.is_(None)))
        log.record(db, user.key, "connection.removed", source=source)


def after_restore(db: Session, *, sending: bool) -> None:
    """Every post is looked at again, which finds what is still to do."""
    db.execute(update(Connection).values(cursor=None, poll_at=now(), **({} if sending else {"paused": True})))
    db.execute(update(ReportedPost).values(look_at=now()))
    db.execute(delete(Delivery).where(Delivery.channel == CHANNEL))


def note_deleted(db: Session, meme_key: int) -> None:
    db.execute(update(ReportedPost).where(ReportedPost.meme_key == meme_key).values(withdrawn=planning.DELETED))


def to_do(workspace: Workspace) -> list[str]:
    """After a restore, a sentence for each connection that does not run."""
    return [
        f"The connection {each.source} does not run. "
        + (registry.WITHOUT_KEY if is_locked else f"To start it: memeaudit connections resume {each.source}")
        for each in list_connections(workspace, workspace.owner)
        if (is_locked := each.problem == registry.WITHOUT_KEY) or each.state == "paused"
    ]


def _waiting(connection: Connection) -> Select[ReportedPost]:
    its = outbox.bound_for(CHANNEL, connection.key)
    return select(ReportedPost).join(Delivery, its & (Delivery.subject_key == ReportedPost.key))


def _not_taken_in(connection: Connection) -> Select[ReportedPost]:
    failing = (ReportedPost.source == connection.source, ReportedPost.intake_problem.is_not(None))
    return select(ReportedPost).where(*failing)


def _done(connection: Connection) -> Select[LogEntry]:
    return select(LogEntry).where(LogEntry.action == CARRIED_OUT, LogEntry.user_key == connection.user_key)


def _view(workspace: Workspace, db: Session, connection: Connection) -> ConnectionView:
    def count(query: Select[ReportedPost] | Select[LogEntry]) -> int:
        return db.scalars(select(func.count()).select_from(query.subquery())).one()

    stored = select(ReportedPost).where(ReportedPost.source == connection.source, ReportedPost.meme_key.is_not(None))
    is_locked = not workspace.secrets.opens(connection.password)
    is_refused = count(_waiting(connection).where(ReportedPost.sending_problem.is_not(None)))
    running = "failing" if connection.failures or is_locked or is_refused else "trial" if connection.trial else "active"
    shown = ("source", "platform", "account", "options", "trial", "labels_offered", "default_label", "group_labels")
    return ConnectionView(
        **{name: getattr(connection, name) for name in (*shown, "polled_at", "problem_at")},
        state="paused" if connection.paused else running,
        taken_in=count(stored),
        not_taken_in=count(_not_taken_in(connection)),
        waiting=count(_waiting(connection)),
        carried_out=count(_done(connection)),
        problem=registry.WITHOUT_KEY if is_locked else connection.problem,
    )


def list_connections(workspace: Workspace, user: Person) -> list[ConnectionView]:
    require(user, Permission.ADMINISTER)
    with workspace.read() as db:
        return [_view(workspace, db, each) for each in db.scalars(select(Connection).order_by(Connection.key)).all()]


def find(workspace: Workspace, user: Person, source: str) -> ConnectionView:
    with workspace.read() as db:
        return _view(workspace, db, _get(db, user, source))


def _done_in_words(detail: Mapping[str, list[str] | str | None]) -> str:
    steps = [f"{verb} {', '.join(labels)}" for verb in ("added", "removed") if (labels := detail[verb])]
    sentence = ", and ".join([*steps, *([f"{detail['report']} the report"] if detail["report"] else [])])
    return sentence[:1].upper() + sentence[1:]


def activity(workspace: Workspace, user: Person, source: str) -> ConnectionActivity:
    """The newest of each kind. In a trial, `waiting` is what it would do."""
    with workspace.read() as db:
        connection = _get(db, user, source)

        def about(meme_key: int | None, otherwise: str, action: str, **more: Any) -> PostActivity:
            meme = db.get_one(Meme, meme_key) if meme_key else None
            return PostActivity(meme.id if meme else otherwise, action, link=meme.link if meme else None, **more)

        waiting, failed = (
            db.scalars(query.order_by(ReportedPost.key.desc()).limit(MOST_LISTED)).all()
            for query in (_waiting(connection), _not_taken_in(connection))
        )
        done = db.scalars(_done(connection).order_by(LogEntry.at.desc()).limit(MOST_LISTED)).all()
        return ConnectionActivity(
            [
                about(it.meme_key, it.address, planning.in_words(connection, it), problem=it.sending_problem)
                for it in waiting
            ],
            [about(each.meme_key, "deleted", _done_in_words(each.detail), at=each.at) for each in done],
            [PostActivity(post.address, "", post.intake_problem) for post in failed],
        )
