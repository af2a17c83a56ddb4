import os
import zipfile

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nocam.formats.trials import Trial
from nocam.pipeline.workers import usual_jobs
from nocam.runtime.threads import one_thread


@pytest.mark.parametrize(("megabytes", "jobs"), [([1] * 8, 4), ([100, 1, 100, 1], 3), ([100] * 8, 2), ([500, 1], 1)])
def test_every_core_is_used_as_far_as_memory_goes(tmp_path, monkeypatch, megabytes, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 2300, "SC_PAGE_SIZE": 10**6}.get, raising=False)
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        archive.writestr("a.csv", "time")
    trials = [Trial("zipped", None, (tmp_path / "day.zip" / "a.csv",)), Trial("gone", None, (tmp_path / "gone",))]
    for number, size in enumerate(megabytes):
        with (path := tmp_path / f"{number}.csv").open("wb") as file:
            file.truncate(size * 10**6)
        trials.append(Trial(path.stem, None, (path,)))
    assert usual_jobs(trials) == jobs


def test_the_callers_threads_are_given_back():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    with threadpool_limits(2, "blas"):
        if not (before := counts()):
            pytest.skip("NumPy's BLAS has no threads to set")
        with one_thread():
            assert 1 in counts()
        assert counts() == before
