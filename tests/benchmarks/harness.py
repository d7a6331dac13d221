"""Timing, peak memory, the peers in R, and the tables that the benchmarks print."""

import functools
import gc
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
import warnings

from oracles import CORPUS, python

import pgmfit as pf

HAS_PGMPY = importlib.util.find_spec("pgmpy") is not None


def published(name):
    return pf.load_bn(CORPUS / f"networks/{name}.bif.gz")


def seconds(work, budget=1.5, most=15):
    """The best of several runs. pgmfit's caches are emptied before each, so that every run is a first call."""
    times = []
    while len(times) < most and sum(times) < budget:
        for name, module in list(sys.modules.items()):
            for thing in vars(module).values() if name.startswith("pgmfit") else ():
                if isinstance(thing, functools._lru_cache_wrapper):
                    thing.cache_clear()
        gc.collect()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return min(times)


@functools.cache
def r_with(package):
    """The first R on the path that has this package, or None. The peers need several versions of R."""
    for program in filter(None, (shutil.which("Rscript", path=folder) for folder in os.get_exec_path())):
        if subprocess.run([program, "-e", f"library({package})"], capture_output=True).returncode == 0:
            return program
    return None


def r_seconds(setup, work):
    """The same in R, where `setup` starts by loading a package; None if no R has it."""
    if (program := r_with(re.match(r"library\((\w+)", setup)[1])) is None:
        return None
    script = f"""{setup}; times <- c()
        while (length(times) < 15 && sum(times) < 1.5) {{
          gc(); start <- Sys.time(); {work}; times <- c(times, as.numeric(Sys.time() - start, units = "secs")) }}
        cat(min(times))"""
    return float(subprocess.run([program, "-e", script], capture_output=True, text=True, check=True).stdout.split()[-1])


def in_a_process(setup, work, check=""):
    """The seconds of `work` in a new process, its peak resident megabytes, and those before the work began."""
    script = f"""
import re, time, numpy as np, pandas as pd, pgmfit as pf
def megabytes(key): return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
if __name__ == "__main__":
    {setup}
    open("/proc/self/clear_refs", "w").write("5")
    before, start = megabytes("VmRSS"), time.perf_counter()
    {work}
    print(time.perf_counter() - start, megabytes("VmHWM"), before)
    {check}
"""
    result = python("-c", script)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return tuple(map(float, result.stdout.split()[-3:]))


def heading(title, *columns):
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def line(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def shown(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(value):
    return f"{shown(1000 * value)} ms" if value < 1 else f"{shown(value)} s"


def races(title):
    heading(title, "Job", "pgmfit", "Peer", "Peer's time", "Times faster", "Target")


def race(job, ours, peer, theirs, target=None):
    if theirs is not None:
        goal = "" if target is None else f"{target:g}{'' if theirs / ours >= target else ', missed'}"
        line(job, duration(ours), peer, duration(theirs), shown(theirs / ours), goal)


def bounds(title):
    heading(title, "Job", "Measured", "Target")


def bound(job, value, most, unit):
    line(job, f"{shown(value)} {unit}", f"at most {shown(most)}{'' if value <= most else ', missed'}")
