"""The rules that hold for every platform, on one that lives in memory."""

import shutil
from collections import defaultdict
from copy import copy

import pytest

from memeaudit.db.tables.base import now
from memeaudit.db.tables.connections import ReportedPost
from memeaudit.db.tables.memes import Removal, Status
from memeaudit.db.tables.review import Appeal, Verdict
from memeaudit.formats import limits
from memeaudit.workflows.background import jobs
from memeaudit.workflows.connectors import connections, contract, downloads, registry
from memeaudit.workflows.errors import Forbidden, UserError
from memeaudit.workflows.export.downloads import start_export
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.maintenance import erasure
from memeaudit.workflows.maintenance.restore import restore
from memeaudit.workflows.review import deciding
from memeaudit.workflows.storage.backup import back_up
from memeaudit.workflows.storage.encryption import KEY_FILE
from memeaudit.workflows.workspace import Workspace
from tests.connectors.driving import Driver
from tests.connectors.tape import Tape
from tests.support import add_person, rows

on_sqlite = pytest.mark.databases("sqlite")
DAY = 86400


class Forum(contract.Connector):
    title, about, options = "Forum", "", ()

    def __init__(self):
        self.cases, self.texts, self.media, self.log, self.done = {}, {}, defaultdict(list), [], []
        self.trouble = self.meanwhile = None

    def __call__(self, *_):
        return self

    def report(self, address, category="Rude", text=None):
        self.texts[address] = text or self.texts.get(address, f"post {address}")
        case = self.cases.setdefault(address, contract.ModerationCase(address))
        self.log.append(address)
        case.open, report = True, contract.PostReport(len(self.log), category)
        if category == "Appeal":
            case.appeal = report
        else:
            case.reports += (report,)

    def settle(self, address):
        self.cases[address].open, self.cases[address].appeal, self.cases[address].settled_at = False, None, now()
        self.log.append(address)

    def stands(self, address):
        return sorted(self.cases[address].labels), "open" if self.cases[address].open else "closed"

    def service(self):
        return contract.ModerationService("forum", ["hate", "racism", "sexism"], "hate")

    def changes(self, cursor):
        if isinstance(self.trouble, contract.PlatformUnavailable):
            raise self.trouble
        return contract.ChangedPosts({address: number for number, address in enumerate(self.log, 1)}, {}, more=False)

    def case(self, address):
        return copy(self.cases[address])

    def post(self, address, *, held):
        text = self.texts.get(address)
        return text and contract.PlatformPost(text, text, "ann", None, "https://forum.invalid/", self.media[address])

    def carry_out(self, case, action, *, version):
        if self.trouble:
            raise self.trouble
        if meanwhile := self.meanwhile:
            self.meanwhile = None
            meanwhile()
        case = self.cases[case.address]
        case.labels = case.labels.union(action.add).difference(action.remove)
        case.own_labels = case.own_labels.union(action.add).difference(action.remove)
        case.open = (case.open or action.reopen) and not action.close
        case.appeal, case.acted_as_of = None if action.close else case.appeal, action.as_of or case.acted_as_of
        self.log.append(case.address)
        self.done.append(action)


@pytest.fixture
def forum(workspace, owner, monkeypatch):
    monkeypatch.setitem(registry.CONNECTORS, "forum", forum := Forum())
    connections.connect(workspace, owner, "forum", "mods", "secret", options={})
    connections.set_trial(workspace, owner, "forum", to=False)
    return forum


@pytest.fixture
def worker(workspace, forum):
    forum.report("a")
    (worker := Driver(workspace)).run()
    return worker


def test_labels_follow_the_groups_and_what_others_did_stands(workspace, owner, forum, worker):
    connections.set_labels(workspace, owner, "forum", "hate", {"race": "racism", "sex": "sexism"})
    forum.cases["a"].labels = frozenset({"sexism"})
    worker.decide("a", Verdict.HATEFUL, "race", "sex", "caste")
    worker.run()
    assert forum.stands("a") == (["hate", "racism", "sexism"], "closed")

    forum.cases["a"].labels -= {"hate"}
    forum.cases["a"].own_labels -= {"hate"}
    forum.report("a")
    worker.run()
    assert forum.stands("a") == (["racism", "sexism"], "closed")

    worker.decide("a", Verdict.OTHER_VIOLATION, ruling=True)
    worker.run()
    assert forum.stands("a") == (["sexism"], "open")
    done = connections.activity(workspace, owner, "forum").done
    assert done[0].action == "Removed racism, and reopened the report"
    assert (worker.view.taken_in, worker.view.carried_out, worker.view.waiting) == (1, 3, 0)


@on_sqlite
def test_a_new_reason_or_an_edit_needs_a_new_verdict(forum, worker):
    worker.decide("a", Verdict.NOT_HATEFUL)
    worker.run()
    for change in ({"category": "Threat"}, {"text": "now it is worse"}):
        forum.report("a", **change)
        worker.run()
        assert (worker.meme("a").status, forum.stands("a")) == (Status.OPEN, ([], "open"))
        worker.decide("a", Verdict.NOT_HATEFUL)
        worker.run()
        assert forum.stands("a") == ([], "closed")


@on_sqlite
def test_an_undo_or_a_report_during_an_attempt_is_not_lost(workspace, owner, forum, worker):
    verdict = worker.decide("a", Verdict.HATEFUL)
    forum.meanwhile = lambda: (deciding.undo(workspace, owner, verdict.uuid), worker.collect())
    worker.run()
    assert (forum.stands("a"), len(forum.done)) == (([], "open"), 2)

    worker.decide("a", Verdict.NOT_HATEFUL)
    forum.meanwhile = lambda: forum.report("a", "Threat")
    worker.run()
    worker.run()
    assert (worker.meme("a").status, forum.stands("a")) == (Status.OPEN, ([], "open"))


@on_sqlite
def test_a_label_stands_until_a_lead_has_ruled_on_the_appeal(workspace, forum, worker):
    worker.decide("a", Verdict.HATEFUL)
    worker.run()
    forum.report("a", "Appeal")
    worker.run()
    worker.run(DAY)
    assert (forum.stands("a"), len(rows(workspace, Appeal))) == ((["hate"], "open"), 1)
    worker.decide("a", Verdict.HATEFUL, ruling=True)
    worker.run()
    assert (forum.stands("a"), forum.cases["a"].appeal) == ((["hate"], "closed"), None)


@on_sqlite
def test_what_was_settled_there_is_left_alone_until_it_is_reported_again(workspace, owner, forum, worker):
    connections.set_trial(workspace, owner, "forum", to=True)
    forum.report("b")
    worker.run()
    worker.decide("b", Verdict.HATEFUL)
    worker.run()
    jobs.run(workspace, export := start_export(workspace, owner, "memes", ".jsonl", ExportOptions()))
    forum.settle("a")
    forum.settle("b")
    worker.run()
    with pytest.raises(UserError, match="Make it again"):
        jobs.result_file(workspace, owner, export)
    assert (worker.meme("a").removed, worker.meme("b").label, worker.view.waiting) == (Removal.WITHDRAWN, 1, 0)

    connections.set_trial(workspace, owner, "forum", to=False)
    forum.report("a", "Appeal")
    worker.run()
    assert (worker.meme("a").removed, forum.done) == (Removal.WITHDRAWN, [])
    forum.settle("a")
    forum.report("a")
    forum.report("b")
    worker.run()
    assert [(worker.meme(each).removed, worker.meme(each).status) for each in "ab"] == [(None, Status.OPEN)] * 2
    assert not forum.done


@on_sqlite
@pytest.mark.parametrize("trouble", [contract.PlatformUnavailable("It is down."), UserError("It is down.")])
def test_no_outage_is_too_long(forum, worker, trouble):
    worker.decide("a", Verdict.HATEFUL)
    forum.trouble = trouble
    for _ in range(12):
        worker.run(DAY)
    assert (worker.view.state, worker.view.problem) == ("failing", "It is down.")
    forum.trouble = None
    worker.run(DAY)
    assert (forum.stands("a"), len(forum.done), worker.view.state) == ((["hate"], "closed"), 1, "active")


@on_sqlite
def test_a_post_whose_media_cannot_be_had_stays_there_and_holds_up_no_other(workspace, owner, forum, monkeypatch):
    def problems():
        return [each.problem for each in connections.activity(workspace, owner, "forum").not_taken_in]

    worker = Driver(workspace)
    with Tape() as server:
        forum.media["a"] = [server.url.replace("http", "https")]
        forum.report("a")
        forum.report("b")
        worker.run()
        assert (problems(), server.asked) == (["127.0.0.1 is not a public address, so it was not fetched."], [])
        assert (worker.meme("a"), worker.view.taken_in, worker.view.state) == (None, 1, "active")

        monkeypatch.setenv(downloads.ALLOWED_VARIABLE, server.url.removeprefix("http://"))
        monkeypatch.setattr(limits, "PICTURE_BYTES", limits.MEGABYTE)
        forum.media["a"], server.faults = [server.url] * 2, [(200, {}, "x" * 600_000)] * 2
        worker.run(DAY)
        assert problems() == ["Its pictures or video are larger than the limit of 1 MB."]
    forum.settle("a")
    worker.run()
    assert not problems()


@on_sqlite
def test_an_erased_post_is_forgotten_and_not_fetched_again(workspace, owner, forum, worker):
    worker.decide("a", Verdict.HATEFUL)
    worker.collect()
    erasure.erase(workspace, owner, keys=[worker.meme("a").key])
    forum.report("a")
    worker.run()
    assert (rows(workspace, ReportedPost), worker.meme("a").post, forum.done) == ([], "", [])


@on_sqlite
def test_a_restore_repeats_nothing_and_a_copy_calls_nobody(workspace, owner, forum, worker, tmp_path):
    for address in "bcd":
        forum.report(address)
    worker.run()
    verdict = worker.decide("a", Verdict.HATEFUL)
    worker.collect()
    back_up(workspace, file := tmp_path / "backup.tar")
    worker.run()
    deciding.undo(workspace, owner, verdict.uuid)
    worker.decide("b", Verdict.HATEFUL)
    del forum.texts["c"]
    worker.run(DAY)
    done = len(forum.done)

    assert "another secret.key" in restore(tmp_path / "copy", file).to_do[0]
    shutil.copy(workspace.root / KEY_FILE, tmp_path / "copy")
    copied = Driver(Workspace(tmp_path / "copy"))
    assert copied.meme("c").removed is Removal.WITHDRAWN
    copied.decide("d", Verdict.HATEFUL)
    forum.report("e")
    copied.run(DAY)
    assert (copied.view.state, copied.meme("e"), len(forum.done)) == ("paused", None, done)

    workspace.engine.dispose()
    restore(workspace.root, file, replace=True)
    (restored := Driver(Workspace(workspace.root))).run()
    assert (forum.stands("a"), forum.stands("b"), len(forum.done)) == (([], "open"), (["hate"], "closed"), done)
    assert (restored.meme("b").removed, restored.meme("e").removed) == (Removal.WITHDRAWN, None)
    assert restored.meme("a").status == Status.OPEN
    for each in (copied, restored):
        each.workspace.engine.dispose()


@on_sqlite
def test_a_new_password_goes_to_the_accounts_own_server(forum, run, monkeypatch):
    used = []

    def connector(account, password, options):
        used.append((options["server"], options["labeler"]))
        return forum

    connector.options = registry.CONNECTORS["bluesky"].options
    monkeypatch.setitem(registry.CONNECTORS, "bluesky", connector)
    for words in ("bot.test --server own.test --labeler mods.test", "@Bot.test", "bot.test --labeler="):
        run("connections", "add", "bluesky", *words.split(), stdin="secret\n")
    assert used == [("own.test", "mods.test"), ("own.test", "mods.test"), ("own.test", "")]


@on_sqlite
def test_an_admin_manages_it_on_the_command_line(workspace, forum, worker, run):
    with pytest.raises(Forbidden):
        connections.pause(workspace, add_person(workspace, "lea", "lead"), "forum")
    assert "The labels are: hate" in run("connections", "labels", "forum", "--default", "spam", exits=1).stderr
    assert "no group 'cats'" in run("connections", "labels", "forum", "--group", "cats=hate", exits=1).stderr
    assert "There are: forum" in run("connections", "test", "bluesky", exits=1).stderr
    worker.decide("a", Verdict.HATEFUL)
    for command in ("trial", "pause", "go-live", "test"):
        run("connections", command, "forum")
        worker.run()
    run("connections", "resume", "forum")
    run("connections", "remove", "forum")
    assert (forum.done, run("connections", "list", "--json").stdout) == ([], "[]\n")

    connections.connect(workspace, workspace.owner, "forum", "mods", "secret", options={})
    worker.run(DAY)
    assert (worker.view.state, worker.view.waiting) == ("trial", 1)
