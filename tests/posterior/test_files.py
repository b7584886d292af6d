"""Whatever goes wrong, the previous file stays whole."""

import os
import resource
import signal
import subprocess
import sys

import pytest

import pymc_forest as pmf
from pymc_forest.posterior.saving.files import check_writable, replacing
from tests.workflow import fitted


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "fit.nc").write_text("old")
    return path


def assert_untouched(old):
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_finished_file_replaces_the_old_one_and_keeps_its_permissions(old):
    old.chmod(0o600)
    with replacing(old) as draft:
        draft.write_text("new")
        assert old.read_text() == "old"
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o600)
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("mode", "private", "final"), [(0o640, False, 0o640), (0o644, True, 0o600)]
)
def test_a_draft_is_never_more_readable_than_its_file(old, mode, private, final):
    old.chmod(mode)
    with replacing(old, private=private) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o777 == 0o600
    assert old.stat().st_mode & 0o777 == final


def test_ctrl_c_while_saving(old, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        fitted("tree").save(old)
    signal.signal(signal.SIGINT, before)
    assert_untouched(old)


def test_a_disk_that_fills_while_saving(old):
    fit, limits = fitted("tree"), resource.getrlimit(resource.RLIMIT_FSIZE)
    fit.save(old)  # whatever has to be compiled and cached first
    old.write_text("old")
    old.with_name("fit.rows.nc").unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(pmf.InputError, match=r"Cannot write .* earlier file is unchanged"):
            fit.save(old)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_untouched(old)


def test_a_crash_while_writing(old):
    script = """
import os, signal, sys
from pymc_forest.posterior.saving.files import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    crashed = subprocess.run([sys.executable, "-c", script, old], check=False)
    assert crashed.returncode == -signal.SIGKILL
    assert old.read_text() == "old"


def test_a_link_is_written_through(old):
    (link := old.with_name("link.nc")).symlink_to(old)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert old.read_text() == "new"


@pytest.mark.parametrize("name", ["字" * 80 + ".nc", "~$book.nc"])
def test_any_legal_name_can_be_written(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with replacing(name) as draft:
        draft.write_text("new")
    assert (tmp_path / name).read_text() == "new"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/fit.nc", "folder does not exist"),
        ("absent/", "folder does not exist"),
        (".", "is a folder"),
        ("x" * 300, "too long"),
    ],
)
def test_an_unwritable_path_is_reported(old, name, cause):
    with pytest.raises(pmf.InputError, match=cause):
        check_writable(f"{old.parent}/{name}")
    assert_untouched(old)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_under_another_name(old, link):
    link(old, other := old.with_name("other"))
    with pytest.raises(pmf.InputError, match="also an input"):
        check_writable(other, ["{" + "not a path" * 100 + "}", old])
