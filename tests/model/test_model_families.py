from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from sklearn.metrics import precision_recall_fscore_support
from torch import nn

from memeaudit.model.api.categories import NOT_HATEFUL, classes_of
from memeaudit.model.api.inputs import LabelledText, MemeInput
from memeaudit.model.api.recipe import FAMILIES, Recipe
from memeaudit.model.attribution import explain
from memeaudit.model.encoders.base import Tokens
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import ModelError
from memeaudit.model.metrics import auroc, summarise_classes
from memeaudit.model.networks.fusion import AutoFusion, GanFusion
from memeaudit.model.networks.uniter import Uniter
from memeaudit.model.storage.manifest import EncoderSpec, member_file, read_manifest
from memeaudit.model.training.combining import combine
from memeaudit.model.training.ensemble import train
from tests.standins import HATEFUL_WORDS, TINY_RECIPE, make_examples, make_meme

QUICK = {"folds": 2, "latent_width": 16}
LEARNING = {"folds": 2, "latent_width": 64, "neighbour_share": 0.0, "dropout": 0.0}
LEARNING |= {"epochs": 8, "batch_size": 8, "learning_rate": 0.01}


def with_categories(examples):
    """The category of a hateful meme follows its hateful word."""
    kinds = dict(zip(HATEFUL_WORDS, ["race", "race", "nationality", "nationality"], strict=True))
    return [replace(e, categories=tuple(kinds[w] for w in e.meme.words if w in kinds)) for e in examples]


def first_member(scorer):
    return load_file(member_file(scorer.folder, 0))


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_scores_and_explains(trained, family):
    # 34 memes in two folds end an epoch on a batch of one.
    scorer = trained(with_categories(make_examples(34)), family=family, categories="groups", **LEARNING)
    new = with_categories(make_examples(16, start=100))
    memes = [example.meme for example in new]
    assert auroc([example.label for example in new], scorer.logits(memes)) > 0.9
    assert (
        {score.category for score in scorer.predict(memes)}
        <= set(scorer.manifest.categories)
        == {"race", "nationality"}
    )

    odd = [MemeInput("vermin"), make_meme(""), make_meme("look", post="they are all filth " * 9)]
    assert scorer.logits(odd) == pytest.approx([scorer.logits([meme])[0] for meme in odd], abs=1e-4)
    explanation = explain(scorer, replace(memes[1], post="my monday"), method="integrated-gradients")
    assert [word.word for word in explanation.words] == memes[1].words
    assert any(abs(word.score) > 1e-6 for word in explanation.words) == (family != "picture-only")
    assert any(abs(region.score) > 1e-6 for region in explanation.regions) == (family != "text-only")
    for lacking in odd[:2]:
        assert len(explain(scorer, lacking, method="integrated-gradients").words) == len(lacking.words)


@pytest.mark.parametrize(("family", "unseen"), [("text-only", "image"), ("picture-only", "text")])
def test_a_baseline_has_one_modality_even_with_a_base_and_neighbours(trained, tiny_version, family, unseen):
    scorer = trained(make_examples(20, start=50), base=tiny_version, family=family, **QUICK)
    shares = explain(scorer, make_examples(2)[1].meme).modalities
    assert [name for name, share in shares.items() if abs(share) > 1e-5] == [{"image": "text", "text": "image"}[unseen]]


def test_the_post_and_the_caption_are_separate_inputs_and_are_both_forgotten(trained, tmp_path):
    swapped = [make_meme("kitten", post="vermin"), make_meme("vermin", post="kitten")]
    examples = [
        replace(e, meme=replace(swapped[e.label], caption=f"{swapped[e.label].caption} {i // 2}"))
        for i, e in enumerate(make_examples(24))
    ]
    scorer = trained(examples, family="concat", **LEARNING)
    in_post, in_caption = scorer.logits([MemeInput("", post="vermin"), MemeInput("vermin")])
    assert in_caption > in_post + 0.1
    explanation = explain(scorer, swapped[1])
    without_word = scorer.logits([swapped[1], replace(swapped[1], caption="")])
    assert explanation.words[0].score == pytest.approx(without_word[0] - without_word[1], abs=0.02)

    before = set((tmp_path / "features").rglob("*.npy"))
    scorer.predict([private := make_meme("look today", (1, 2, 3), post="my coffee")])
    scorer.runtime.cache.forget(private)
    assert set((tmp_path / "features").rglob("*.npy")) == before


@pytest.mark.parametrize("settings", [{"family": "text-only", **LEARNING}, {**QUICK, "neighbour_share": 1.0}])
def test_the_category_is_learnt_by_the_head_and_by_the_neighbours(trained, settings):
    examples = with_categories(make_examples(64))
    scorer = trained(examples, categories="groups", **settings)
    hateful = [example for example in with_categories(make_examples(24, start=200)) if example.label]
    suggested = [score.category for score in scorer.predict([example.meme for example in hateful])]
    assert np.mean([name in example.categories for name, example in zip(suggested, hateful, strict=True)]) > 0.8
    assert scorer.manifest.metrics["categories"]["n"] == 64


def test_families_mix_in_one_ensemble(trained, tmp_path):
    examples = with_categories(make_examples(24))
    parts = [trained(examples, "a", **QUICK), trained(examples, "b", family="gan-fusion", categories="groups", **QUICK)]
    folders = {"out_folder": tmp_path / "mix", "cache_folder": tmp_path / "features"}
    manifest = combine([part.folder for part in parts], examples, recipe=TINY_RECIPE, **folders)
    mix, meme = EnsembleModel(*folders.values()), make_meme("deport them")
    expected = manifest.bias + np.dot(manifest.parts, [part.logits([meme])[0] for part in parts])
    assert mix.logits([meme])[0] == pytest.approx(expected, abs=1e-4)
    assert mix.predict([meme])[0].category == parts[1].predict([meme])[0].category is not None
    assert len(explain(mix, meme).members) == 4


@pytest.mark.parametrize("family", ["uniter", "two-stream"])
def test_each_variant_changes_what_is_learnt(tiny_start, tmp_path, family):
    texts = [LabelledText(f"{word} {i}", (word,)) for word in HATEFUL_WORDS for i in range(3)]
    runs = [
        ({}, {}),
        ({"warm_up_epochs": 1}, {}),
        ({"warm_up_epochs": 1}, {"unlabelled": [make_meme("look today")]}),
        ({"text_to_picture_dropout": 0.5}, {}),
        ({}, {"auxiliary": texts}),
    ]
    found = set()
    for number, (settings, inputs) in enumerate(runs):
        folders = {"out_folder": tmp_path / str(number), "cache_folder": tmp_path / "features"}
        recipe = TINY_RECIPE.with_settings({**QUICK, "family": family, "neighbour_share": 0.0, **settings})
        train(make_examples(12), recipe=recipe, base=tiny_start, **inputs, **folders)
        found.add(EnsembleModel(*folders.values()).logits([make_meme("vermin")])[0])
    assert len(found) == len(runs)


@pytest.mark.parametrize("family", ["uniter", "auto-fusion"])
def test_cleaning_entities_and_tags_reach_the_members_and_cleaning_the_base(trained, tiny_version, family):
    switches = dict.fromkeys(("text_cleaning", "entities", "object_tags"), "on")
    scorer = trained(make_examples(12, start=50), base=tiny_version, family=family, **switches, **QUICK)
    assert {"entities", "tags"} <= scorer.manifest.network["input_widths"].keys()
    disguised, plain = scorer.logits([make_meme("they are filthhhhh"), make_meme("they are filth")])
    assert disguised == pytest.approx(plain, abs=1e-3)
    assert [word.word for word in explain(scorer, make_meme("all filthhhhh")).words] == ["all", "filthhhhh"]


def test_vgg_gives_what_its_layers_give_and_a_member_sees_through_it(trained, tiny_start, tmp_path):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 4, 3, padding=1), nn.ReLU()]
    for _ in range(5):
        layers += [nn.Conv2d(4, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    hidden = OrderedDict(fc1=nn.Conv2d(4, 32, 7), act1=nn.ReLU(), fc2=nn.Conv2d(32, 32, 1), act2=nn.ReLU())
    vgg = nn.Sequential(OrderedDict(features=nn.Sequential(*layers), pre_logits=nn.Sequential(hidden)))
    for weight in (each for each in vgg.parameters() if each.dim() > 1):
        nn.init.kaiming_normal_(weight)
    save_file(vgg.state_dict(), tmp_path / "model.safetensors")
    spec, start = EncoderSpec("vgg", str(tmp_path)), read_manifest(tiny_start)
    replace(start, encoders=[*start.encoders, spec]).write(tmp_path / "start")

    red = (torch.tensor([1.0, 0, 0]) - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    [found], expected = (
        open_encoder(spec).encode([make_meme("", (255, 0, 0))]),
        vgg(red[:, None, None].repeat(1, 224, 224)),
    )
    assert (found.flatten() - expected.flatten()).norm() < 0.05 * expected.norm()

    settings = {"family": "picture-only", "picture_encoder": "vgg", **LEARNING}
    scorer, new = trained(make_examples(16), base=tmp_path / "start", **settings), make_examples(8, start=16)
    assert [name for name in first_member(scorer) if name.startswith("projections.")][-1] == "projections.vgg.weight"
    assert auroc([e.label for e in new], scorer.logits([e.meme for e in new])) > 0.9
    assert any(region.score for region in explain(scorer, new[1].meme).regions)


@pytest.mark.parametrize("block", range(4))
def test_an_attention_dropout_touches_only_those_who_ask_in_its_block(block):
    size = {"width": 8, "layers": 1, "heads": 2, "inner_width": 8, "positions": 4, "region_width": 8, "dropout": 0.0}
    torch.manual_seed(0)
    uniter = Uniter(**size, attention_dropouts=[0.5 * (block == each) for each in range(4)])
    words, regions = (Tokens.stack([torch.randn(count, 8)]) for count in (4, 3))
    dropped, whole = (uniter.train(mode).attend(words, regions, every_token=True) for mode in (True, False))
    changed = ((dropped - whole).abs().amax(dim=-1) > 1e-5)[0].tolist()
    assert changed == [block < 2] * 4 + [block >= 2] * 3


def test_the_fusion_losses_are_the_papers():
    text, picture = torch.randn(2, 6, 8, generator=torch.Generator().manual_seed(0)).requires_grad_()
    auto = AutoFusion(8)
    rebuilt = auto.decoder(auto(text, picture))
    assert auto.loss().item() == pytest.approx((rebuilt - torch.cat([picture, text], 1)).square().mean().item())

    gan = GanFusion(8)
    gan(text, picture)
    (for_text, from_text, _), (for_picture, from_picture, _) = gan.discriminator_inputs
    value = sum(
        discriminator(real).sigmoid().log().mean() + (1 - discriminator(fake).sigmoid()).log().mean()
        for discriminator, real, fake in ((for_text, picture, from_text), (for_picture, text, from_picture))
    )
    assert gan.discriminator_loss().item() == pytest.approx(-value.item(), rel=1e-4)
    gan.discriminator_loss().backward()
    assert all(parameter.grad is None for parameter in gan.generators.parameters())
    assert torch.equal(gan.eval()(text, picture), gan(text, picture))


def test_the_discriminators_are_trained(trained):
    short, long = (
        first_member(trained(make_examples(12), str(epochs), family="gan-fusion", epochs=epochs, **QUICK))
        for epochs in (1, 2)
    )
    assert not torch.equal(short["fusion.discriminators.0.0.bias"], long["fusion.discriminators.0.0.bias"])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"family": "concat", "warm_up_epochs": 1}, "not concat"),
        ({"family": "text-only", "object_tags": "on"}, "no object tags"),
        ({"family": "picture-only", "entities": "on"}, "no entities"),
        ({"picture_encoder": "vgg"}, "not uniter"),
        ({"picture_to_text_dropout": 0.1}, "Set layers to 2"),
        ({"categories": ""}, "must be a name"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, cause):
    with pytest.raises(ModelError, match=cause):
        Recipe(**settings).check_run(on_checkpoints=False, auxiliary=False)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1, max_size=20))
def test_macro_figures_are_scikit_learns(rows):
    true, predicted = zip(*rows, strict=True)
    theirs = precision_recall_fscore_support(true, predicted, labels=sorted({*true}), average="macro", zero_division=0)
    ours = summarise_classes(true, predicted, resamples=0)
    assert [ours[name].value for name in ("precision", "recall", "f1")] == pytest.approx(theirs[:3])


def test_the_multi_class_task_joins_the_score_and_the_category():
    named = [(), ("race", "sex"), (), ("race",)]
    found = classes_of([0, 1, 1, 1], named, [True, True, True, False], ["race", "sex", "sex", "race"])
    assert found == ([0, 1, 3], [NOT_HATEFUL, "sex", "race"], ["race", "sex", NOT_HATEFUL])
