"""The fusion modules of Sahu et al. (2021). Each joins a text's vector and a picture's, both (memes, width)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm, binary_cross_entropy_with_logits, mse_loss

NOISE = 0.01
SLOPE = 0.2


class Fusion(nn.Module):
    """Concatenation, which has no loss of its own."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fused_width = 2 * width

    def forward(self, text: Tensor, picture: Tensor) -> Tensor:
        return torch.cat([picture, text], dim=1)

    def loss(self) -> Tensor | float:
        """J_F of the last forward pass in training."""
        return 0.0


class AutoFusion(Fusion):
    """The code of an autoencoder, which must give both vectors back (equation 2)."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.fused_width = width
        self.encoder = _compressor(width)
        self.decoder = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2 * width))

    def forward(self, text: Tensor, picture: Tensor) -> Tensor:
        joined = super().forward(text, picture)
        fused = self.encoder(joined)
        if self.training:
            # With a gradient through the target, the encoders could make it constant.
            self.error = mse_loss(self.decoder(fused), joined.detach())
        return fused

    def loss(self) -> Tensor:
        return self.error


class GanFusion(Fusion):
    """For each modality a generator whose output must pass for the other modality's vector (equation 1)."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.fused_width = width
        self.generators = nn.ModuleList(_generator(width) for _ in range(2))
        self.discriminators = nn.ModuleList(_discriminator(width) for _ in range(2))
        self.joiner = _compressor(width)

    def forward(self, text: Tensor, picture: Tensor) -> Tensor:
        generated = [
            generator(own + NOISE * torch.randn_like(own) if self.training else own)
            for generator, own in zip(self.generators, (text, picture), strict=True)
        ]
        if self.training:
            self.discriminator_inputs = list(zip(self.discriminators, generated, (picture, text), strict=True))
        return self.joiner(torch.cat(generated, dim=1))

    def loss(self) -> Tensor:
        """The generators' side, in the non-saturating form."""
        return torch.stack(
            [_gan_loss(discriminator(fake), real=True) for discriminator, fake, _ in self.discriminator_inputs]
        ).sum()

    def discriminator_loss(self) -> Tensor:
        losses = [
            _gan_loss(discriminator(real.detach()), real=True) + _gan_loss(discriminator(fake.detach()), real=False)
            for discriminator, fake, real in self.discriminator_inputs
        ]
        return torch.stack(losses).sum()


class _BatchNorm(nn.BatchNorm1d):
    """Works on the batch of one that may end an epoch, and after the few updates that twenty labels give."""

    def forward(self, vectors: Tensor) -> Tensor:
        measuring = self.training and len(vectors) > 1
        assert self.num_batches_tracked is not None
        if measuring:
            self.num_batches_tracked += 1
        momentum = max(0.1, 1 / max(1, int(self.num_batches_tracked))) if measuring else 0.0
        return batch_norm(vectors, self.running_mean, self.running_var, self.weight, self.bias, measuring, momentum)


def _compressor(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, width), nn.ReLU())


def _generator(width: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(width, 2 * width), _BatchNorm(2 * width), nn.LeakyReLU(SLOPE)),
        *(nn.Linear(2 * width, 2 * width), _BatchNorm(2 * width), nn.LeakyReLU(SLOPE)),
        nn.Linear(2 * width, width),
    )


def _discriminator(width: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(width, width), nn.LeakyReLU(SLOPE)),
        *(nn.Linear(width, width), nn.LeakyReLU(SLOPE)),
        nn.Linear(width, 1),
    )


def _gan_loss(logits: Tensor, *, real: bool) -> Tensor:
    return binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))


FUSIONS = {"concat": Fusion, "auto-fusion": AutoFusion, "gan-fusion": GanFusion}
