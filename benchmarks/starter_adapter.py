"""Low-rank tuning (LoRA, Hu et al. 2021) of a text encoder, so that a few megabytes can teach it what hate is."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear

from memeaudit.model.hardware import has_fused_optimizer

RANK = 16
BATCH_SIZE = 32
LEARNING_RATE = 1e-3
CONTINUING_RATE = 7e-4
HEAD_SAMPLE = 512


class LoraLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        device = layer.weight.device
        self.down = nn.Parameter(torch.randn(RANK, layer.in_features, device=device) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, RANK, device=device))

    def forward(self, states: Tensor) -> Tensor:
        return self.layer(states) + linear(linear(states, self.down.to(states.dtype)), self.up.to(states.dtype))


def tune_adapter(
    network: nn.Module,
    pooled: Callable[[list[str]], Tensor],
    sentences: Sequence[str],
    labels: Sequence[int],
    *,
    out_file: Path,
    epochs: int,
    on_step: Callable[[int, int, float], None],
    start: Path | None = None,
) -> None:
    """Tune `network` in place, so that `pooled(sentences)`, which runs it, separates the labels.

    `on_step` gets the steps done, their total and the loss. `start` is an adapter to go on from.
    """
    torch.manual_seed(0)
    adapted = {
        name: LoraLinear(layer)
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear) and name.startswith("encoder.")
    }
    for name, layer in adapted.items():
        network.set_submodule(name, layer)
    sample = pooled([sentences[0]])
    head = nn.Linear(sample.shape[1], 1, device=sample.device)
    factors = {f"{name}.{side}": getattr(layer, side) for name, layer in adapted.items() for side in ("up", "down")}
    if start:
        with torch.no_grad():
            for name, stored in load_file(start).items():
                factors[name].copy_(stored)
            # An adapter is stored without its head, and a random one would undo what it has learnt.
            some = torch.randperm(len(sentences))[:HEAD_SAMPLE].tolist()
            probe = LogisticRegression(C=0.1).fit(pooled([sentences[i] for i in some]).cpu(), [labels[i] for i in some])
            head.load_state_dict({"weight": torch.tensor(probe.coef_), "bias": torch.tensor(probe.intercept_)})
    trained = [*factors.values(), *head.parameters()]
    optimizer = torch.optim.AdamW(trained, CONTINUING_RATE if start else LEARNING_RATE, fused=has_fused_optimizer())
    batches = [batch for _ in range(epochs) for batch in _batches_of_like_length(sentences)]
    warmup = len(batches) // 20 + 1
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup, 1 - step / len(batches))
    )
    targets = torch.tensor(labels, dtype=torch.float32, device=sample.device)
    for step, batch in enumerate(batches, 1):
        loss = binary_cross_entropy_with_logits(head(pooled([sentences[i] for i in batch]))[:, 0], targets[batch])
        loss.backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        on_step(step, len(batches), loss.item())
    save_file({name: factor.detach().half().cpu() for name, factor in factors.items()}, out_file)


def _batches_of_like_length(sentences: Sequence[str]) -> list[list[int]]:
    order = sorted(torch.randperm(len(sentences)).tolist(), key=lambda i: len(sentences[i].split()))
    batches = [order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE)]
    return [batches[i] for i in torch.randperm(len(batches))]
