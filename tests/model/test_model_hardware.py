import pytest
import torch

from memeaudit.model import hardware
from memeaudit.model.errors import DeviceUnavailable

choose_device = hardware.device.__wrapped__


@pytest.fixture(autouse=True)
def failing_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("This GPU works.")
    monkeypatch.delenv("MEMEAUDIT_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


def test_a_gpu_that_cannot_compute_gives_way_to_the_cpu(caplog):
    assert choose_device().type == "cpu"
    assert "'cuda' cannot be used" in caplog.text


def test_a_chosen_device_is_used_and_no_other_is_tried(monkeypatch, caplog):
    monkeypatch.setenv("MEMEAUDIT_DEVICE", "cpu")
    assert choose_device().type == "cpu"
    assert not caplog.text


@pytest.mark.parametrize("name", ["cuda", "toaster", "meta"])
def test_a_chosen_device_that_cannot_compute_is_an_error(monkeypatch, name):
    monkeypatch.setenv("MEMEAUDIT_DEVICE", name)
    with pytest.raises(DeviceUnavailable, match=f"'{name}' cannot be used.*MEMEAUDIT_DEVICE"):
        choose_device()
