"""Limits and names as containers, Slurm and other chips report them."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import write

from bench.core import machine, quotas

MB = 2**20


@pytest.fixture(autouse=True)
def no_limits(monkeypatch):
    monkeypatch.setattr(quotas, "MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(quotas, "CGROUPS", Path("cgroup"))
    monkeypatch.setattr(quotas.os, "sched_getaffinity", lambda pid: range(64), raising=False)
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"):
        monkeypatch.delenv(name, raising=False)


CONTAINERS = {
    "version 2, limited above its own group": {
        "membership": "0::/pod/box",
        "cgroup/pod/box/memory.max": "max",
        "cgroup/pod/box/cpu.max": "max 100000",
        "cgroup/pod/cpu.max": "250000 100000",
        "cgroup/pod/memory.max": 500 * MB,
        "cgroup/pod/memory.current": 300 * MB,
        "cgroup/pod/memory.stat": f"anon 5\ninactive_file {100 * MB}",
    },
    "version 1, whose own group is mounted as the root": {
        "membership": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        "cgroup/cpu/cpu.cfs_quota_us": 300000,
        "cgroup/cpu/cpu.cfs_period_us": 100000,
        "cgroup/memory/memory.limit_in_bytes": 500 * MB,
        "cgroup/memory/memory.usage_in_bytes": 200 * MB,
    },
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_containers_limits_hold(container):
    assert quotas.cores() == 64
    for path, text in CONTAINERS[container].items():
        write(path, str(text))
    assert (quotas.cores(), quotas.total_memory(), quotas.free_memory()) == (3, 500 * MB, 300 * MB)


@pytest.mark.parametrize(("variable", "megabytes"), [("SLURM_MEM_PER_NODE", 900), ("SLURM_MEM_PER_CPU", 300)])
def test_slurms_limits_hold(variable, megabytes, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv(variable, str(megabytes))
    assert (quotas.cores(), quotas.total_memory()) == (3, 900 * MB) and quotas.free_memory() < 900 * MB


def test_apple_chips_are_told_apart(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(machine.subprocess, "run", lambda *_, **__: SimpleNamespace(stdout="Apple M3 Pro\n"))
    assert machine.cpu_name() == "Apple M3 Pro"


def test_arm_chips_are_told_apart_under_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(machine, "CPU_INFO", Path(write("cpuinfo", "CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n" * 2)))
    assert machine.cpu_name() == "0x41 0xd0c"
