"""What a member may learn besides the labels (Lippe et al. 2020, 5.1 and 7). These heads are dropped afterwards."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

from memeaudit.model.encoders.base import Tokens
from memeaudit.model.hardware import device
from memeaudit.model.networks.members import Member, SmallUniter
from memeaudit.model.training.table import FeatureTable

MASKED_SHARE = 0.15
_MASKED = {"words": "words", "cells": "picture"}


class AuxiliaryTask(nn.Module):
    """Classifying the texts of `table`. Each row of `targets` (texts, classes) sums to 1."""

    def __init__(self, member: Member, table: FeatureTable, targets: np.ndarray) -> None:
        super().__init__()
        self.table, self.targets = table, torch.as_tensor(targets, dtype=torch.float32, device=device())
        self.head = nn.Linear(member.text_width, targets.shape[1], device=device())

    def loss(self, member: Member, size: int, random: np.random.Generator) -> Tensor:
        rows = random.integers(len(self.targets), size=size)
        return cross_entropy(self.head(member.summarise_text(self.table.batch(rows))), self.targets[rows.tolist()])


class WarmUpTasks(nn.Module):
    """Masked words, masked regions and picture-text matching. A masked token's features are to be given back."""

    def __init__(self, member: SmallUniter, table: FeatureTable) -> None:
        super().__init__()
        width, self.table = member.summary_width, table
        self.decoders = nn.ModuleDict({name: nn.Linear(width, table.widths[kind]) for name, kind in _MASKED.items()})
        self.matcher = nn.Linear(width, 1)
        self.to(device())

    def loss(self, member: SmallUniter, rows: np.ndarray) -> Tensor:
        # The second half of the memes get their neighbours' pictures, and count for matching only.
        whole = (len(rows) + 1) // 2
        others = np.r_[rows[:whole], np.roll(rows, 1)[whole:]]
        inputs = self.table.batch(rows, pictures_from=others)
        matching = torch.as_tensor(rows == others, device=device())
        streams = member.standardised_streams(inputs)
        masked, hidden = dict(streams), {}
        for name in _MASKED:
            values, mask = streams[name]
            hidden[name] = mask & (torch.rand(mask.shape, device=device()) < MASKED_SHARE)
            masked[name] = Tokens(values * ~hidden[name][..., None], mask)
        summary, states = member.token_states(masked)
        loss = binary_cross_entropy_with_logits(self.matcher(summary)[:, 0], matching.float())
        targets = member.standardised_streams(inputs, with_dropout=False)
        for name, decoder in self.decoders.items():
            if (counted := hidden[name] & matching[:, None]).any():
                loss = loss + mse_loss(decoder(states[name][counted]), targets[name].values[counted])
        return loss
