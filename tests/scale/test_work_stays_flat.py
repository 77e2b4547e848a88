"""Ten times the memes must not cost more work. Work is counted in SQLite's own steps, so no clock is involved."""

from contextlib import contextmanager

import pytest
from sqlalchemy import event

from benchmarks import made_up, scale_steps
from memeaudit.workflows import cache
from memeaudit.workflows.datasets import withholding
from memeaudit.workflows.known_memes import matching
from memeaudit.workflows.priority import evidence, learning
from memeaudit.workflows.review import deciding, queue
from memeaudit.workflows.similar import vector_store
from memeaudit.workflows.workspace import Workspace

SIZES = (1_500, 15_000)
LEARNING_BOUNDS = [(learning, "HEAD", 100), (learning, "SWEPT", 200), (evidence, "DECISIONS_READ", 20)]


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory, tiny_ensemble):
    made = [Workspace(tmp_path_factory.mktemp("scale"), starter=tiny_ensemble) for _ in SIZES]
    with pytest.MonkeyPatch.context() as patch:
        # Bounds that the smaller workspace reaches too.
        for module, name, bound in LEARNING_BOUNDS:
            patch.setattr(module, name, bound)
        for workspace, size in zip(made, SIZES, strict=True):
            made_up.fill(workspace, size, width=64)
        yield made


@contextmanager
def counting_steps(workspace):
    steps = []

    def watch(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    event.listen(workspace.engine, "checkout", watch)
    yield steps
    event.remove(workspace.engine, "checkout", watch)
    workspace.engine.dispose()


def assert_flat(workspaces, make_step):
    work = []
    for workspace in workspaces:
        step = make_step(workspace)
        step()
        with counting_steps(workspace) as steps:
            step()
        work.append(len(steps))
    small, large = work
    assert large <= 2 * small + 50  # Reading each meme once would add over 400.


@pytest.fixture(autouse=True)
def totals_are_remembered(monkeypatch):
    monkeypatch.setattr(cache, "SMALL_WORKSPACE", 0)
    monkeypatch.setattr(cache, "REUSE", 1e9)
    monkeypatch.setattr(queue, "_cached", cache.RefreshingCache(quick=0))
    monkeypatch.setattr(queue, "SHORTLIST", 10)


@pytest.mark.parametrize("name", scale_steps.CHOICES)
def test_the_next_card(workspaces, name):
    choice = scale_steps.CHOICES[name]
    assert_flat(workspaces, lambda workspace: lambda: queue.lease(workspace, workspace.owner, "tab", choice, held=[]))


@pytest.mark.parametrize("name", scale_steps.STEPS)
def test_a_step(workspaces, name, monkeypatch):
    monkeypatch.setattr(scale_steps, "PAGE", 4)
    monkeypatch.setattr(scale_steps.search, "MOST_COMPARED", 200)
    monkeypatch.setattr(vector_store, "FEWEST_INDEXED", 10_000)
    assert_flat(workspaces, lambda workspace: lambda: scale_steps.STEPS[name](workspace, workspace.owner))


def test_learning_from_a_decision(workspaces, monkeypatch):
    # The made-up workspaces have forty pictures in all, where real ones gain pictures as they grow.
    monkeypatch.setattr(withholding, "_matching_a_measured_meme", lambda *_: set())

    def decide_and_learn(workspace):
        [meme] = queue.peek(workspace, workspace.owner, 1)
        deciding.decide(workspace, workspace.owner, meme.key, deciding.Verdict.HATEFUL)
        assert learning.step(workspace)

    assert_flat(workspaces, lambda workspace: lambda: decide_and_learn(workspace))


def test_looking_for_a_verdicts_copies(workspaces):
    def decide_and_look(workspace):
        [meme] = queue.peek(workspace, workspace.owner, 1)
        deciding.decide(workspace, workspace.owner, meme.key, deciding.Verdict.HATEFUL)
        assert matching.step(workspace)
        matching.catch_up(workspace)

    assert_flat(workspaces, lambda workspace: lambda: decide_and_look(workspace))


@pytest.mark.parametrize("name", ["a common word", "scores against the order", "labelled"])
def test_a_first_hand_that_does_not_wait_is_the_same_hand(workspaces, name, monkeypatch):
    workspace, choice = workspaces[1], scale_steps.CHOICES[name]
    quick = queue.lease(workspace, workspace.owner, "tab", choice, held=[])
    monkeypatch.setattr(queue, "_cached", lambda _workspace, _question, work_out, _at_first: work_out())
    exact = queue.lease(workspace, workspace.owner, "tab", choice, held=[])
    assert [meme.key for meme, _ in quick.cards] == [meme.key for meme, _ in exact.cards]
    assert quick.left == quick.counted_to < exact.left < exact.counted_to
