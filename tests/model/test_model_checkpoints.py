import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from memeaudit.formats.regions import RegionFolder
from memeaudit.model.api.explanation import METHODS
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.attribution import explain
from memeaudit.model.ensembles.checkpoints import import_checkpoints
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.errors import MissingRegions, ModelError
from memeaudit.model.metrics import auroc
from memeaudit.model.storage.manifest import read_manifest
from memeaudit.model.training.combining import combine
from tests.standins import TINY_RECIPE, make_examples

PARITY = Path(__file__).parents[3] / "shared" / "data" / "uniter-parity"
WIDTH, FEATURES = 8, 24


def authors_weights(prefix="uniter_model.", *, head=True):
    """Random tensors under the names of the authors' code."""
    layer = "encoder.layer.0."
    linear = {"img_embeddings.img_linear": FEATURES, "img_embeddings.pos_linear": 7, "pooler.dense": WIDTH}
    for name in ("self.query", "self.key", "self.value", "output.dense"):
        linear[f"{layer}attention.{name}"] = WIDTH
    linear |= {f"{layer}intermediate.dense": WIDTH, f"{layer}output.dense": WIDTH}
    norms = ["embeddings.LayerNorm", f"{layer}attention.output.LayerNorm", f"{layer}output.LayerNorm"]
    norms += [f"img_embeddings.{name}" for name in ("img_layer_norm", "pos_layer_norm", "LayerNorm")]
    weights = {f"{name}.weight": torch.randn(WIDTH, inputs) * 0.3 for name, inputs in linear.items()}
    weights |= {f"{name}.weight": torch.ones(WIDTH) for name in norms}
    weights |= {f"{name}.bias": torch.zeros(WIDTH) for name in [*linear, *norms]}
    for name, rows in (("word", 28_996), ("position", 64), ("token_type", 2)):
        weights[f"embeddings.{name}_embeddings.weight"] = torch.randn(rows, WIDTH)
    weights = {prefix + name: value for name, value in weights.items()}
    return weights | ({"linear.weight": torch.randn(1, WIDTH), "linear.bias": torch.zeros(1)} if head else {})


@pytest.fixture
def source(tmp_path):
    torch.manual_seed(0)
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"num_attention_heads": 2}))
    return folder


@pytest.fixture
def imported(source, tiny_start, tmp_path):
    def run():
        tokenizer = replace(read_manifest(tiny_start).encoders[2], kind="word-pieces")
        import_checkpoints(source, tmp_path / "imported", tokenizer=tokenizer)
        return EnsembleModel(tmp_path / "imported", tmp_path / "features")

    return run


@pytest.fixture
def folds(source, imported):
    for fold in (0, 1):
        torch.save({"model_state_dict": authors_weights()}, source / f"meme_fold_{fold}.pt")
    return imported()


@pytest.fixture
def examples(tmp_path):
    made = []
    for i, example in enumerate(make_examples(24, start=100)):
        corners = torch.rand(3 + i % 4, 2) / 2
        regions = {"features": torch.randn(len(corners), FEATURES) + 2 * example.label - 1}
        save_file({**regions, "boxes": torch.cat([corners, corners + 0.4], 1)}, tmp_path / example.key)
        made.append(replace(example, meme=replace(example.meme, regions_file=tmp_path / example.key)))
    return made


@pytest.mark.skipif(not PARITY.exists(), reason="needs the reference's outputs")
def test_parity_with_the_authors_code(tmp_path):
    import_checkpoints(PARITY, tmp_path / "version")
    memes = []
    for row in map(json.loads, (PARITY / "dev.jsonl").read_text().splitlines()):
        (tmp_path / row["id"]).write_bytes(RegionFolder(PARITY / "features").find(row["id"], None).to_safetensors())
        memes.append(MemeInput(row["text"].upper(), regions_file=tmp_path / row["id"]))
    scores = EnsembleModel(tmp_path / "version", tmp_path / "features").predict(memes)
    for fold in range(3):
        rows = csv.DictReader((PARITY / f"meme_fold_{fold}_dev_preds.csv").read_text().splitlines())
        assert [score.members[fold] for score in scores] == pytest.approx([float(r["proba"]) for r in rows], abs=1e-5)


def test_members_are_averaged_on_logits_and_padding_is_not_attended_to(folds, examples):
    memes = [example.meme for example in examples]
    assert folds.logits(memes) == pytest.approx(folds.runtime.member_logits(memes).mean(axis=1), abs=1e-5)
    assert folds.logits(memes)[0] == pytest.approx(folds.logits(memes[:1])[0], abs=1e-5)


def test_a_meme_without_regions_gets_a_message(folds, trained):
    with pytest.raises(MissingRegions, match="--features"):
        folds.predict([MemeInput("look")])
    with pytest.raises(MissingRegions, match="40 of the 40"):
        trained(make_examples(), base=folds.folder)


@pytest.mark.parametrize("method", METHODS)
def test_checkpoints_explain_by_their_own_regions(folds, examples, method):
    explanation = explain(folds, replace(examples[1].meme, text_boxes=((0, 0, 1, 0.5),)), method=method)
    assert len(explanation.regions) == 4
    assert all(part.score for part in explanation.regions + explanation.words)
    assert explanation.printed_caption


def test_checkpoints_fine_tune(folds, examples, trained):
    tuned = trained(examples, base=folds.folder, fine_tuning_rate=0.03, epochs=10)
    assert tuned.manifest.needs_regions
    assert auroc([e.label for e in examples], tuned.logits([e.meme for e in examples])) > 0.95


def test_checkpoints_gain_a_category_head_and_lose_it_again(folds, examples, trained):
    named = [replace(example, categories=("ab"[i // 2 % 2],)) for i, example in enumerate(examples)]
    tuned = trained(named, base=folds.folder, folds=2, categories="groups", picture_to_text_dropout=0.2)
    assert tuned.predict([examples[0].meme])[0].category in ("a", "b")
    assert trained(named, "again", base=tuned.folder, folds=2).predict([examples[0].meme])[0].category is None


def test_checkpoints_combine_with_a_version_that_reads_pictures(folds, examples, tiny_version, tmp_path):
    combine(
        [folds.folder, tiny_version], examples, recipe=TINY_RECIPE, out_folder=tmp_path / "mix", cache_folder=tmp_path
    )
    assert len(explain(EnsembleModel(tmp_path / "mix", tmp_path), examples[0].meme).members) == 5


def test_upstreams_weights_start_a_run_but_do_not_score(source, imported, examples, trained):
    weights = {name: value.half() for name, value in authors_weights("uniter.", head=False).items()}
    torch.save({**weights, "itm_output.weight": torch.zeros(2, WIDTH)}, source / "uniter-base.pt")
    start = imported()
    with pytest.raises(ModelError, match="no classifier"):
        start.predict([examples[0].meme])
    assert len(trained(examples, base=start.folder).predict([examples[0].meme])[0].members) == 3


def test_a_file_that_holds_code_is_refused_and_not_run(source, imported, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"model_state_dict": authors_weights()}, source / "meme_fold_0.pt")
    torch.save({"model_state_dict": Touches()}, source / "meme_fold_1.pt")
    with pytest.raises(ModelError, match=r"meme_fold_1\.pt was refused"):
        imported()
    assert not (tmp_path / "ran").exists()
    assert not list((tmp_path / "imported").iterdir())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda weights: {f"other.{name}": value for name, value in weights.items()}, "not a UNITER checkpoint"),
        (lambda weights: {n: value for n, value in weights.items() if "pooler" not in n}, "pooler.weight is missing"),
        (lambda weights: {**weights, "linear.bias": torch.tensor([torch.nan])}, "not numbers"),
        (lambda weights: [1, 2], "named tensors"),
    ],
)
def test_a_partial_checkpoint_is_refused(source, imported, spoil, message):
    torch.save(spoil(authors_weights()), source / "meme_fold_0.pt")
    with pytest.raises(ModelError, match=message):
        imported()


def test_an_empty_folder_or_file_is_refused(source, imported):
    with pytest.raises(ModelError, match="no checkpoints"):
        imported()
    (source / "meme_fold_0.pt").touch()
    with pytest.raises(ModelError, match="damaged"):
        imported()
