"""Memory and threads keep within the limits of a container or a batch job, here simulated."""

import sys
from types import SimpleNamespace

import proclimits
import psutil
import pytest

import pymc_forest as pmf
from pymc_forest.memory import available_memory
from pymc_forest.threads import usable_cores
from tests.workflow import example, quick_fit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")

CORES, FREE = 16, 50_000_000
OWN = "slurm/job/step"
PLACES = ["", "slurm/job", OWN]  # a container's root, a group above the process, and its own


class Groups:
    """A tree of control groups, of version 1 or 2, with no limits until some are set."""

    def __init__(self, root, version):
        self.root, self.version = root, version
        (root / OWN).mkdir(parents=True)
        for place in PLACES:
            self.limit_memory(place, {1: 2**63 - 4096, 2: "max"}[version])
            self.limit_cores(place, {1: -1, 2: "max"}[version])

    def write(self, place, files):
        for name, text in files[self.version].items():
            (self.root / place / name).write_text(f"{text}\n")

    def limit_memory(self, place, limit, used=0, cached=0):
        first = {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used}
        first["memory.stat"] = f"total_inactive_file {cached}"
        second = {"memory.max": limit, "memory.current": used}
        second["memory.stat"] = f"inactive_file {cached}"
        self.write(place, {1: first, 2: second})

    def limit_cores(self, place, quota):
        """Allow ``quota`` microseconds of work in every 1,000."""
        first = {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 1000}
        self.write(place, {1: first, 2: {"cpu.max": f"{quota} 1000"}})


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def groups(request, tmp_path, monkeypatch):
    version, root = request.param, tmp_path / "groups"
    member, mount = {
        1: ("1:cpu,memory", "cgroup cgroup rw,cpu,memory"),
        2: ("0:", "cgroup2 cgroup2 rw"),
    }[version]
    for name, text in {
        "_PROC_SELF_CGROUP": f"{member}:/{OWN}",
        "_PROC_SELF_MOUNTINFO": f"30 20 0:30 / {root} rw - {mount}",
        "_PROC_MEMINFO": "MemTotal: 100000 kB",
        "_SYS_CPU_ONLINE": f"0-{CORES - 1}",
    }.items():
        (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(f"proclimits._cgroup.{name}", tmp_path / name)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: range(CORES))
    proclimits.clear_cache()
    yield Groups(root, version)
    proclimits.clear_cache()


@pytest.mark.usefixtures("groups")
def test_without_limits_the_whole_machine_is_used():
    assert (available_memory(), usable_cores()) == (FREE, CORES)


@pytest.mark.parametrize("place", PLACES)
def test_a_group_has_its_limit_less_what_is_in_use_and_cannot_be_dropped(groups, place):
    groups.limit_memory(place, 9000, used=8000, cached=500)
    assert available_memory() == 1500


def test_the_group_with_least_room_decides(groups):
    groups.limit_memory(OWN, 5000, used=1000)
    groups.limit_memory("slurm/job", 9000, used=8000)
    assert available_memory() == 1000


def test_a_group_has_no_more_than_the_machine_has_free(groups):
    groups.limit_memory(OWN, FREE + 1000)
    assert available_memory() == FREE


def test_a_fit_too_large_for_its_job_is_refused(groups):
    groups.limit_memory("slurm/job", 100_000)
    with pytest.raises(pmf.InputError, match="of memory"):
        quick_fit(example("inbox"), "replied")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("quota", "cores"), [(200, 1), (2000, 2), (2500, 3), (99_000, CORES)])
def test_a_quota_is_rounded_up_to_whole_cores(groups, place, quota, cores):
    groups.limit_cores(place, quota)
    assert usable_cores() == cores


def test_a_process_bound_to_fewer_cores_than_its_quota_uses_those(groups, monkeypatch):
    groups.limit_cores(OWN, 8000)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: [3, 5])
    assert usable_cores() == 2
