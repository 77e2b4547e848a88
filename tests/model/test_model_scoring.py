import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.starter_adapter import tune_adapter
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.encoders.embedder import Embedder
from memeaudit.model.encoders.text import WordEncoder
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.networks.ensemble import Ensemble
from memeaudit.model.storage.manifest import STARTER_FOLDER, read_manifest
from tests.standins import make_examples, make_meme

RED = (200, 40, 40)


def test_new_memes_are_scored_by_what_was_learnt(scorer):
    hateful, benign = scorer.predict([make_meme("you vermin", RED), make_meme("you kitten")])
    assert hateful.proba > scorer.manifest.threshold > benign.proba
    assert len(hateful.members) == scorer.manifest.members == len(set(hateful.members))


def test_a_score_does_not_depend_on_its_batch(scorer, tiny_version, tmp_path):
    meme, long = make_meme("hate"), make_meme("look " * 900)
    [alone] = scorer.predict([meme])
    together = EnsembleModel(tiny_version, tmp_path / "other").predict([long, meme, MemeInput("")])
    assert together[1].proba == pytest.approx(alone.proba, abs=0.005)


@pytest.mark.parametrize("caption", ["", " \n", "🐀 𝓱𝓪𝓽𝓮 [SEP] <s>", "\ud800 \x00", "\u200b"])
def test_odd_or_missing_parts_are_scored(scorer, caption):
    assert all(0 < score.proba < 1 for score in scorer.predict([MemeInput(caption), make_meme(caption)]))


def test_the_post_counts(scorer):
    plain, with_post = scorer.predict([make_meme("look"), make_meme("look", post="deport the vermin")])
    assert with_post.proba != plain.proba


def test_a_cached_picture_is_not_opened_again_until_forgotten(scorer):
    opened = []
    meme = MemeInput("look", "key", lambda: opened.append(1) or Image.new("RGB", (9, 9), RED))
    first = scorer.predict([meme, meme])
    assert scorer.predict([meme, meme]) == first
    assert len(opened) == 1
    scorer.runtime.cache.forget(meme)
    assert not list(scorer.runtime.cache.folder.rglob("*.npy"))


def test_pictures_with_no_key_are_not_taken_for_each_other(scorer):
    memes = [replace(make_meme("look", colour), picture_key=None) for colour in (RED, RED[::-1])]
    assert len({score.proba for score in scorer.predict([*memes, MemeInput("look")])}) == 3


def test_a_damaged_cache_is_rebuilt(scorer):
    first = scorer.predict([make_meme("look")])
    for size, file in zip((0, 20, 140), scorer.runtime.cache.folder.rglob("*.npy"), strict=True):
        file.write_bytes(file.read_bytes()[:size])
    assert scorer.predict([make_meme("look")]) == first


def test_like_memes_have_like_vectors(scorer, tmp_path):
    embedder = Embedder(*scorer.manifest.encoders[:2], tmp_path)
    vectors = embedder.embed([make_meme("vermin", RED), make_meme("vermin", (190, 45, 40)), make_meme("my coffee")])
    assert np.linalg.norm([*vectors, embedder.embed_query("coffee")], axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]


@pytest.mark.parametrize("file", ["manifest.json", "member-1.safetensors", "neighbours.safetensors"])
def test_a_damaged_version_gives_a_message(tiny_version, tmp_path, file):
    folder = shutil.copytree(tiny_version, tmp_path / "copy")
    (folder / file).write_text("{}")
    with pytest.raises(ModelError, match="damaged"):
        EnsembleModel(folder, tmp_path).predict([make_meme("look")])


def test_an_adapter_gives_the_encoder_what_it_was_tuned_to(tiny_start, tmp_path):
    spec, examples = read_manifest(tiny_start).encoders[2], make_examples(64)
    memes, tuned = [example.meme for example in examples], WordEncoder(spec)
    before, losses = tuned.encode(memes[:1])[0], []
    tune_adapter(
        tuned.network,
        lambda texts: torch.stack([row[0] for row in tuned.encode([MemeInput(text) for text in texts])]),
        [meme.caption for meme in memes],
        [example.label for example in examples],
        out_file=tmp_path / "adapter.safetensors",
        epochs=40,
        on_step=lambda done, total, loss: losses.append(loss),
    )
    adapted = WordEncoder(spec)
    adapted.adapter_file = tmp_path / "adapter.safetensors"
    [merged] = adapted.encode(memes[:1])
    assert losses[-1] < 0.8 * losses[0]
    assert (merged - tuned.encode(memes[:1])[0]).abs().max() < 0.1 * (merged - before).abs().max()


def test_the_starter_is_small_pinned_and_opens():
    assert sum(file.stat().st_size for file in STARTER_FOLDER.iterdir()) <= 25_000_000
    manifest = Ensemble(STARTER_FOLDER).manifest
    assert all(len(spec.revision) == 40 and not spec.name.startswith("/") for spec in manifest.encoders)
    assert (STARTER_FOLDER / manifest.encoders[2].adapter).is_file()
