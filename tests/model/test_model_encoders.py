import json
import threading
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

from memeaudit.model.api.contract import Ability
from memeaudit.model.attribution import explain
from memeaudit.model.encoders.base import Encoder, encode_cached
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.encoders.implementations import IMPLEMENTATIONS, Implementation
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.metrics import auroc
from memeaudit.model.storage.brief_cache import BriefCache, drop_expired
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import EncoderSpec, read_manifest
from tests.standins import make_examples, make_meme, make_tiny_encoders


class HashedWords(Encoder):
    modality = "text"
    preprocessing = "counts"

    def encode(self, memes):
        rows = [torch.eye(64)[[zlib.crc32(word.encode()) % 64 for word in ["", *meme.words]]] for meme in memes]
        return [torch.cat([row.sum(dim=0, keepdim=True), row[:16]]) for row in rows]


@pytest.fixture
def hashed_start(tiny_start, tmp_path, monkeypatch):
    monkeypatch.setitem(IMPLEMENTATIONS, "hashed", Implementation("words", f"{__name__}:HashedWords", False))
    start = read_manifest(tiny_start)
    replace(start, encoders=[*start.encoders[:2], EncoderSpec("words", implementation="hashed")]).write(tmp_path / "h")
    return tmp_path / "h"


@pytest.mark.parametrize("family", ["uniter", "text-only"])
def test_an_encoder_without_gradients_trains_scores_and_is_explained(trained, hashed_start, family):
    model, new = trained(make_examples(), base=hashed_start, family=family), make_examples(16, start=100)
    assert model.manifest.network["input_widths"]["words"] == 64
    assert auroc([e.label for e in new], model.logits([e.meme for e in new])) > 0.9
    assert Ability.GRADIENTS not in model.abilities
    words = explain(model, make_meme("look vermin")).words
    assert max(words, key=lambda word: word.score).word == "vermin"
    with pytest.raises(ModelError, match="Choose from quick-occlusion, occlusion, shapley"):
        explain(model, new[0].meme, method="integrated-gradients")


def test_what_an_implementation_cannot_serve_is_named(trained, hashed_start, tmp_path):
    with pytest.raises(ModelError, match="need the default words encoder"):
        trained(make_examples(), base=hashed_start, entities="on")
    del IMPLEMENTATIONS["hashed"]
    with pytest.raises(ModelError, match="no words encoder 'hashed'"):
        EnsembleModel(hashed_start, tmp_path)


def test_a_manifest_that_names_no_implementation_keeps_its_encoders_and_cache_keys(tiny_start, tmp_path):
    stored = json.loads((tiny_start / "manifest.json").read_text())
    for spec in stored["encoders"]:
        del spec["implementation"]
    (tmp_path / "manifest.json").write_text(json.dumps(stored))
    spec, cache, meme = read_manifest(tmp_path).encoders[1], FeatureCache(tmp_path), make_meme("look")
    encode_cached(open_encoder(spec), [meme], cache)
    key = f"EncoderSpec(kind='caption', name={spec.name!r}, revision=None, adapter=None) lower case, 64 tokens, pooled"
    assert cache.read(meme, "text", key) is not None


def test_threads_that_open_encoders_at_once_share_one_network_of_each(tmp_path):
    specs, together = make_tiny_encoders(tmp_path), threading.Barrier(6)

    def load(spec):
        together.wait()
        return open_encoder(spec).network

    with ThreadPoolExecutor(6) as pool:
        networks = list(pool.map(load, 2 * specs))
    assert networks[:3] == networks[3:]
    assert torch.get_default_dtype() == torch.float32


def test_an_estimate_that_hides_nothing_of_a_picture_is_its_own_output(tmp_path):
    encoder, meme = open_encoder(make_tiny_encoders(tmp_path)[0]), make_meme("look")
    for weights in encoder.network.head.parameters():  # A new network's biases are all zero.
        weights += 0.2 * torch.randn(weights.shape, generator=torch.Generator().manual_seed(0))
    [estimate] = encoder.estimate(meme, [replace(meme, hidden=((0, 0, 0, 0),))], FeatureCache(tmp_path))
    tolerance = 1e-4 if encoder.network.dtype == torch.float32 else 0.2
    torch.testing.assert_close(estimate, encoder.encode([meme])[0], atol=tolerance, rtol=0)


def test_features_leave_the_memory_of_an_idle_worker():
    cache, features = BriefCache(1, seconds=0), torch.zeros(1)
    cache.put("meme", features)
    features = weakref.ref(features)
    assert features() is not None
    drop_expired()
    assert features() is None
