"""Memes' vectors on disk, in Lance data sets. Each change is a new version that appears whole or not at all."""

import os
from collections.abc import Sequence
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

# Rows outside the index are compared one by one.
MOST_UNINDEXED = 1_024
ROWS_IN_A_PARTITION = 1_000
_ROWS_IN_A_FILE = 4_096
_CACHE_BYTES = 16 * 2**20
_SEARCHES_END_WITHIN = timedelta(minutes=1)


@cache
def _lance() -> tuple[Any, Any]:
    """The library, which a small workspace never needs, and the cache that all data sets share."""
    os.environ.setdefault("LANCE_LOG", "error")
    import lance

    return lance, lance.Session(index_cache_size_bytes=_CACHE_BYTES, metadata_cache_size_bytes=_CACHE_BYTES // 4)


def _open(path: Path) -> Any:
    lance, session = _lance()
    return lance.dataset(path, session=session)


def _column(vectors: np.ndarray) -> Any:
    import pyarrow as pa

    # Lance builds its index three times as fast from 32 bits as from 16.
    return pa.FixedSizeListArray.from_arrays(vectors.astype(np.float32).ravel(), vectors.shape[1])


def _is_made(path: Path) -> bool:
    return any(path.glob("_versions/*.manifest"))


class VectorIndex:
    """One data set for each width of vector. Any number of processes may search, and one at a time may change it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def nearest(self, vectors: np.ndarray, *, count: int, partitions: int) -> set[int]:
        """The keys that are among the `count` nearest to any of `vectors`, roughly, from so many `partitions`."""
        path = self._folder / str(vectors.shape[1])
        if not _is_made(path):
            return set()
        version, rows = _open(path).version, vectors.astype(np.float32)
        return {key for row in rows for key in _nearest(path, version, row.tobytes(), count, partitions)}

    def put(self, keys: Sequence[int], vectors: np.ndarray) -> None:
        import pyarrow as pa

        path, rows = self._folder / str(vectors.shape[1]), pa.table({"key": keys, "vector": _column(vectors)})
        self.remove(keys)
        _lance()[0].write_dataset(rows, path, mode="append" if _is_made(path) else "create")

    def remove(self, keys: Sequence[int]) -> None:
        """Their bytes stay until `purge`."""
        for data in self._data_sets():
            data.delete(f"key IN ({', '.join(map(str, keys))})")

    def tidy(self) -> None:
        """Bring new rows into the index, once there are enough."""
        for data in self._data_sets():
            indexed = sum(index.num_rows_indexed for index in data.describe_indices())
            if (waiting := data.count_rows() - indexed) >= MOST_UNINDEXED:
                data.optimize.compact_files(target_rows_per_fragment=_ROWS_IN_A_FILE)
                if waiting > indexed:
                    _train(data)
                else:
                    data.optimize.optimize_indices(num_indices_to_merge=1)
            data.cleanup_old_versions(_SEARCHES_END_WITHIN, delete_unverified=True)

    def purge(self) -> None:
        """Rewrite every file that holds a removed vector, and the index that was trained on it."""
        for data in self._data_sets():
            data.optimize.compact_files(target_rows_per_fragment=_ROWS_IN_A_FILE, materialize_deletions_threshold=0)
            if data.count_rows() >= MOST_UNINDEXED:
                _train(data)
            else:
                for index in data.describe_indices():
                    data.drop_index(index.name)
            data.cleanup_old_versions(timedelta(0), delete_unverified=True)

    def _data_sets(self) -> list[Any]:
        return [_open(path) for path in self._folder.glob("*") if _is_made(path)]


def _train(data: Any) -> None:
    """An inverted file of RaBitQ codes, one bit for each number."""
    partitions = max(1, data.count_rows() // ROWS_IN_A_PARTITION)
    data.create_index(
        "vector", "IVF_RQ", replace=True, num_partitions=partitions, num_bits=1, sample_rate=32, max_iters=10
    )


@lru_cache(maxsize=1_024)  # A card stays leased for many requests.
def _nearest(path: Path, _version: int, vector: bytes, count: int, partitions: int) -> list[int]:
    wanted = _column(np.frombuffer(vector, np.float32)[None]).flatten()
    query = {"column": "vector", "q": wanted, "k": count, "nprobes": partitions}
    return list(_open(path).to_table(columns=["key", "_distance"], nearest=query)["key"].to_pylist())
