"""Ten times the memes must not cost more work. Work is counted in SQLite's own steps, so no clock is involved."""

from contextlib import contextmanager

import pytest
from sqlalchemy import event

from benchmarks import made_up, scale_steps
from workflows import lately
from workflows.review import queue
from workflows.similar import filing
from workflows.workspace import Workspace

SIZES = (1_500, 15_000)


@pytest.fixture(scope="module")
def workspaces(tmp_path_factory, tiny_ensemble):
    made = [Workspace(tmp_path_factory.mktemp("scale"), starter=tiny_ensemble) for _ in SIZES]
    for workspace, size in zip(made, SIZES, strict=True):
        made_up.fill(workspace, size, width=64)
    return made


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
    monkeypatch.setattr(lately, "SMALL_WORKSPACE", 0)
    monkeypatch.setattr(lately, "REUSE", 1e9)
    monkeypatch.setattr(queue, "_lately", lately.Lately(quick=0))
    monkeypatch.setattr(queue, "SHORTLIST", 10)


@pytest.mark.parametrize("name", scale_steps.CHOICES)
def test_the_next_card(workspaces, name):
    choice = scale_steps.CHOICES[name]
    assert_flat(workspaces, lambda workspace: lambda: queue.deal(workspace, workspace.owner, "tab", choice, held=[]))


@pytest.mark.parametrize("name", scale_steps.STEPS)
def test_a_step(workspaces, name, monkeypatch):
    monkeypatch.setattr(scale_steps, "PAGE", 4)
    monkeypatch.setattr(scale_steps.search, "MOST_COMPARED", 200)
    monkeypatch.setattr(filing, "FEWEST_FILED", 10_000)
    assert_flat(workspaces, lambda workspace: lambda: scale_steps.STEPS[name](workspace, workspace.owner))
