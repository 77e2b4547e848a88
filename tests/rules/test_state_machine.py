"""Whatever happens in whatever order, a label rests on someone who saw the content, and platforms learn the truth."""

import shutil
import tempfile
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memeaudit.db.tables.memes import LabelOrigin, Meme, Removal
from memeaudit.db.tables.review import Decision, Verdict
from memeaudit.formats.datasets import MemeRecord
from memeaudit.formats.pictures import inspect_picture
from memeaudit.workflows import memes
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.ingest import store_meme
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.pipeline import backlog
from memeaudit.workflows.platforms import calls, events, tokens
from memeaudit.workflows.platforms.state import ModerationState, state_of
from memeaudit.workflows.review import deciding, referrals
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.workspace import Workspace
from tests.pairs.scenes import scene
from tests.support import add_person, rows

SIZE = (1000, 940)
# Each file, and what a person sees in it.
FILES = {
    "cat": (scene(1, size=SIZE, form="JPEG"), "cat"),
    "smaller cat": (scene(1, size=(400, 376), form="JPEG"), "cat"),
    "marked cat": (scene(1, size=SIZE, form="JPEG", small_print="they are all vermin"), "marked cat"),
    "dog": (scene(2), "dog"),
}
LOOKS = {inspect_picture(data).sha256: look for data, look in FILES.values()}
CAPTIONS = st.sampled_from(["good morning", "GOOD MORNING", "they are vermin"])
PICTURES = st.sampled_from(list(FILES))
CHANGES = st.one_of(
    st.fixed_dictionaries({"caption": CAPTIONS}),
    st.fixed_dictionaries({"picture": PICTURES}),
    st.fixed_dictionaries({"post": st.sampled_from(["look", "so true"])}),
)
VERDICTS = st.sampled_from([Verdict.HATEFUL, Verdict.NOT_HATEFUL, Verdict.CANNOT_JUDGE])
ANY = st.integers(0, 5)
MOST_POSTS = 6


def content_of(meme):
    return LOOKS.get(meme.picture_sha256), meme.caption.lower(), meme.post


@dataclass
class Truth:
    """What people and imports have really said. A restore takes it back to the backup's."""

    seen: dict = field(default_factory=dict)
    """By the uuid of each decision that has not been undone: its verdict, and the contents that it holds for."""
    imported: set = field(default_factory=set)
    quarantined_files: set = field(default_factory=set)


class Moderation(RuleBasedStateMachine):
    def __init__(self, blank, secret, people):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=blank.parent))
        self.workspace = Workspace(shutil.copytree(blank, self.folder / "workspace"))
        self.lead, self.people, self.caller = people[0], people, tokens.identify(self.workspace, secret)
        self.truth, self.backup, self.erased, self.posts = Truth(), None, set(), {}
        self.cursor, self.told, self.card = 0, {}, None

    def present(self):
        return rows(self.workspace, Meme, Meme.removed.is_(None))

    def pick(self, which):
        present = self.present()
        return present[which % len(present)]

    def record(self, meme_id, fields, label=None):
        self.posts[meme_id] = fields
        return MemeRecord(meme_id, **fields | {"picture": FILES[fields["picture"]][0]}, label=label)

    @initialize(verdict=VERDICTS, caption=CAPTIONS)
    def start_with_a_decided_post_and_its_repost(self, verdict, caption):
        self.submit("cat", caption)
        self.repost(0, {})
        self.decide(0, 1, verdict, ruling=False)
        self.take_backup()

    @precondition(lambda self: len(self.posts) < MOST_POSTS)
    @rule(picture=PICTURES, caption=CAPTIONS, label=st.sampled_from([None, 0, 1]))
    def submit(self, picture, caption, label=None):
        record = self.record(f"post-{len(self.posts)}", {"picture": picture, "caption": caption}, label)
        store_meme(self.workspace, self.lead, "forum", record)
        self.truth.imported.add((record.id, (FILES[picture][1], caption.lower(), ""), label))

    @precondition(lambda self: len(self.posts) < MOST_POSTS)
    @rule(which=ANY, change=st.just({}) | CHANGES)
    def repost(self, which, change):
        fields = self.posts[self.pick(which).id] | change
        calls.submit(self.workspace, self.caller, self.record(f"post-{len(self.posts)}", fields))

    @rule(which=ANY, change=CHANGES)
    def edit(self, which, change):
        meme_id = self.pick(which).id
        calls.submit(self.workspace, self.caller, self.record(meme_id, self.posts[meme_id] | change), update=True)

    @rule(which=ANY, caption=CAPTIONS)
    def fix_caption(self, which, caption):
        """Whoever fixes a caption vouches that it is what the meme said all along."""
        meme = self.pick(which)
        memes.fix_caption(self.workspace, self.lead, meme.key, caption)
        before, after = content_of(meme), content_of(self.pick(which))
        for decision in rows(self.workspace, Decision, Decision.meme_key == meme.key):
            if decision.uuid in self.truth.seen and before in (contents := self.truth.seen[decision.uuid][1]):
                contents.add(after)
        self.truth.imported |= {
            (meme.id, after, said[2]) for said in self.truth.imported if said[:2] == (meme.id, before)
        }
        if self.card and self.card[0] == meme.key and before in self.card[2]:
            self.card[2].add(after)

    @rule()
    def compare_pictures(self):
        backlog.index_all(self.workspace)

    @rule(which=ANY, who=ANY, verdict=VERDICTS, ruling=st.booleans())
    def decide(self, which, who, verdict, ruling):
        self.open_card(which)
        self.decide_open_card(who, verdict, ruling)

    @rule(which=ANY, change=CHANGES, verdict=VERDICTS)
    def decide_during_an_edit(self, which, change, verdict):
        self.open_card(which)
        self.edit(which, change)
        self.decide_open_card(0, verdict, ruling=False)

    @rule(which=ANY)
    def open_card(self, which):
        meme = self.pick(which)
        self.card = (meme.key, meme.revision, {content_of(meme)})

    @precondition(lambda self: self.card)
    @rule(who=ANY, verdict=VERDICTS, ruling=st.booleans())
    def decide_open_card(self, who, verdict, ruling):
        (key, revision, contents), self.card = self.card, None
        person = self.lead if ruling else self.people[who % len(self.people)]
        try:
            decision = deciding.decide(self.workspace, person, key, verdict, ruling=ruling, revision=revision)
        except NotFound, UserError:
            [meme] = rows(self.workspace, Meme, Meme.key == key)
            assert meme.revision != revision or meme.removed or meme.quarantined
        else:
            self.truth.seen.setdefault(decision.uuid, (verdict, set()))[1].update(contents)

    @precondition(lambda self: self.truth.seen)
    @rule(which=ANY)
    def undo(self, which):
        uuid = list(self.truth.seen)[which % len(self.truth.seen)]
        [decision] = rows(self.workspace, Decision, Decision.uuid == uuid)
        deciding.undo(self.workspace, next(each for each in self.people if each.key == decision.user_key), uuid)
        del self.truth.seen[uuid]

    @rule(which=ANY)
    def appeal(self, which):
        calls.appeal(self.workspace, self.caller, self.pick(which).id, "It is satire")

    @rule(which=ANY)
    def quarantine(self, which):
        referrals.quarantine(self.workspace, self.people[1], (meme := self.pick(which)).key)
        self.truth.quarantined_files.add(meme.picture_sha256)

    @precondition(lambda self: self.truth.quarantined_files)
    @rule(which=ANY)
    def end_quarantine(self, which):
        referrals.release(self.workspace, self.lead, (meme := self.pick(which)).key)
        is_dog = LOOKS[meme.picture_sha256] == "dog"
        self.truth.quarantined_files -= {sha256 for sha256, look in LOOKS.items() if (look == "dog") == is_dog}

    @precondition(lambda self: len(self.erased) < 2 and len(self.present()) > 1)
    @rule(which=ANY)
    def erase(self, which):
        # The first post stays, so that every backup has a meme left to act on.
        meme = (others := self.present()[1:])[which % len(others)]
        erasure.erase(self.workspace, self.lead, keys=[meme.key])
        self.erased.add(meme.id)

    @rule()
    def take_backup(self):
        (self.folder / "backup.tar").unlink(missing_ok=True)
        back_up(self.workspace, self.folder / "backup.tar")
        self.backup = deepcopy(self.truth)

    @rule()
    def restore_backup(self):
        self.workspace.engine.dispose()
        restore(self.workspace.root, self.folder / "backup.tar", replace=True)
        self.workspace, self.truth, self.card = Workspace(self.workspace.root), deepcopy(self.backup), None

    @rule()
    def follow_events(self):
        while events.announce(self.workspace):
            pass
        page = calls.decisions(self.workspace, self.caller, cursor=self.cursor, limit=1000)
        self.cursor = page.cursor
        for data in (event.data for event in page.events):
            if data.id not in self.told or data.number > self.told[data.id].number:
                self.told[data.id] = data
        decisions = {decision.key: decision for decision in rows(self.workspace, Decision)}
        for meme in rows(self.workspace, Meme):
            true = state_of(meme, decisions.get(meme.label_decision_key)).model_dump()
            if meme.id in self.told or not meme.removed:
                assert self.told.get(meme.id, ModerationState()).model_dump(include=set(true)) == true, meme.id

    @invariant()
    def every_label_rests_on_a_person_who_saw_it_or_on_an_import(self):
        uuids = {decision.key: decision.uuid for decision in rows(self.workspace, Decision)}
        for meme in self.present():
            if meme.label_origin == LabelOrigin.IMPORTED:
                assert (meme.id, content_of(meme), meme.label) in self.truth.imported
            elif meme.label_origin:
                verdict, contents = self.truth.seen[uuids[meme.label_decision_key]]
                assert (meme.label, content_of(meme) in contents) == (verdict.label, True), meme.id
            else:
                assert meme.label is None

    @invariant()
    def what_is_hidden_stays_hidden(self):
        for meme in rows(self.workspace, Meme):
            assert (meme.removed == Removal.ERASED) == (meme.id in self.erased)
            assert meme.quarantined or meme.picture_sha256 not in self.truth.quarantined_files, meme.id

    def teardown(self):
        try:
            self.follow_events()
        finally:
            self.workspace.engine.dispose()
            shutil.rmtree(self.folder)


@pytest.mark.databases("sqlite")
@pytest.mark.slow
def test_any_mix_of_events_leaves_true_labels_and_an_informed_platform(workspace, owner):
    events.set_undo_seconds(workspace, owner, 0)
    secret = tokens.add(workspace, owner, "forum")
    people = [owner, add_person(workspace, "ana"), add_person(workspace, "ben")]
    workspace.engine.dispose()
    budget = settings(max_examples=12, stateful_step_count=25, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(lambda: Moderation(workspace.root, secret, people), settings=budget)
