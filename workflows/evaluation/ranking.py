"""Many versions in one table, on memes that none of them was trained on."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from memeaudit.db.memes import MemeFilter
from memeaudit.model.api.contract import Ability
from memeaudit.workflows import memes
from memeaudit.workflows.evaluation import comparison, formatting, measuring, reporting
from memeaudit.workflows.evaluation.comparison import AlignedEvaluations
from memeaudit.workflows.evaluation.measuring import ALL_MEMES
from memeaudit.workflows.models import registry, versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.progress import OnProgress, silent
from memeaudit.workflows.workspace import Workspace

RANKED_BY_DEFAULT = 10


def default_names(workspace: Workspace, user: Person) -> list[str]:
    """The newest that can score any meme, besides the active one."""
    require(user, Permission.TRAIN)
    return versions.names_with(workspace, Ability.NEW_INPUTS, Ability.PIXELS, active_too=False)[:RANKED_BY_DEFAULT]


def ranked(
    workspace: Workspace, user: Person, names: Sequence[str], chosen: MemeFilter = ALL_MEMES, **labels: Any
) -> AlignedEvaluations:
    """From stored predictions only. The active version comes first, named or not."""
    named = dict.fromkeys(versions.find(workspace, name).name for name in (None, *names))
    return comparison.align([measuring.evaluated(workspace, user, name, chosen, **labels) for name in named])


def rank(
    workspace: Workspace,
    user: Person,
    names: Sequence[str],
    chosen: MemeFilter = ALL_MEMES,
    *,
    on_progress: OnProgress = silent,
    **labels: Any,
) -> AlignedEvaluations:
    """Like `ranked`, but it scores first, which may import torch."""
    memes.check_names(workspace, chosen)
    before = ranked(workspace, user, names, chosen, **labels)
    measuring.score_unscored(workspace, before.unscored, on_progress)
    return ranked(workspace, user, names, chosen, **labels)


def report(workspace: Workspace, user: Person, ground: AlignedEvaluations) -> dict[str, Any]:
    """`versions` has the highest AUROC first, and each one's paired difference from the active one, its `reference`."""
    described, [reference, *_] = {each["name"]: each for each in registry.describe(workspace, user)}, ground.results
    lines = [
        {
            **reporting.report(result),
            "family": described[result.version.name]["family"],
            "variants": formatting.variants(described[result.version.name]),
            "auroc_difference": None if result is reference else asdict(comparison.auroc_gain(result, reference)),
        }
        for result in ground.results
    ]
    return {
        "n": len(reference.rows),
        "reference": reference.version.name,
        "left_out_as_trained_on": ground.seen,
        "not_scored": len({key for keys in ground.unscored.values() for key in keys}),
        "versions": sorted(lines, key=lambda line: -(line["auroc"] or 0)),
    }
