import json
import math
from dataclasses import replace

import pytest
import torch
from PIL import Image

from memeaudit.model.api.explanation import METHODS
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.attribution import explain
from memeaudit.model.errors import ModelError
from tests.standins import make_meme

CAPTION = "they  are\nVERMIN today"


def logit(proba):
    return math.log(proba / (1 - proba))


def red_corner(**others):
    picture = Image.new("RGB", (64, 64), (128, 128, 128))
    picture.paste((220, 20, 20), (48, 0, 64, 16))
    return MemeInput(CAPTION, "corner", lambda: picture, **others)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_explains_the_ensembles_own_score(scorer, method):
    meme = red_corner()
    explanation = explain(scorer, meme, method=method)
    assert explanation.proba == scorer.predict([meme])[0].proba
    assert explanation.baseline_proba == pytest.approx(scorer.predict([MemeInput("")])[0].proba, abs=1e-5)
    difference = logit(explanation.proba) - logit(explanation.baseline_proba)
    assert sum(explanation.modalities.values()) == pytest.approx(difference, abs=1e-4)
    assert [CAPTION[word.start : word.end] for word in explanation.words] == CAPTION.split()
    assert max(explanation.regions, key=lambda region: abs(region.score)).box == [0.75, 0, 1, 0.25]
    assert json.loads(json.dumps(explanation.as_dict())) == explain(scorer, meme, method=method).as_dict()


def test_a_words_score_is_what_removing_it_changes(scorer):
    whole, without = scorer.logits([make_meme("they are vermin"), make_meme("they are")])
    explanation = explain(scorer, make_meme("they are vermin"), method="occlusion")
    assert explanation.words[2].score == pytest.approx(whole - without, abs=0.01)


def test_quick_occlusion_runs_neither_side_of_siglip_again(scorer):
    explain(scorer, make_meme("the blank picture is encoded once for all"))
    meme, passes = replace(red_corner(), picture_key="just scored", caption="look they are all vermin"), []
    scorer.predict([meme])
    networks = [encoder.network.encoder for encoder in scorer.runtime.encoders[:2]]
    hooks = [network.register_forward_hook(lambda module, *_: passes.append(module)) for network in networks]
    quick, quick_passes = explain(scorer, meme), len(passes)
    exact = explain(scorer, meme, method="occlusion")
    for hook in hooks:
        hook.remove()
    assert (quick_passes, set(passes)) == (0, set(networks))
    assert quick.modalities == pytest.approx(exact.modalities, abs=1e-4)
    assert len({word.score for word in quick.words}) == 5


@pytest.mark.parametrize("method", ["shapley", "integrated-gradients"])
def test_the_additive_methods_converge(scorer, method):
    explanation = explain(scorer, make_meme("they are vermin", (200, 40, 40)), method=method)
    assert abs(explanation.convergence_error) < 0.1 * abs(sum(explanation.modalities.values()))


@pytest.mark.parametrize("method", ["shapley", "integrated-gradients"])
def test_the_words_add_up_to_the_text_share_from_the_named_baseline(scorer, method):
    explanation = explain(scorer, MemeInput("they are all vermin today"), method=method)
    assert sum(word.score for word in explanation.words) == pytest.approx(explanation.modalities["text"], rel=0.1)


def test_the_printed_caption_is_told_from_the_rest_of_the_picture(scorer):
    boxes = [(0.7, 0, 1, 0.3), (0, 0.8, 1, 1)]
    on_it, beside_it = (explain(scorer, red_corner(text_boxes=(box,)), method="occlusion") for box in boxes)
    assert on_it.printed_caption == pytest.approx(on_it.modalities["image"], abs=0.01)
    assert beside_it.printed_caption == pytest.approx(0, abs=0.01)
    assert explain(scorer, red_corner()).printed_caption is None


@pytest.mark.parametrize("method", METHODS)
def test_a_missing_part_has_no_share(scorer, method):
    no_picture, no_text = (explain(scorer, meme, method=method) for meme in (MemeInput("hate you"), make_meme("")))
    assert (no_picture.regions, no_text.words) == ([], [])
    assert (no_picture.modalities["image"], no_text.modalities["text"]) == pytest.approx((0, 0), abs=1e-5)
    assert explain(scorer, MemeInput(""), method=method).convergence_error == 0


def test_every_word_of_a_long_caption_is_listed_and_none_of_the_post(scorer):
    assert len(explain(scorer, make_meme("my kitten " * 50, post="look at it")).words) == 100


def test_random_weights_give_other_attributions(scorer):
    before = [word.score for word in explain(scorer, red_corner()).words]
    torch.manual_seed(0)
    for parameter in scorer.runtime.ensemble.parameters():
        parameter.data = torch.randn_like(parameter)
    assert [word.score for word in explain(scorer, red_corner()).words] != pytest.approx(before, abs=0.01)


def test_an_unknown_method_is_refused(scorer):
    with pytest.raises(ModelError, match="occlusion"):
        explain(scorer, red_corner(), method="saliency")
