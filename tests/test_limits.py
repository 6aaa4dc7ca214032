import psutil
import pytest

from gnnboost.data import InputError, limits

GIB, UNLIMITED = 2**30, 9223372036854771712


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {"memory.max": GIB}, GIB),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/job/step", {"job/memory.max": GIB, "job/step/memory.max": "max"}, GIB),
        ("0::/job", {"other/memory.max": GIB}, None),
        ("4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": GIB}, GIB),
        ("4:memory:/job\n1:cpu:/", {"memory/job/memory.limit_in_bytes": GIB}, GIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, None),
        (None, {}, None),
    ],
)
def test_a_containers_or_a_jobs_memory_limit_counts(tmp_path, monkeypatch, own, files, expected):
    for name, text in (files | ({"own": own} if own else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    assert limits.machine_memory() == (expected or psutil.virtual_memory().total)
    if expected:
        with pytest.raises(InputError, match=r"1\.25 GiB of memory, and this machine has 1\.00"):
            limits.require_memory(1.25 * GIB, "it")
