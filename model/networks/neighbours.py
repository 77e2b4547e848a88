"""Labelled memes as evidence: a kernel logistic regression on how alike their pooled vectors are."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from memeaudit.model.networks.members import Inputs, Standardiser

# The picture counts most, since its encoder also reads the printed caption.
SHARES = {"picture": 0.5, "caption": 0.2, "words": 0.3}
MAX_LANDMARKS = 3072
SHARPNESS = 2.0
PENALTY = 0.15


def compared_kinds(network: Mapping[str, Any]) -> list[str]:
    """A member of one modality compares memes in that modality only."""
    return [kind for kind in SHARES if kind in network["input_widths"]]


class Neighbours(nn.Module):
    """The members share the landmarks. Each has its own row of `votes`, fitted on its own training memes."""

    landmarks: Tensor
    votes: Tensor
    category_votes: Tensor | None

    def __init__(self, network: Mapping[str, Any], landmarks: int, members: int) -> None:
        super().__init__()
        self.kinds = compared_kinds(network)
        self.widths = [network["input_widths"][kind] for kind in self.kinds]
        self.shares = [SHARES[kind] / sum(SHARES[each] for each in self.kinds) for kind in self.kinds]
        self.standardiser = Standardiser(sum(self.widths))
        self.register_buffer("landmarks", torch.zeros(landmarks, sum(self.widths)))
        self.register_buffer("votes", torch.zeros(members, landmarks))
        categories = network.get("categories")
        self.register_buffer("category_votes", torch.zeros(members, landmarks, categories) if categories else None)

    def forward(self, inputs: Inputs) -> Tensor:
        """(memes, members, 1 + categories), like each member's `outputs`."""
        similarity = self.kernel(self.directions(torch.cat([inputs[kind].values[:, 0] for kind in self.kinds], dim=1)))
        logits = (similarity @ self.votes.T)[..., None]
        if self.category_votes is None:
            return logits
        return torch.cat([logits, (similarity @ self.category_votes).transpose(0, 1)], dim=2)

    def directions(self, vectors: Tensor) -> Tensor:
        """Unit vectors, whose dot product is the mean of the encoders' cosines, weighted by SHARES."""
        blocks = self.standardiser(vectors).split(self.widths, dim=1)
        return torch.cat([normalize(b, dim=1) * share**0.5 for b, share in zip(blocks, self.shares, strict=True)], 1)

    def kernel(self, directions: Tensor) -> Tensor:
        return torch.exp(SHARPNESS * (directions @ self.landmarks.T - 1))

    def stored(self) -> dict[str, Tensor]:
        return {**self.state_dict(), "landmarks": self.landmarks.half()}


def choose_landmarks(memes: int, seed: int) -> Tensor:
    """Their positions among the memes."""
    return torch.randperm(memes, generator=torch.Generator().manual_seed(seed))[:MAX_LANDMARKS]


class NeighbourFitter:
    """Does once what all folds share: choosing landmarks, and Nyström features of every meme."""

    def __init__(self, vectors: Tensor, network: Mapping[str, Any], members: int, seed: int) -> None:
        self.chosen = chosen = choose_landmarks(len(vectors), seed)
        self.neighbours = neighbours = Neighbours(network, len(chosen), members)
        neighbours.standardiser.fit(vectors)
        directions = neighbours.directions(vectors)
        neighbours.landmarks = directions[chosen].half().float()
        # The jitter keeps repeated memes from making the matrix singular.
        self.root = torch.linalg.cholesky(neighbours.kernel(neighbours.landmarks) + 1e-2 * torch.eye(len(chosen)))
        self.features = torch.linalg.solve_triangular(self.root, neighbours.kernel(directions).T, upper=False).T

    def fit(self, member: int, labels: Tensor, offsets: Tensor, counts: Tensor) -> Tensor:
        """Learn what `offsets` (logits) miss, counting each meme `counts` times. Gives every meme's logit."""
        self.neighbours.votes[member], logits = self._regress(
            (), lambda own: binary_cross_entropy_with_logits(offsets + own, labels, counts, reduction="sum")
        )
        return logits

    def fit_categories(self, member: int, targets: Tensor) -> Tensor:
        """`targets` (memes, categories) say how much each meme counts for each. Gives logits of that shape."""
        assert self.neighbours.category_votes is not None
        self.neighbours.category_votes[member], logits = self._regress(
            targets.shape[1:], lambda own: -(targets * own.log_softmax(dim=1)).sum()
        )
        return logits

    def _regress(self, outputs: tuple[int, ...], loss_of: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The landmarks' votes and every meme's logits."""
        weights = torch.zeros(self.features.shape[1], *outputs, requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=40, history_size=20, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss = loss_of(self.features @ weights) + PENALTY / 2 * weights.square().sum()
            loss.backward()
            return loss.detach()

        optimizer.step(objective)
        fitted = weights.detach()
        votes = torch.linalg.solve_triangular(self.root.T, fitted.reshape(len(fitted), -1), upper=True)
        return votes.reshape(fitted.shape), self.features @ fitted
