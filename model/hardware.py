"""Where networks run, and at what precision."""

import logging
import os
from functools import cache

import torch

from memeaudit.model.errors import DeviceUnavailable

logger = logging.getLogger(__name__)


@cache
def device() -> torch.device:
    """The one that MEMEAUDIT_DEVICE names, else a GPU that works, else the CPU."""
    chosen = os.environ.get("MEMEAUDIT_DEVICE")
    name = chosen or ("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")
    try:
        # A card that is too old for this build of torch counts as available, and fails only when it computes.
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).sum().item()
    except Exception as error:  # Each backend fails with another class.
        problem = f"The device {name!r} cannot be used ({str(error).strip().partition(chr(10))[0]})."
        if chosen:
            raise DeviceUnavailable(
                f"{problem} Set MEMEAUDIT_DEVICE to cpu, cuda, cuda:1 or mps, or unset it."
            ) from error
        logger.warning("%s The CPU is used instead.", problem)
        name = "cpu"
    return torch.device(name)


def has_fused_optimizer() -> bool:
    return device().type in ("cpu", "cuda")


@cache
def fast_precision() -> torch.dtype:
    """bfloat16 where the processor computes in it: over three times as fast, and the features barely change."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device().type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
