"""The rows of docs/performance.md. Run it through scripts/bench."""

from __future__ import annotations

import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

BINARY = sys.argv[1]
CHECK_DISK = "/usr/lib/nagios/plugins/check_disk -w 1% -c 0% -p ."

# A client's screen: a page of history, and a status line whose timer moves at every tick.
PANE = r"""
for my $n (1 .. 20) { print "● Step $n of the work is done, and here is a sentence about it.\n" }
my $rule = "─" x 100;
print "\n\n$rule\n❯ \n$rule\n  ⏸ manual mode on · esc to interrupt";
$| = 1;
for (my $n = 1;; $n++) { print "\e[22;1H✽ Pondering… (${n}s)"; sleep 1 }
"""


def medians(commands: list[str], rounds: int, runs: int, extra: tuple[str, ...] = ("--shell=none",)) -> list[float]:
    """Seconds for each command. The commands take turns, so that a noisy moment hits them all."""
    times: list[list[float]] = [[] for _ in commands]
    options = ["--warmup", str(max(1, runs // 10)), "--runs", str(runs), "--export-json", "../times.json"]
    for _ in range(rounds):
        subprocess.run(["hyperfine", *options, *extra, *commands], check=True, capture_output=True)
        for own, result in zip(times, json.loads(Path("../times.json").read_text())["results"]):
            own += result["times"]
    return [statistics.median(own) for own in times]


def report(work: str, ours: float, peer: str, theirs: float, unit: str) -> None:
    print(f"| {work} | {ours:.2f} {unit} | {peer} | {theirs:.2f} {unit} | {ours / theirs:.2f} |", flush=True)


@contextmanager
def running(argv: list[str]) -> Iterator[int]:
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process.pid
        assert process.poll() is None, f"{argv[0]} ended early"
    finally:
        process.terminate()
        process.wait()


def resident_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1000


def gate() -> None:
    ours, theirs = medians([f"{BINARY} gate", CHECK_DISK], rounds=100, runs=15)
    report("`gate`", ours * 1000, "`check_disk`", theirs * 1000, "ms")


def hook() -> None:
    payload = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "t1"}
    Path("../payload").write_text(json.dumps(payload))
    # The payload needs a redirection, so both run in a shell, whose own time hyperfine takes off.
    commands = [f"exec {command} < ../payload" for command in [f"{BINARY} hook claude --loop app", CHECK_DISK]]
    ours, theirs = medians(commands, rounds=100, runs=15, extra=("--shell=sh",))
    report("a PreToolUse `hook`", ours * 1000, "`check_disk`", theirs * 1000, "ms")


def panes() -> None:
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(Path("../tmux").resolve())]
    names = [f"agent{n}" for n in range(100)]
    Path("../pane.pl").write_text(PANE)
    try:
        for name in names:
            subprocess.run([*tmux, "new-session", "-d", "-x100", "-y30", "-s", name, "perl", "../pane.pl"], check=True)
        Path("../each").write_text("".join(shlex.join([*tmux, "capture-pane", "-p", "-t", f"={name}:"]) + "\n" for name in names))
        watch = [BINARY, "watch", "--tmux", "agent*", "--tmux-socket", tmux[-1]]
        once, each = medians([shlex.join([*watch, "--once"]), "sh ../each"], rounds=3, runs=5, extra=("--shell=none", "--prepare", "sleep 1"))
        report("`watch --once`, 100 panes", once * 1000, "one `tmux capture-pane` per pane", each * 1000, "ms")

        Path("loopwarden.toml").write_text('tick = "1s"')
        checks = "".join(f"check file f{n} with path {BINARY}\n  if timestamp > 9999 days then alert\n" for n in range(100))
        files = "".join(f"set {kind} {Path('..').resolve()}/monit.{kind}\n" for kind in ["pidfile", "idfile", "statefile"])
        Path("../monitrc").write_text(f"set daemon 1\n{files}{checks}")
        os.chmod("../monitrc", 0o600)
        with running(watch) as ours, running(["monit", "-I", "-c", str(Path("../monitrc").resolve())]) as theirs:
            ticks = [tick_seconds() for _ in range(25)]
            report("a tick of `watch`, 100 panes", statistics.median(ticks[5:]) * 1000, "the same", each * 1000, "ms")
            report("`watch` resident, 100 panes", resident_mb(ours), "monit with 100 file checks", resident_mb(theirs), "MB")
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)


def tick_seconds() -> float:
    """How long the next tick takes, from its first probe to its last save, as the tick file reports."""
    time.sleep(1.1)
    return float(json.loads(Path("../state/watch.tick").read_text())["seconds"])


def tasks() -> None:
    for size in [1000, 10_000]:
        Path(f"t{size}").mkdir()
        for n in range(size):
            state = ["todo", "waiting", "done", "backlog"][n % 4]
            fields = f"state: {state}\npriority: {['low', 'medium', 'high'][n % 3]}\ncreated: 2026-0{1 + n % 9}-1{n % 10}\ntags: [a, b]"
            requires = f"\nrequires: [task-{n // 2}]" if n % 5 == 4 else ""
            Path(f"t{size}/task-{n}.md").write_text(f"---\n{fields}{requires}\n---\n# Task {n}\n\n{'Some words about it. ' * 20}\n")
        Path(f"{size}.toml").write_text(f'[tasks]\ndir = "t{size}"')
    commands = [f"{BINARY} next --json --config {size}.toml" for size in [10_000, 1000]] + ["sh -c 'cat t10000/*'"]
    seconds = medians(commands, rounds=3, runs=10)
    report("`next --json`, 10,000 task files", seconds[0] * 1000, "`cat` of those files", seconds[2] * 1000, "ms")
    report("the same", seconds[0] * 1000, "`next --json`, 1,000 task files", seconds[1] * 1000, "ms")


ROWS: dict[str, Callable[[], None]] = {"gate": gate, "hook": hook, "panes": panes, "tasks": tasks}

if __name__ == "__main__":
    print("| Work | loopwarden | Beside | Peer | Ratio |\n|---|---|---|---|---|")
    for row in sys.argv[2:] or ROWS:
        with tempfile.TemporaryDirectory() as temp:
            project = Path(temp, "app")
            project.mkdir()
            os.chdir(project)
            os.environ.update(HOME=temp, XDG_CONFIG_HOME=temp, LOOPWARDEN_STATE_DIR=f"{temp}/state")
            ROWS[row]()
