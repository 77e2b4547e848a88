"""Importing the checkpoints of Lippe et al. (2020), or upstream's pretrained UNITER."""

import json
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor

from memeaudit.model.encoders.catalogue import REGIONS, WORD_PIECES
from memeaudit.model.encoders.text import WordPieceEncoder
from memeaudit.model.errors import ModelError
from memeaudit.model.networks.architectures import build_member
from memeaudit.model.storage.files import write_atomically
from memeaudit.model.storage.manifest import MANIFEST_FILE, EncoderSpec, Manifest, member_file

HEAD_WIDTH = 64
VOCABULARY = 28_996
_PREFIXES = re.compile(r"^(module\.)?(uniter_model\.|uniter\.|bert\.)?")
_LAYER = r"encoder\.layer\.(\d+)\."
_NAMES = {
    r"embeddings\.word_embeddings": "word_pieces",
    r"embeddings\.position_embeddings": "uniter.positions",
    r"embeddings\.token_type_embeddings": "uniter.token_types",
    r"embeddings\.LayerNorm": "uniter.text_norm",
    r"img_embeddings\.img_linear": "uniter.feature_projection",
    r"img_embeddings\.img_layer_norm": "uniter.feature_norm",
    r"img_embeddings\.pos_linear": "uniter.box_projection",
    r"img_embeddings\.pos_layer_norm": "uniter.box_norm",
    r"img_embeddings\.LayerNorm": "uniter.region_norm",
    _LAYER + r"attention\.self\.(query|key|value)": r"uniter.layers.\1.\2",
    _LAYER + r"attention\.output\.dense": r"uniter.layers.\1.attended",
    _LAYER + r"attention\.output\.LayerNorm": r"uniter.layers.\1.attention_norm",
    _LAYER + r"intermediate\.dense": r"uniter.layers.\1.expand",
    _LAYER + r"output\.dense": r"uniter.layers.\1.contract",
    _LAYER + r"output\.LayerNorm": r"uniter.layers.\1.output_norm",
    r"pooler\.dense": "uniter.pooler",
    r"linear": "uniter.head",
}
_HEAD = ("uniter.head.weight", "uniter.head.bias")


def import_checkpoints(path: Path, out_folder: Path, *, tokenizer: EncoderSpec = WORD_PIECES) -> Manifest:
    """`path` is a folder of `*_fold_K.pt` files, or one checkpoint. Only tensors are read; no code in a file is run.

    Members are averaged on logits with equal weights. A file with no classifier gives a `start_only` version.
    """
    files = _checkpoint_files(path)
    if (out_folder / MANIFEST_FILE).exists():
        raise ModelError(f"{out_folder} holds another version already.")
    config = _read_config(files[0].parent / "config.json")
    shapes = []
    try:
        for index, file in enumerate(files):
            weights = _read_weights(file)
            headless = _HEAD[0] not in weights
            network = _network(weights, config, file)
            shapes.append((network, headless))
            if shapes[-1] != shapes[0]:
                raise ModelError(f"{file.name} is another kind or size of network than {files[0].name}.")
            write_atomically(member_file(out_folder, index), save(_checked(weights, network, file)))
    except BaseException:
        for index in range(len(files)):
            member_file(out_folder, index).unlink(missing_ok=True)
        raise
    manifest = Manifest(
        family="uniter",
        members=len(files),
        encoders=[tokenizer, REGIONS],
        network=network,
        weights=[1 / len(files)] * len(files),
        needs_regions=True,
        start_only=headless,
        data={"checkpoints": [file.name for file in files]},
    )
    manifest.write(out_folder)
    return manifest


def _checkpoint_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ModelError(f"There is no file or folder {path}.")
    files = list(path.glob("*.pt"))
    folds = [
        (match[1], int(match[2]), file) for file in files if (match := re.fullmatch(r"(.*)_fold_(\d+)", file.stem))
    ]
    if folds:
        return [file for _, _, file in sorted(folds)]
    if len(files) == 1:
        return files
    raise ModelError(f"{path} holds no checkpoints named like meme_fold_0.pt. Name such a folder, or one .pt file.")


def _read_config(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{file} is not a JSON object.") from error


def _read_weights(file: Path) -> dict[str, Tensor]:
    if not file.stat().st_size:
        raise ModelError(f"{file.name} is damaged: it is empty.")
    try:
        stored = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{file.name} was refused: it holds code or other objects besides tensors, or is no checkpoint. "
            "Nothing in it was run."
        ) from error
    except Exception as error:  # A cut or foreign file fails in many ways, deep inside torch.
        raise ModelError(f"{file.name} is damaged, or is not a PyTorch checkpoint.") from error
    if isinstance(stored, Mapping):
        stored = stored.get("model_state_dict", stored)
    if not isinstance(stored, Mapping):
        raise ModelError(f"{file.name} does not hold named tensors.")
    weights = {}
    for name, value in stored.items():
        module, _, leaf = _PREFIXES.sub("", str(name)).rpartition(".")
        for theirs, ours in _NAMES.items():
            if isinstance(value, Tensor) and (match := re.fullmatch(theirs, module)):
                leaf = {"gamma": "weight", "beta": "bias"}.get(leaf, leaf)
                weights[f"{match.expand(ours)}.{leaf}"] = value.detach().float().contiguous().clone()
    return weights


def _network(weights: Mapping[str, Tensor], config: Mapping[str, Any], file: Path) -> dict[str, Any]:
    """Sizes come from the tensors. Only the number of attention heads cannot be read from them."""
    try:
        vocabulary, width = weights["word_pieces.weight"].shape
        positions, _ = weights["uniter.positions.weight"].shape
        inner_width, _ = weights["uniter.layers.0.expand.weight"].shape
        _, region_width = weights["uniter.feature_projection.weight"].shape
    except (KeyError, ValueError) as error:
        raise ModelError(f"{file.name} is not a UNITER checkpoint: its embeddings or layers are missing.") from error
    if vocabulary < VOCABULARY or positions < WordPieceEncoder.max_tokens:
        raise ModelError(f"{file.name} was not made for bert-base-cased's {VOCABULARY:,} word pieces and 60 positions.")
    heads = config.get("num_attention_heads", 0 if width % HEAD_WIDTH else width // HEAD_WIDTH)
    if not isinstance(heads, int) or heads < 1 or width % heads:
        raise ModelError(f"Put the model's config.json, with the right num_attention_heads, beside {file.name}.")
    layers = len({name.split(".")[2] for name in weights if name.startswith("uniter.layers.")})
    for setting, found in (("hidden_size", width), ("num_hidden_layers", layers), ("hidden_act", "gelu")):
        if config.get(setting, found) != found:
            raise ModelError(f"config.json gives {setting} as {config[setting]}, but {file.name} needs {found}.")
    return {
        "architecture": "paper-uniter",
        "vocabulary": vocabulary,
        "width": width,
        "layers": layers,
        "heads": heads,
        "inner_width": inner_width,
        "positions": positions,
        "region_width": region_width,
        "dropout": 0.1,
    }


def _checked(weights: dict[str, Tensor], network: Mapping[str, Any], file: Path) -> dict[str, Tensor]:
    if _HEAD[0] not in weights:
        drawn = torch.randn(1, network["width"], generator=torch.Generator().manual_seed(0)) * 0.02
        weights |= dict(zip(_HEAD, (drawn, torch.zeros(1)), strict=True))
    for name in _HEAD:
        if name in weights and weights[name].shape[:1] == (2,):  # Two classes under a softmax are one logit.
            weights[name] = weights[name][1:] - weights[name][:1]
    with torch.device("meta"):
        wanted = build_member(network).state_dict()
    for name, shape in wanted.items():
        if name not in weights or weights[name].shape != shape.shape:
            raise ModelError(f"{file.name} is not a whole UNITER checkpoint: {name} is missing or has the wrong shape.")
        if not weights[name].isfinite().all():
            raise ModelError(f"{file.name} is damaged: {name} holds values that are not numbers.")
    return {name: weights[name] for name in wanted}
