"""A cache that is damaged, or cannot be written, costs only time."""

import pytest
from numba.core.caching import IndexDataCacheFile

from pymc_forest.kernels import compile


def triple(x):
    return 3 * x


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(compile, "cache_directory", lambda: tmp_path)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: bytes(len(b))]
)
def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path, suffix, damage):
    compile.kernel(triple)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert compile.kernel(triple)(2) == 6
    assert (again := compile.kernel(triple))(3) == 9
    assert again.stats.cache_hits


def test_a_full_disk_does_not_stop_a_kernel(monkeypatch):
    def refuse(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert compile.kernel(triple)(2) == 6
