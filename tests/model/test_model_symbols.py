import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from benchmarks.starter_symbols import fit_detector, read_symbols, unit_vectors
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.storage.manifest import STARTER_FOLDER, SYMBOLS_FILE, read_manifest
from tests.standins import make_examples, make_meme

SYMBOL = make_meme("look kitten", (20, 250, 20))
PLAIN = make_meme("look kitten", (40, 30, 200))
HATEFUL = make_meme("look vermin", (200, 40, 40))


@pytest.fixture
def with_symbol(tiny_version, tmp_path):
    """The tiny version, for which a green picture is a hate symbol."""
    folder = shutil.copytree(tiny_version, tmp_path / "with-symbol")
    manifest = read_manifest(folder)
    pictures = unit_vectors(manifest.encoders[0], [SYMBOL, *(e.meme for e in make_examples(140))], tmp_path)
    ordinary = pictures[1:]
    # What no ordinary picture has any of, but for a little noise.
    _, _, axes = torch.linalg.svd(ordinary)
    own = pictures[:1] - pictures[:1] @ axes[:3].T @ axes[:3]
    save_file(fit_detector(own, 0 * own, ordinary, manifest.threshold).state_dict(), folder / SYMBOLS_FILE)
    replace(manifest, symbols=["green"]).write(folder)
    return EnsembleModel(folder, tmp_path / "features")


def test_a_symbol_flags_a_meme_with_kind_words_and_its_absence_excuses_nothing(with_symbol, scorer):
    memes = [SYMBOL, PLAIN, HATEFUL]
    symbol, plain, _ = with_symbol.predict(memes)
    assert min(symbol.proba, *symbol.members) > 0.99 > scorer.predict(memes)[0].proba
    assert plain.proba < with_symbol.threshold
    assert (with_symbol.logits(memes) >= scorer.logits(memes)).all()


def test_gradients_credit_the_picture_with_the_symbol(with_symbol):
    words, regions = (torch.ones(1, n, requires_grad=True) for n in (2, len(with_symbol.regions(SYMBOL))))
    [logit] = with_symbol.masked_logits(SYMBOL, words, regions)
    logit.backward()
    assert logit.item() == pytest.approx(with_symbol.logits([SYMBOL])[0], rel=0.05)
    assert regions.grad.abs().sum() > 100 * words.grad.abs().sum()


def test_a_version_built_on_it_still_knows_the_symbol(with_symbol, trained):
    built = trained(make_examples(start=100), base=with_symbol.folder)
    shutil.rmtree(with_symbol.folder)
    symbol, plain = built.predict([SYMBOL, PLAIN])
    assert plain.proba < built.threshold < 0.99 < symbol.proba


def test_lost_symbols_are_damage(with_symbol):
    (with_symbol.folder / SYMBOLS_FILE).unlink()
    with pytest.raises(ModelError, match="damaged"):
        with_symbol.predict([PLAIN])


def test_a_manifest_of_the_first_format_scores_as_it_did(scorer, tmp_path):
    file = shutil.copytree(scorer.folder, tmp_path / "old") / "manifest.json"
    stored = json.loads(file.read_text()) | {"format": 1}
    del stored["symbols"]
    file.write_text(json.dumps(stored))
    assert EnsembleModel(file.parent, tmp_path).predict([HATEFUL]) == scorer.predict([HATEFUL])


def test_the_starter_was_built_with_the_listed_symbols():
    assert read_manifest(STARTER_FOLDER).symbols == list(read_symbols())
