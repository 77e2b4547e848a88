import os
import pickle

import numpy as np
import pytest
from numpy.lib import format as npy
from safetensors.numpy import load

from memeaudit.formats.errors import InputError
from memeaudit.formats.regions import RegionFolder

FEATURES = np.random.default_rng(0).random((2, 2048), dtype=np.float32)
PIXELS = np.array([[0, 10, 100, 50], [50, 25, 200, 100]], dtype=np.float32)
SHARES = [[0, 0.1, 0.5, 0.5], [0.25, 0.25, 1, 1]]
INFO = {"bbox": PIXELS, "image_width": np.int64(200), "image_height": 100, "objects": np.arange(2)}


def write_pair(folder, info, protocol=3):
    np.save(folder / "01235.npy", FEATURES)
    with (folder / "01235_info.npy").open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
        file.write(pickle.dumps(np.array(info), protocol).replace(b"cnumpy._core", b"cnumpy.core"))


def check(regions):
    stored = load(regions.to_safetensors())
    np.testing.assert_allclose(stored["features"], FEATURES, atol=1e-3)
    np.testing.assert_allclose(stored["boxes"], SHARES, atol=1e-3)


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_the_authors_pair_of_files_is_found_by_padded_id(tmp_path, protocol):
    write_pair(tmp_path, INFO, protocol)
    check(RegionFolder(tmp_path).find("1235", None))
    assert RegionFolder(tmp_path).find("99", "img/99.png") is None


def test_both_extractors_archives_are_found_by_the_pictures_name(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=FEATURES, bbox=PIXELS, image_w=200, image_h=100, info=INFO)
    np.savez(tmp_path / "b.npz", features=FEATURES.astype("float16"), norm_bb=np.pad(SHARES, ((0, 0), (0, 2))))
    for name in "ab":
        check(RegionFolder(tmp_path).find("1", f"img/{name}.png"))


def test_pickled_code_is_refused_and_never_run(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_pair(tmp_path, INFO | {"objects": Code()})
    with pytest.raises(InputError, match="holds code"):
        RegionFolder(tmp_path).find("1235", None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"bbox": PIXELS}, "lack x"),
        ({"x": FEATURES[:, :5], "bbox": PIXELS}, "2048"),
        ({"x": FEATURES, "bbox": PIXELS[:1]}, "boxes of the shape"),
        ({"x": FEATURES * np.nan, "bbox": PIXELS}, "not numbers"),
        ({"x": np.array({}), "bbox": PIXELS}, "damaged"),
    ],
)
def test_unfit_features_are_refused_with_the_cause(tmp_path, members, cause):
    np.savez(tmp_path / "1.npz", image_w=200, image_h=100, **members)
    with pytest.raises(InputError, match=cause):
        RegionFolder(tmp_path).find("1", None)
