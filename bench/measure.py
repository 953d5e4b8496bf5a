"""Taking times and sizes, and printing a row."""

from __future__ import annotations

import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def medians(commands: list[str], runs: int, stdin: str = os.devnull) -> list[float]:
    """Seconds from spawn to exit. The commands take turns, so that a noisy moment hits them all."""
    streams = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
    streams += [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in [1, 2]]
    lines = [shlex.split(command) for command in commands]
    variables = dict(os.environ)
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(1 + runs):
        for own, argv in zip(times, lines):
            start = time.perf_counter()
            _, status = os.waitpid(os.posix_spawnp(argv[0], argv, variables, file_actions=streams), 0)
            own.append(time.perf_counter() - start)
            assert status == 0, f"{argv} failed"
    return [statistics.median(own[1:]) for own in times]


def report(work: str, ours: float, peer: str, theirs: float, unit: str) -> None:
    print(f"| {work} | {ours:.2f} {unit} | {peer} | {theirs:.2f} {unit} | {ours / theirs:.3f} |", flush=True)


@contextmanager
def running(argv: list[str]) -> Iterator[int]:
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
        assert process.poll() is None, f"{argv[0]} ended early"
    finally:
        process.terminate()
        process.wait()


def resident_mb(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def cpu_seconds(pid: int) -> float:
    """Of all threads, also those that have ended."""
    return time.clock_gettime((~pid << 3) | 2)


def wait_until(holds: Callable[[], bool]) -> float:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.0005)
    return time.monotonic()


def peak_mb(argv: list[str]) -> float:
    """A child's peak counts its parent's memory at the fork, so a small program starts it."""
    command = ["/usr/bin/time", "--format", "%M", *argv]
    ran = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return int(ran.stderr.split()[-1]) * 1024 / 1e6


def seconds(line: str) -> float:
    """Of one shell line."""
    start = time.perf_counter()
    subprocess.run(line, shell=True, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def size_mb(directory: Path) -> float:
    """What it takes of the disk."""
    return sum(file.stat().st_blocks * 512 for file in directory.rglob("*")) / 1e6
