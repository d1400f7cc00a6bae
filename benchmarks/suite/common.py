"""What the benchmarks share. asv skips the classes whose names start with an underscore."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import fastelm
from fastelm._tools.bench import plan
from fastelm._tools.bench.jobs.job import Job

THREADS = plan.doubling_up_to(fastelm.build_info()["threads"])


def grid(*axes: Any) -> tuple[list, ...]:
    """A benchmark's parameters. CI only checks that each one runs, so it takes the first values."""
    return tuple(list(axis)[: 1 if os.environ.get("FASTELM_SMALLEST") else None] for axis in axes)


def skip_unless(commit_has_it: bool) -> None:
    if not commit_has_it:
        raise NotImplementedError  # asv's way to skip


@cache
def once(make: Callable[..., Any], *arguments: Any) -> Any:
    """asv calls `setup` before every sample."""
    return make(*arguments)


class _OfJob:
    """Times the job that `job` makes of the parameters. The last parameter is the threads."""

    job: Callable[..., Job]
    calls = 1  # in each sample

    def setup(self, *parameters: Any) -> None:
        self.ours = once(self.job, *parameters[:-1]).ours

    def time_it(self, *parameters: Any) -> None:
        for _ in range(self.calls):
            self.ours(parameters[-1])
