"""The steps of a training run. `model.training` puts them together."""
