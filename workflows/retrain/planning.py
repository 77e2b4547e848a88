"""What a person asks of a run, and what the run would use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from memeaudit.db.tables.versions import Version, VersionKind
from memeaudit.formats.datasets.columns import HATE
from memeaudit.model.api.categories import check_categories, learnable
from memeaudit.model.api.contract import Ability
from memeaudit.model.api.inputs import Example, MemeInput, check_labels
from memeaudit.model.api.recipe import NO_CATEGORIES, PRESETS, Recipe
from memeaudit.model.errors import ModelError
from memeaudit.model.language import lexicon
from memeaudit.model.storage.manifest import read_manifest
from memeaudit.workflows.datasets.categories import categories_by_meme
from memeaudit.workflows.datasets.model_labels import with_model_labels
from memeaudit.workflows.datasets.selection import TrainingSet, select_auxiliary, select_for_training
from memeaudit.workflows.datasets.snapshots import CURRENT, label_view
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Permission, Person, require
from memeaudit.workflows.second_opinion import choice
from memeaudit.workflows.workspace import Workspace


@dataclass(frozen=True)
class TrainingRequest:
    """What a person asks of a run. It is plain data, so that a job can hold it.

    With `combine`, those versions are weighed and no member is trained. `base` is the version to build on; without
    one, `default_base` chooses, unless `from_scratch`. `auxiliary` holds texts, each with its classes.
    `meanings` says which labels to learn from, where they mean different things. `second_opinions` adds the second
    opinion's answers on undecided memes, as model-labelled examples.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    preset: str = "default"
    name: str | None = None
    labels: str = CURRENT
    snapshot: str | None = None
    base: str | None = None
    from_scratch: bool = False
    combine: Sequence[str] = ()
    auxiliary: Sequence[Sequence[Any]] = ()
    meanings: Sequence[str] = ()
    second_opinions: bool = False

    @property
    def recipe(self) -> Recipe:
        return PRESETS[self.preset].with_settings(self.settings)


@dataclass(frozen=True)
class TrainingPlan:
    """`parents` holds the base, or the versions to combine."""

    recipe: Recipe
    parents: list[Version]
    selection: TrainingSet

    @property
    def obstacle(self) -> str | None:
        """Why nothing can be learnt from the selection."""
        if question := self.selection.meanings.question:
            return question
        try:
            check_labels([Example(str(m.key), MemeInput(""), m.label, str(m.group)) for m in self.selection.memes])
        except ModelError as error:
            left_out = "; ".join(f"{count:,} {why}" for why, count in self.selection.summary()["left_out"].items())
            return f"{error} Left out: {left_out}." if left_out else str(error)
        try:
            if self.recipe.categories != NO_CATEGORIES:
                check_categories((meme.categories for meme in self.selection.memes), self.recipe.categories)
        except ModelError as error:
            return f"{error} Tick categories while reviewing, or name a column that was imported."
        return None

    def checked(self) -> TrainingPlan:
        if obstacle := self.obstacle:
            raise UserError(obstacle)
        return self


def default_base(db: Session, family: str = Recipe.family) -> Version:
    """The checkpoints that the active version is or was tuned from, else the newest starter.

    Never an earlier run, since every run learns from all labels again.
    """
    version = versions.active(db)
    while version.kind == VersionKind.TRAINED and version.about.get("base"):
        version = versions.named(db, version.about["base"])
    if version.kind == VersionKind.CHECKPOINTS and family == Recipe.family:
        return version
    return db.scalars(
        select(Version).where(Version.kind == VersionKind.STARTER).order_by(Version.key.desc()).limit(1)
    ).one()


def preview(workspace: Workspace, user: Person, order: TrainingRequest) -> TrainingPlan:
    """What a run would use now."""
    require(user, Permission.TRAIN)
    with workspace.read() as db:
        return plan_run(workspace, db, order)


def plan_run(workspace: Workspace, db: Session, order: TrainingRequest) -> TrainingPlan:
    recipe = order.recipe
    versions.check_name(db, order.name)
    if "on" in (recipe.text_cleaning, recipe.entities):
        lexicon.require_extra()
    if len(set(order.combine)) < len(order.combine):
        raise UserError("Name each version to combine only once.")
    if order.from_scratch and order.base:
        raise UserError("A run starts either from a base or from scratch.")
    if order.combine:
        parents = [versions.require_ability(versions.named(db, name), Ability.RETRAINING) for name in order.combine]
    elif order.from_scratch:
        parents = []
    else:
        parents = [versions.named(db, order.base) if order.base else default_base(db, recipe.family)]
    manifests = [read_manifest(versions.folder_of(workspace, parent)) for parent in parents]
    recipe.check_run(on_checkpoints=any(each.holds_checkpoints for each in manifests), auxiliary=bool(order.auxiliary))
    if order.auxiliary:
        usable = select_auxiliary(db, order.auxiliary)
        check_categories((row.classes for row in usable), "the auxiliary task", "texts")
    view = label_view(db, order.labels, order.snapshot)
    needs_regions = any(each.needs_regions for each in manifests)
    choose = partial(select_for_training, db, view, needs_regions=needs_regions)
    selection = choose(meanings=order.meanings)
    if order.combine and selection.meanings.question:
        # The choice was made when these versions were trained.
        learnt = [name for parent in parents for name in (parent.about.get("data") or {}).get("meanings", ())]
        selection = choose(meanings=[name for name in learnt if name in selection.meanings.available] or [HATE])
    if recipe.categories != NO_CATEGORIES:
        selection = _with_categories(selection, categories_by_meme(db, view, recipe.categories, for_training=True))
    if order.second_opinions and not order.combine:
        selection = with_model_labels(db, view, selection, choice.chosen(db), needs_regions=needs_regions)
    return TrainingPlan(recipe, parents, selection)


def _with_categories(selection: TrainingSet, named: dict[int, tuple[str, ...]]) -> TrainingSet:
    known = learnable(named.get(meme.key, ()) for meme in selection.memes)
    kept = {key: tuple(name for name in names if name in known) for key, names in named.items()}
    return replace(selection, memes=[replace(meme, categories=kept.get(meme.key, ())) for meme in selection.memes])
