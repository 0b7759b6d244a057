"""The embedded engine leaves busy cores to the programs that keep them busy."""

import pytest

from reflexion_tui.backends.embedded import cores


def counts(monkeypatch, loads, *, physical, logical, fixed=None):
    """The thread count after each second in which other programs used `load` CPUs."""
    readings = [cores.Reading(-1000, 0, logical)]
    for load in loads:
        readings.append(cores.Reading(readings[-1].clock + 1, readings[-1].used_by_others + load, logical))
    monkeypatch.setattr(cores.Reading, "now", iter(readings).__next__)
    monkeypatch.setattr(cores, "default_threads", lambda: physical)
    threads = cores.ThreadCount(fixed)
    return [threads.current() for _ in loads]


@pytest.mark.parametrize(
    ("physical", "logical", "loads", "expected"),
    [
        (2, 2, [0, 0.1, 0.66, 1, 2, 0], [2, 2, 1, 1, 1, 2]),
        (8, 8, [1, 3, -0.05], [7, 5, 8]),
        (4, 8, [1, 4, 6], [4, 4, 2]),
    ],
)
def test_threads_give_way_and_come_back(monkeypatch, physical, logical, loads, expected):
    assert counts(monkeypatch, loads, physical=physical, logical=logical) == expected


@pytest.mark.parametrize(
    ("allowed", "efficient", "expected"),
    [(range(12), "8-11", 4), (range(12), "", 8), (range(4), "8-11", 2), ((8, 9), "8-10,11", 2)],
)
def test_only_performance_cores_are_counted(tmp_path, monkeypatch, allowed, efficient, expected):
    """Four cores with two threads each, and four with one."""
    listings = {"cpu_atom/cpus": efficient}
    for cpu in range(12):
        siblings = f"{cpu // 2 * 2}-{cpu // 2 * 2 + 1}" if cpu < 8 else str(cpu)
        listings[f"system/cpu/cpu{cpu}/topology/thread_siblings_list"] = siblings
    for name, listing in listings.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(listing + "\n")
    monkeypatch.setattr(cores, "_DEVICES", tmp_path)
    monkeypatch.setattr(cores, "_allowed_cpus", lambda: set(allowed))
    assert cores.default_threads() == expected


def test_a_fixed_count_stays(monkeypatch):
    assert counts(monkeypatch, [2, 0], physical=2, logical=2, fixed=3) == [3, 3]
