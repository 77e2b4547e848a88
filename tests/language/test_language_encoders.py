from dataclasses import replace

import pytest
import torch

from memeaudit.model.api.inputs import GRID_BOXES, MemeInput
from memeaudit.model.encoders.base import Mask, encode_cached
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.encoders.language import entities_spec, tags_spec
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import Manifest, read_manifest
from tests.standins import make_meme


def cleaned(spec):
    return replace(spec, cleaned=True)


@pytest.fixture
def specs(tiny_ensemble):
    return {spec.kind: spec for spec in read_manifest(tiny_ensemble).encoders}


@pytest.mark.parametrize("kind", ["words", "caption"])
def test_a_cleaned_encoder_reads_through_a_disguise_and_keeps_its_own_cache(specs, kind, tmp_path):
    cache, plain, cleaning = FeatureCache(tmp_path), open_encoder(specs[kind]), open_encoder(cleaned(specs[kind]))
    memes = [MemeInput("they are v3rm1n"), MemeInput("they are vermin")]
    disguised, meant = encode_cached(plain, memes, cache)
    assert not torch.equal(disguised, meant)
    for row in encode_cached(cleaning, memes, cache):
        torch.testing.assert_close(row, meant)
    for meme in memes:
        cache.forget(meme)
    assert not list(tmp_path.rglob("*.npy"))


def test_cleaned_words_fade_with_the_words_that_they_came_from(specs):
    meme = MemeInput("#lovemonday h a t e you", post="f1lth")
    meant = MemeInput("[hashtag] love monday [/hashtag] hate you filth")
    keep, kept = torch.tensor([[0.1, 0, 0, 1, 1, 0.7, 0.2]]), torch.tensor([[0.1, 0.1, 0.1, 0.1, 0.5, 0.7, 0.2]])
    torch.testing.assert_close(
        open_encoder(cleaned(specs["words"])).encode_masked(meme, Mask(keep)),
        open_encoder(specs["words"]).encode_masked(meant, Mask(kept)),
    )


def test_each_entity_is_a_token_that_fades_with_its_word(specs):
    encoder, meme = open_encoder(entities_spec(specs["words"])), MemeInput("they h4te coffee")
    whole, empty = encoder.encode([meme, MemeInput("")])
    assert whole.any(dim=1).tolist() == [True, True, True, True, False]
    assert whole[0, -1] < 0
    assert not empty.any()
    keep = torch.tensor([[1.0, 0.0, 1.0]], requires_grad=True)
    [faded] = encoder.encode_masked(meme, Mask(keep))
    assert faded.any(dim=1).tolist() == [True, True, False, True, False]
    assert torch.autograd.grad(faded.sum(), keep)[0].all()


def test_tags_come_from_the_cached_picture_vector(specs, tmp_path):
    cache, meme = FeatureCache(tmp_path), make_meme("look")
    encoder = open_encoder(tags_spec(specs["picture"], ["kitten", "coffee"]))
    encode_cached(open_encoder(specs["picture"]), [meme], cache)
    unreadable = MemeInput("look", meme.picture_key, lambda: pytest.fail("The picture was read again."))
    [tokens] = encode_cached(encoder, [unreadable], cache)
    assert tokens.any(dim=1).tolist() == [True, True, True, False, False, False]
    keep = torch.ones(1, len(GRID_BOXES), requires_grad=True)
    [faded] = encoder.encode_masked(meme, Mask(keep, torch.tensor(GRID_BOXES)))
    torch.testing.assert_close(faded.half(), tokens, atol=2e-3, rtol=0.05)
    assert torch.autograd.grad(faded.sum(), keep)[0].any()
    [other] = encode_cached(open_encoder(tags_spec(specs["picture"], ["sunshine"])), [meme], cache)
    assert not torch.equal(other, tokens)


def test_a_version_records_its_vocabulary(specs, tmp_path):
    wanted = [tags_spec(specs["picture"], ["noose", "burning cross"]), cleaned(specs["words"])]
    Manifest("uniter", 0, encoders=wanted).write(tmp_path)
    assert read_manifest(tmp_path).encoders == wanted
