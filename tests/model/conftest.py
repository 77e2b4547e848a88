import pytest

from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.training.ensemble import train
from tests.standins import TINY_RECIPE, make_tiny_ensemble


@pytest.fixture(scope="session")
def tiny_version(tmp_path_factory):
    return make_tiny_ensemble(tmp_path_factory.mktemp("model") / "tiny")


@pytest.fixture(scope="session")
def tiny_start(tiny_version):
    """The tiny encoders with no members."""
    return tiny_version.with_name("tiny-encoders")


@pytest.fixture
def scorer(tiny_version, tmp_path):
    return EnsembleModel(tiny_version, tmp_path / "features")


@pytest.fixture
def trained(tiny_start, tmp_path):
    """Train a version with some settings changed, and give its scorer."""

    def run(examples, name="version", *, base=tiny_start, pairs=(), on_progress=lambda progress: None, **settings):
        folders = {"out_folder": tmp_path / name, "cache_folder": tmp_path / "features"}
        recipe = TINY_RECIPE.with_settings(settings)
        train(examples, pairs=pairs, recipe=recipe, base=base, on_progress=on_progress, **folders)
        return EnsembleModel(*folders.values())

    return run
