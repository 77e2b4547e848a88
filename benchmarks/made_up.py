"""SQLite workspaces of made-up memes, as after a month of review. They are kept between runs."""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import repeat
from pathlib import Path

import numpy as np
from sqlalchemy import Dialect

from memeaudit.db import settings
from memeaudit.db.tables.activity import Delivery, LogEntry
from memeaudit.db.tables.base import Base, now
from memeaudit.db.tables.memes import Meme, MemeSplit, Picture, Source
from memeaudit.db.tables.pairs import CaptionKey, Pair, PictureFingerprint
from memeaudit.db.tables.people import Role, User
from memeaudit.db.tables.platforms import Event, Webhook
from memeaudit.db.tables.review import Decision
from memeaudit.db.tables.versions import Embedding, Explanation, Prediction
from memeaudit.formats.pictures import inspect_picture
from memeaudit.model.api.explanation import Attributions
from memeaudit.workflows.models import versions
from memeaudit.workflows.platforms.state import ModerationState
from memeaudit.workflows.priority import learning
from memeaudit.workflows.rules.matching import take_fingerprint
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.workspace import OWNER_KEY, Workspace

PICTURES = sorted((Path(__file__).parents[1] / "assets/demo/img").glob("*.jpg"))
MODERATORS = 50
DATA_SET = 500
"""The oldest memes came from a labelled data set with splits. The rest came from two platforms."""
_WIDTH = 1536
_AT_ONCE = 20_000
_TOPICS = 500


def _vocabulary() -> np.ndarray:
    chance = np.random.default_rng(0)
    syllables = [start + vowel + end for start in "bcdfghlmnprstw" for vowel in "aeiou" for end in ("", "n", "r", "t")]
    words = ("".join(chance.choice(syllables, chance.integers(1, 4))) for _ in range(50_000))
    return np.array(list(dict.fromkeys(words)), dtype=object)


WORDS = _vocabulary()
# Words follow Zipf's law. These are in about 25%, 1% and 0.03% of the captions.
COMMON_WORD, OCCASIONAL_WORD, RARE_WORD = (
    next(word for word in WORDS[rank:] if len(word) > 5) for rank in (3, 130, 4000)
)
PLANTED_WORD = COMMON_WORD + WORDS[0] + OCCASIONAL_WORD
"""In 40 captions at any size. It is made of common words, which is the text index's worst case."""


def workspace_of(folder: Path, size: int) -> Workspace:
    root, draft = (folder / f"{size}{end}" for end in ("", "-unfinished"))
    if not root.exists():
        start = time.process_time()
        shutil.rmtree(draft, ignore_errors=True)
        fill(workspace := Workspace(draft), size)
        workspace.engine.dispose()
        draft.rename(root)
        print(f"Filled {root} in {time.process_time() - start:.0f} s of processor time.")
    return Workspace(root)


def fill(workspace: Workspace, size: int, *, width: int = _WIDTH) -> None:
    """Every meme is scored, explained and indexed. Two in five are decided, and each of those has an unsent event."""
    pictures = _add_pictures(workspace)
    with workspace.write() as db:
        db.add_all(
            [*(Source(name=name) for name in ("forum", "chat", "data set")), Webhook(url="", secret="", paused=True)]
        )
        db.add_all(User(name=f"moderator {number}", role=Role.MODERATOR) for number in range(MODERATORS))
    workspace.engine.dispose()
    with closing(sqlite3.connect(workspace.engine.url.database, isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-500000; PRAGMA threads=2; BEGIN"
        )
        # Indexes are made faster afterwards, and so is the text index, which a trigger would fill row by row.
        later = connection.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql NOT NULL"
        ).fetchall()
        for kind, name, _ in later:
            connection.execute(f"DROP {kind} {name}")
        filler = _Filler(connection, workspace.engine.dialect, size, width, pictures)
        for start in range(1, size + 1, _AT_ONCE):
            filler.add(np.arange(start, min(start + _AT_ONCE, size + 1)))
        connection.execute("INSERT INTO meme_text (meme_text, rank) VALUES ('hashsize', 64000000)")
        connection.execute("INSERT INTO meme_text (rowid, text) SELECT key, caption || ' ' || post FROM memes")
        for *_, statement in later:
            connection.execute(statement)
        (last_entry,) = connection.execute("SELECT max(key) FROM log").fetchone()
        connection.execute("COMMIT")
    with workspace.write() as db:
        versions.active(db).threshold = 0.5
        settings.put(db, "announced", {"log_key": last_entry})
    vector_store.catch_up(workspace)
    learning.catch_up(workspace)


def _add_pictures(workspace: Workspace) -> np.ndarray:
    hashes = [workspace.pictures.put(file.read_bytes()) for file in PICTURES]
    with workspace.write() as db:
        for file, sha256 in zip(PICTURES, hashes, strict=True):
            info = inspect_picture(file.read_bytes())
            db.add(
                Picture(sha256=sha256, mime=info.mime, width=info.width, height=info.height, frames=1, text_boxes=[])
            )
            db.flush()
            db.add(
                PictureFingerprint(sha256=sha256, data=take_fingerprint(workspace, sha256).to_bytes(), family=sha256)
            )
    return np.array(hashes, dtype=object)


class _Filler:
    def __init__(
        self, connection: sqlite3.Connection, dialect: Dialect, size: int, width: int, pictures: np.ndarray
    ) -> None:
        self._connection, self._dialect, self._size, self._pictures = connection, dialect, size, pictures
        self._chance, self._decisions = np.random.default_rng(size), 0
        self._directions = self._chance.standard_normal((4096, width), np.float32) / np.float32(width**0.5)
        self._end = np.datetime64(now().replace(tzinfo=None), "us") - np.timedelta64(1, "h")

    def add(self, keys: np.ndarray) -> None:
        count, draw = len(keys), self._chance.random
        hateful = draw(count) < 0.2
        score = 1 / (1 + np.exp(-self._chance.normal(np.where(hateful, 1, -1.5), 1.2)))
        reports = self._chance.geometric(0.3, count) * (draw(count) < 0.03)
        flagged = (score >= 0.5) | (reports > 0)
        imported = keys <= DATA_SET
        decided = ~imported & (draw(count) < 0.4)
        twice = decided & (draw(count) < 0.05)
        disputed = twice & (draw(count) < 0.1)
        labelled = imported | (decided & ~disputed)
        sample_draw = draw(count)
        sampled = ~flagged & (sample_draw < 0.1)
        # One meme in a hundred repeats the caption before it, and forms a pair with it where their labels differ.
        repeats = np.flatnonzero(keys % 100 == 0)
        caption_of = np.arange(count)
        caption_of[repeats] -= 1
        # Most pictures go with one label, as templates do.
        picture = np.where(hateful, self._chance.integers(0, 9, count), self._chance.integers(8, len(PICTURES), count))
        made_at = self._times(keys)

        last_decision = np.zeros(count, int)
        places = np.sort(np.r_[np.flatnonzero(decided), np.flatnonzero(twice)])
        is_second = np.r_[False, places[1:] == places[:-1]]
        says_hateful = hateful[places] ^ (is_second & disputed[places])
        last_decision[places] = self._decide(
            keys[places], says_hateful, is_second, score[places], sampled[places], twice[places]
        )
        self._insert(
            Meme,
            key=keys,
            source=np.where(imported, "data set", np.where(draw(count) < 0.7, "forum", "chat")),
            id=[f"p{key}" for key in keys.tolist()],
            created_at=made_at,
            reports=reports,
            quarantined=keys % 333 == 0,
            picture_sha256=self._pictures[picture],
            caption=self._captions(keys)[caption_of],
            caption_key=self._hashes(count)[caption_of],
            repost_key=self._hashes(count),
            imported_label=np.where(imported, hateful, None),
            indexed=True,
            label=np.where(labelled, hateful, None),
            label_origin=np.where(labelled, np.where(imported, "imported", "decisions"), None),
            label_decision_key=np.where(labelled & decided, last_decision, None),
            status=np.where(labelled, "settled", np.where(disputed, "disputed", "open")),
            verdicts=1 * decided + twice,
            wanted=np.where(decided, 1 + twice, None),
            overlap_draw=draw(count),
            scored=True,
            embedded=True,
            score=score,
            spread=draw(count) / 5,
            flagged=flagged,
            sample_draw=sample_draw,
            sample_probability=np.where(flagged, None, 0.1),
            sampled=sampled,
            vector_unfiled=True,
            precedent_unfiled=True,
        )
        self._insert(MemeSplit, meme_key=keys[imported], name=np.where(keys[imported] % 4, "train", "test"))
        self._insert(CaptionKey, meme_key=keys, key=keys[caption_of])
        paired = repeats[labelled[repeats] & labelled[repeats - 1] & (hateful[repeats] != hateful[repeats - 1])]
        statuses = np.where(np.arange(len(paired)) % 2, "candidate", "confirmed")
        self._insert(Pair, first_key=keys[paired - 1], second_key=keys[paired], kind="same-caption", status=statuses)
        members = [json.dumps([each] * 5) for each in score.round(4).tolist()]
        self._insert(Prediction, meme_key=keys, revision=1, version_key=1, proba=score, members=members)
        self._explain_and_embed(keys)
        self._announce(keys[decided], last_decision[decided])

    def _explain_and_embed(self, keys: np.ndarray) -> None:
        shares = {"text": 0.4, "image": 0.2, "interaction": 0.1}
        explained = Attributions(0.5, 0.5, "blank", "occlusion", shares, [], [], None, 0, []).as_dict()
        self._insert(Explanation, meme_key=keys, revision=1, version_key=1, content=explained)
        topic, one, other = (
            self._chance.integers(*ends, len(keys)) for ends in ((0, _TOPICS), (_TOPICS, 2300), (2300, 4096))
        )
        vectors = 3.6 * self._directions[topic] + self._directions[one] + self._directions[other]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        self._insert(Embedding, meme_key=keys, vector=[row.tobytes() for row in vectors.astype(np.float16)])

    def _decide(
        self,
        memes: np.ndarray,
        hateful: np.ndarray,
        is_second: np.ndarray,
        score: np.ndarray,
        sampled: np.ndarray,
        twice: np.ndarray,
    ) -> np.ndarray:
        keys = self._decisions + 1 + np.arange(len(memes))
        self._decisions += len(keys)
        # The owner, as whom the benchmark acts, has made a tenth of the decisions.
        people = np.where((memes % 10 == 1) & ~is_second, OWNER_KEY, OWNER_KEY + 1 + keys % MODERATORS)
        verdicts, at = np.where(hateful, "hateful", "not_hateful"), self._times(memes)
        self._insert(
            Decision,
            key=keys,
            uuid=[f"{key:036}" for key in keys.tolist()],
            meme_key=memes,
            user_key=people,
            verdict=verdicts,
            wanted=1 + twice,
            created_at=at,
            seconds=self._chance.lognormal(1.5, 0.6, len(keys)),
            revision=1,
            version_key=1,
            policy_key=1,
            proba=score,
            predicted_label=(score >= 0.5).astype(int),
            served=np.where(sampled, "random", "ranked"),
            sample_probability=np.where(sampled, 0.1, None),
        )
        details = [
            f'{{"decision": {key}, "verdict": "{verdict}"}}'
            for key, verdict in zip(keys.tolist(), verdicts.tolist(), strict=True)
        ]
        self._insert(LogEntry, meme_key=memes, at=at, user_key=people, action="decision.made", detail=details)
        changes = np.where(hateful, '{"old": null, "new": 1}', '{"old": null, "new": 0}')
        self._insert(LogEntry, meme_key=memes, at=at, action="label.changed", detail=changes)
        return keys

    def _announce(self, memes: np.ndarray, keys: np.ndarray) -> None:
        event = {
            "source": "forum",
            "number": 1,
            "type": "meme.labelled",
            "standing": ModerationState(flagged=True).model_dump(mode="json"),
        }
        self._insert(Event, key=keys, uuid=self._hashes(len(keys)), meme_key=memes, **event)
        self._insert(Delivery, channel="webhook", target_key=1, subject_key=keys, due_at=self._times(memes))

    def _captions(self, keys: np.ndarray) -> np.ndarray:
        weights = 1 / np.arange(1, len(WORDS) + 1)
        words = self._chance.choice(WORDS, (len(keys), 14), p=weights / weights.sum())
        words[keys % (self._size // 40) == 7, 0] = PLANTED_WORD
        return np.array([" ".join(row) for row in words.tolist()], dtype=object)

    def _hashes(self, count: int) -> np.ndarray:
        return np.array(self._chance.bytes(16 * count).hex(" ", 16).split(), dtype=object)

    def _times(self, keys: np.ndarray) -> np.ndarray:
        ago = ((1 - keys / self._size) * 30 * 86_400e6).astype("timedelta64[us]")
        return np.char.replace(np.datetime_as_string(self._end - ago), "T", " ")

    def _insert(self, table: type[Base], **given: object) -> None:
        """An array or a list holds each row's value as SQLite stores it. Any other value is for every row."""
        values: dict[str, Iterable[object]] = {}
        for column in table.__table__.columns:
            value = given.get(column.name)
            if isinstance(value, np.ndarray | list):
                values[column.name] = value.tolist() if isinstance(value, np.ndarray) else value
            elif value is not None or column.default:
                if value is None:
                    value = column.default.arg(None) if column.default.is_callable else column.default.arg
                process = column.type.dialect_impl(self._dialect).bind_processor(self._dialect)
                values[column.name] = repeat(process(value) if process else value)
        names, marks = ", ".join(f'"{name}"' for name in values), ", ".join("?" * len(values))
        self._connection.executemany(
            f"INSERT INTO {table.__tablename__} ({names}) VALUES ({marks})", zip(*values.values(), strict=False)
        )
