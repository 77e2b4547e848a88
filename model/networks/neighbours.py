"""Labelled memes as evidence: a kernel logistic regression on how alike their pooled vectors are."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from model.networks.members import Inputs, Standardiser, pooled_vectors

# The picture counts most, since its encoder also reads the printed caption.
SHARES = {"picture": 0.5, "caption": 0.2, "words": 0.3}
KINDS = tuple(SHARES)
MAX_LANDMARKS = 3072
SHARPNESS = 2.0
PENALTY = 0.15


class Neighbours(nn.Module):
    """The members share the landmarks. Each has its own row of `votes`, fitted on its own training memes."""

    landmarks: Tensor
    votes: Tensor

    def __init__(self, input_widths: Mapping[str, int], landmarks: int, members: int) -> None:
        super().__init__()
        self.widths = [input_widths[kind] for kind in KINDS]
        self.standardiser = Standardiser(sum(self.widths))
        self.register_buffer("landmarks", torch.zeros(landmarks, sum(self.widths)))
        self.register_buffer("votes", torch.zeros(members, landmarks))

    def forward(self, inputs: Inputs) -> Tensor:
        """Logits (memes, members)."""
        return self.likeness(self.directions(pooled_vectors(inputs, KINDS))) @ self.votes.T

    def directions(self, vectors: Tensor) -> Tensor:
        """Unit vectors, whose dot product is the mean of the encoders' cosines, weighted by SHARES."""
        blocks = self.standardiser(vectors).split(self.widths, dim=1)
        return torch.cat(
            [normalize(b, dim=1) * share**0.5 for b, share in zip(blocks, SHARES.values(), strict=True)], 1
        )

    def likeness(self, directions: Tensor) -> Tensor:
        return torch.exp(SHARPNESS * (directions @ self.landmarks.T - 1))

    def stored(self) -> dict[str, Tensor]:
        return {**self.state_dict(), "landmarks": self.landmarks.half()}


class NeighbourFitter:
    """Does once what all folds share: choosing landmarks, and Nyström features of every meme."""

    def __init__(self, vectors: Tensor, input_widths: Mapping[str, int], members: int, seed: int) -> None:
        chosen = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(seed))[:MAX_LANDMARKS]
        self.neighbours = neighbours = Neighbours(input_widths, len(chosen), members)
        neighbours.standardiser.fit(vectors)
        directions = neighbours.directions(vectors)
        neighbours.landmarks = directions[chosen].half().float()
        # The jitter keeps repeated memes from making the matrix singular.
        self.root = torch.linalg.cholesky(neighbours.likeness(neighbours.landmarks) + 1e-2 * torch.eye(len(chosen)))
        self.features = torch.linalg.solve_triangular(self.root, neighbours.likeness(directions).T, upper=False).T

    def fit(self, member: int, labels: Tensor, offsets: Tensor, counts: Tensor) -> Tensor:
        """Learn what `offsets` (logits) miss, counting each meme `counts` times. Gives every meme's logit."""
        weights = torch.zeros(self.features.shape[1], requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=40, history_size=20, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            logits = offsets + self.features @ weights
            loss = binary_cross_entropy_with_logits(logits, labels, counts, reduction="sum")
            loss = loss + PENALTY / 2 * weights.square().sum()
            loss.backward()
            return loss.detach()

        optimizer.step(objective)
        fitted = weights.detach()
        self.neighbours.votes[member] = torch.linalg.solve_triangular(self.root.T, fitted[:, None], upper=True)[:, 0]
        return self.features @ fitted
