"""The tiny encoder knows no words, so a test paints the picture in which it sees a description."""

import io

import torch
from PIL import Image
from torch.nn.functional import normalize

from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.workflows.signals import matching


def picture_of(workspace, description):
    matcher = matching.matcher(workspace)
    encoder, direction = open_encoder(matcher.picture), torch.from_numpy(matcher.directions([description])[0])
    pixels = torch.zeros(1, 3, encoder.side, encoder.side, requires_grad=True)
    optimizer = torch.optim.Adam([pixels], 0.2)
    for _ in range(30):
        optimizer.zero_grad()
        vector = encoder.network(pixels.tanh().to(encoder.network.dtype)).pooler_output.float()
        (-normalize(vector)[0] @ direction).backward()
        optimizer.step()
    out = io.BytesIO()
    Image.fromarray(((pixels[0].detach().tanh() + 1) * 127.5).byte().permute(1, 2, 0).numpy()).save(out, "PNG")
    return out.getvalue()
