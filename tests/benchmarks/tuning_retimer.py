"""Runs a script, and prints each winner's times beside those of exhaustive tuning's winner."""

import json
import os
import runpy
import sys
from typing import Any

from triton.runtime.autotuner import Autotuner

REPEATS = 3


def retime(tuner: Any, chosen: Any, args: Any, kwargs: dict[str, Any]) -> None:
    def time(config: Any) -> float:
        return float(tuner._bench(*args, config=config, **kwargs)[0])

    best = min(tuner.prune_configs(kwargs), key=time)
    # The lowest of many noisy timings is too low, so both winners are timed afresh, in turns.
    rounds = [{config: time(config) for config in {chosen, best}} for _ in range(REPEATS)]
    times = [[each[config] for each in rounds] for config in (chosen, best)]
    print("retimed", json.dumps([tuner.base_fn.__name__, *times]), flush=True)
    tuner.pre_hook({**tuner.nargs, **kwargs, **chosen.all_kwargs()}, reset_only=True)


def main() -> None:
    run, tune = Autotuner.run, Autotuner.check_disk_cache

    def run_noting_arguments(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.launch_arguments = args, kwargs
        return run(tuner, *args, **kwargs)

    def tune_and_retime(tuner: Any, key: Any, *rest: Any) -> Any:
        result = tune(tuner, key, *rest)
        retime(tuner, tuner.cache[key], *tuner.launch_arguments)
        return result

    Autotuner.run, Autotuner.check_disk_cache = run_noting_arguments, tune_and_retime
    # The plug-in has Triton call `check_disk_cache` only while that method is its own.
    Autotuner.cache_results = property(lambda _: True, lambda *_: None)
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
