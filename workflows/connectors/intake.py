"""Taking in reported posts. A poll only says which posts to look at, and looking twice does no harm."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db import log
from memeaudit.db.tables.activity import Delivery
from memeaudit.db.tables.base import now
from memeaudit.db.tables.connections import Connection, ReportedPost
from memeaudit.db.tables.memes import Meme, Removal, Status
from memeaudit.db.tables.people import User
from memeaudit.formats import limits
from memeaudit.workflows.background import outbox
from memeaudit.workflows.connectors import downloads, outages, planning, registry, sending
from memeaudit.workflows.connectors.contract import ModerationCase, PlatformPost, PlatformUnavailable
from memeaudit.workflows.errors import TransientError, UserError, message_for
from memeaudit.workflows.ingest import MemeRecord, store_meme
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review import referrals
from memeaudit.workflows.rules import labels, visibility
from memeaudit.workflows.workspace import Workspace

POLL_EVERY = timedelta(seconds=15)
# Platforms do not tell of deletions, so a post is looked at again after a tenth of its age, within these bounds.
_SOONEST_LOOK, _LATEST_LOOK = timedelta(minutes=5), timedelta(days=7)
_AHEAD_OF_ROUTINE_LOOKS = timedelta(days=3650)
# What a dead worker was at is done again after this.
_CLAIM_LASTS = timedelta(minutes=1)
logger = logging.getLogger(__name__)


def meme_id(address: str) -> str:
    """An address often names the author, and an id is in every export and outlasts an erasure."""
    return hashlib.sha256(address.encode()).hexdigest()[:20]


def step(workspace: Workspace, *, at: datetime | None = None) -> bool:
    """For each connection, poll if that is due, and look at one post. True if there may be more to do."""
    with workspace.read() as db:
        connections = db.scalars(select(Connection).where(~Connection.paused)).all()
    busy = False
    for connection in connections:
        try:
            if connection.poll_at <= (at or now()):
                busy |= _poll(workspace, connection.key, at or now())
            busy |= _look_at_next(workspace, connection, at or now())
        except PlatformUnavailable as error:
            with workspace.write() as db:
                if current := db.get(Connection, connection.key):
                    outages.note(current, error, at or now())
    return busy


def _in_words(error: Exception) -> str:
    if not (message := message_for(error)):
        logger.exception("A connector failed")
    return message or "It failed unexpectedly. The server's log has the details."


def _poll(workspace: Workspace, key: int, at: datetime) -> bool:
    with workspace.write() as db:
        if (before := db.get(Connection, key)) is None or before.poll_at > at:
            return False
        before.poll_at = at + _CLAIM_LASTS
    try:
        changed = registry.connector_of(workspace, before).changes(before.cursor)
    except PlatformUnavailable:
        raise
    except Exception as error:
        raise PlatformUnavailable(_in_words(error)) from error
    with workspace.write() as db:
        if (connection := db.get(Connection, key)) is None:
            return False
        listed = (ReportedPost.source == connection.source, ReportedPost.address.in_(changed.posts))
        known = {post.address: post for post in db.scalars(select(ReportedPost).where(*listed))}
        for address, number in changed.posts.items():
            if address not in known or number > known[address].last_change:
                db.add(post := known.get(address) or ReportedPost(source=connection.source, address=address))
                post.last_change, post.look_at = number, at - _AHEAD_OF_ROUTINE_LOOKS
        connection.cursor, connection.polled_at = changed.cursor, at
        if connection.failures == before.failures:  # Or the outbox has just been told to wait.
            connection.failures, connection.poll_at = 0, at if changed.more else at + POLL_EVERY
    return changed.more


def _look_at_next(workspace: Workspace, connection: Connection, at: datetime) -> bool:
    due = select(ReportedPost).join(Connection, Connection.source == ReportedPost.source)
    due = due.where(Connection.key == connection.key, outages.IS_UP, ReportedPost.look_at <= at)
    due = due.order_by(ReportedPost.look_at, ReportedPost.key).limit(1)
    with workspace.read() as db:
        if not db.scalar(due):
            return False
    with workspace.write() as db:
        if (post := db.scalar(due)) is None:
            return False
        # Counted beforehand, so that a file which kills the process comes up less and less often.
        post.failures += 1
        post.look_at = at + max(outages.backoff(post.failures), _CLAIM_LASTS)
        platform = Person.of(db.get_one(User, connection.user_key))
    try:
        _Look(workspace, connection, platform, post, at).run()
    except PlatformUnavailable, TransientError:
        raise
    except Exception as error:
        problem = _in_words(error)
        with workspace.write() as db:
            if current := db.get(ReportedPost, post.key):
                current.intake_problem = problem
    return True


def _download(addresses: list[str]) -> list[bytes]:
    if len(addresses) > limits.POST_PICTURES:
        raise UserError(f"The post has {len(addresses)} pictures; the limit is {limits.POST_PICTURES}.")
    files: list[bytes] = []
    for address in addresses:
        try:
            status, file = downloads.download(address, most_bytes=limits.PICTURE_BYTES - sum(map(len, files)))
        except downloads.TooLarge:
            limit = limits.size_in_words(limits.PICTURE_BYTES)
            raise UserError(f"Its pictures or video are larger than the limit of {limit}.") from None
        if status != 200:
            raise UserError(f"The server that holds its picture or video answered {status}.")
        files.append(file)
    return files


@dataclass
class _Look:
    """Brings our side in line with the platform's, for one post. `before` is its row when the look began."""

    workspace: Workspace
    connection: Connection
    platform: Person
    before: ReportedPost
    at: datetime

    def run(self) -> None:
        connector, address = registry.connector_of(self.workspace, self.connection), self.before.address
        case, gone = connector.case(address), None
        is_theirs = planning.is_theirs(self.before, case)
        with self.workspace.read() as db:
            meme = self._meme(db)
        if (meme.removed and not self._may_return(meme)) if meme else (is_theirs or not case.open):
            self._forget()
            return
        has_news = case.last_report > self.before.last_report or planning.was_overturned(self.before, case)
        if meme and is_theirs and (meme.removed or meme.status != Status.SETTLED):
            gone = self.before.withdrawn or planning.SETTLED
        elif not is_theirs and (meme is None or meme.removed or has_news):
            if content := connector.post(address, held=self.before.version):
                self._store(meme, case, content)
            else:
                gone = planning.DELETED
        else:
            with suppress(UserError):  # Nobody waits for this post, and it is asked about again.
                gone = None if connector.post(address, held=self.before.version) else planning.DELETED
        with self.workspace.write() as db:
            if post := db.get(ReportedPost, self.before.key):
                self._finish(db, post, case, gone, is_new=meme is None)

    def _meme(self, db: Session) -> Meme | None:
        named = (Meme.source == self.before.source, Meme.id == meme_id(self.before.address))
        return db.scalar(select(Meme).where(*named))

    def _may_return(self, meme: Meme) -> bool:
        return meme.removed is Removal.WITHDRAWN and self.before.withdrawn is not None

    def _forget(self) -> None:
        with self.workspace.write() as db:
            if (post := db.get(ReportedPost, self.before.key)) and post.last_change == self.before.last_change:
                outbox.drop(db, sending.CHANNEL, self.connection.key, Delivery.subject_key == post.key)
                db.delete(post)

    def _store(self, meme: Meme | None, case: ModerationCase, content: PlatformPost) -> None:
        """With all its pictures or not at all, as a verdict is about what was on screen."""
        is_held = meme is not None and content.version == self.before.version
        files = [] if is_held else _download([*content.media])
        if meme and meme.removed:
            with self.workspace.write() as db:
                if self._may_return(current := db.get_one(Meme, meme.key)):
                    visibility.bring_back(db, self.platform, current)
                    db.get_one(ReportedPost, self.before.key).withdrawn = None
        record = MemeRecord(
            id=meme_id(self.before.address),
            picture=files[0] if files else None,
            more_pictures=tuple(files[1:]),
            post="" if is_held else content.text[: limits.CAPTION_CHARACTERS],
            has_no_post=not (is_held or content.text),
            link=content.link,
            author=content.author,
            posted_at=content.posted_at,
            reports=len(case.reports),
            report_reasons=tuple(
                f"{each.category}: {each.words}"[: limits.CAPTION_CHARACTERS] if each.words else each.category
                for each in case.reports
            ),
        )
        stored = store_meme(self.workspace, self.platform, self.before.source, record, update=True)
        with self.workspace.write() as db:
            post, current = db.get(ReportedPost, self.before.key), db.get_one(Meme, stored.key)
            if post and not current.removed:
                self._ask_again(db, post, current, case)
                post.meme_key, post.version, post.has_new_event = current.key, content.version, True
                post.last_report, post.withdrawn = max(post.last_report, case.last_report), None

    def _ask_again(self, db: Session, post: ReportedPost, meme: Meme, case: ModerationCase) -> None:
        """An appeal goes to a lead. A verdict also answers later reports, unless they bring up something new."""
        known = {each.category for each in case.reports if each.number <= post.last_report}
        new = [each for each in case.reports if each.number > post.last_report]
        is_news = any(each.from_staff or each.category not in known for each in new)
        is_stale = planning.was_overturned(post, case) or (new and planning.is_outranked(post, case))
        if case.appeal and case.appeal.number > post.last_report:
            reason = case.appeal.words[: limits.CAPTION_CHARACTERS].strip() or "The author gave no reason."
            referrals.file_appeal(db, meme, reason, user_key=self.platform.key)
            post.reopened_at = now()
        elif post.meme_key and (is_news or is_stale):
            if meme.status == Status.SETTLED:
                labels.reopen(db, meme.repost_key)
                log.record(db, self.platform.key, "meme.sent_back", meme_key=meme.key)
                labels.relabel(db, [meme.repost_key])
            post.reopened_at = now()

    def _finish(self, db: Session, post: ReportedPost, case: ModerationCase, gone: str | None, *, is_new: bool) -> None:
        if gone:
            post.withdrawn = gone
            if (meme := None if is_new else self._meme(db)) and visibility.withdraw(db, Meme.key == meme.key):
                action = "meme.withdrawn" if gone == planning.DELETED else "meme.settled_on_platform"
                log.record(db, self.platform.key, action, meme_key=meme.key)
            post.meme_key = meme.key if meme else None
        if gone == planning.DELETED:
            post.last_report = case.last_report
        post.failures, post.intake_problem = 0, None
        if post.last_change == self.before.last_change:
            post.look_at = self.at + min(max((self.at - post.created_at) / 10, _SOONEST_LOOK), _LATEST_LOOK)
        if planning.plan(self.connection, post, case):
            sending.request(db, self.connection.key, post, self.at)
        elif planning.is_theirs(post, case):
            outbox.drop(db, sending.CHANNEL, self.connection.key, Delivery.subject_key == post.key)
