import subprocess
import sys

import psutil
import pytest

from hub.models.machine import Memory, cpu_cores, host_memory

MB = 10**6

VERSION_2 = {
    "proc/self/cgroup": "0::/pods/ours\n",
    "sys/fs/cgroup/pods/ours/memory.max": "max\n",
    "sys/fs/cgroup/pods/ours/cpu.max": "max 100000\n",
    "sys/fs/cgroup/pods/memory.max": f"{100 * MB}\n",
    "sys/fs/cgroup/pods/memory.current": f"{90 * MB}\n",
    "sys/fs/cgroup/pods/memory.stat": f"anon {60 * MB}\nactive_file {10 * MB}\ninactive_file {20 * MB}\n",
    "sys/fs/cgroup/pods/cpu.max": "50000 100000\n",
}
# A container sees its own group at the root, under the name that the host knows it by.
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{100 * MB}\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": f"{90 * MB}\n",
    "sys/fs/cgroup/memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {30 * MB}\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "100000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_containers_limits_bind_and_cached_files_are_free(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (host_memory(tmp_path), cpu_cores(tmp_path)) == (Memory(100 * MB, 40 * MB), 1)


def test_without_a_container_the_machine_is_the_limit(tmp_path):
    assert host_memory(tmp_path).total == psutil.virtual_memory().total
    assert 1 <= cpu_cores(tmp_path) <= psutil.cpu_count()


def test_the_cheap_parts_leave_torch_alone():
    script = (
        "import sys; from hub.models import catalog, fit, machine, support;"
        "catalog.default_model('cpu'); machine.host_memory(); print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
