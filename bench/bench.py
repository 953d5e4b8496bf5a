"""The rows of docs/performance.md. Run it through scripts/bench."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import backlog
import night
import stream
from measure import cpu_seconds, medians, peak_mb, report, resident_mb, running, seconds, size_mb, wait_until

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

# The same, and two new lines of history at every tick.
BUSY_PANE = r"""
my $rule = "─" x 100;
$| = 1;
for (my $n = 1;; $n++) {
    my @history = map { "● Step $_ of the work is done, and here is a sentence about it.\n" } 2 * $n .. 2 * $n + 19;
    print "\e[H\e[J", @history, "\n✽ Pondering… (${n}s)\n$rule\n❯ \n$rule\n  ⏸ manual mode on · esc to interrupt";
    select undef, undef, undef, 0.95;
}
"""

WRITER = r"""
open my $pid, ">", "pid"; print $pid $$; close $pid;
open my $file, ">", "vol/filler";
while (1) { syswrite $file, "x" x 100_000; select undef, undef, undef, 0.002 }
"""


def gate() -> None:
    ours, theirs, floor = medians([f"{BINARY} gate", CHECK_DISK, "/bin/true"], runs=3000)
    report("`/bin/true`, the floor", floor * 1000, "`check_disk`", theirs * 1000, "ms")
    report("`gate`", ours * 1000, "`check_disk`", theirs * 1000, "ms")


def hook() -> None:
    payload = {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "make"},
        "tool_use_id": "t1",
    }
    Path("../payload").write_text(json.dumps(payload))
    ours, theirs = medians([f"{BINARY} hook claude --loop app", CHECK_DISK], runs=3000, stdin="../payload")
    report("a PreToolUse `hook`", ours * 1000, "`check_disk`", theirs * 1000, "ms")


def tick_over(count: int, script: str, shown: str) -> None:
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(Path(f"../tmux{count}").resolve())]
    names = [f"agent{count}-{n}" for n in range(count)]
    Path("../pane.pl").write_text(script)
    Path("loopwarden.toml").write_text('tick = "1s"')
    captures = [shlex.join([*tmux, "capture-pane", "-p", "-t", f"={name}:"]) for name in names]
    Path("../each").write_text("\n".join(captures))
    Path("../all").write_text("\n".join(f"capture-pane -p -J -t ={name}:" for name in names))
    try:
        for name in names:
            start = ["new-session", "-d", "-x100", "-y30", "-s", name, "perl", "../pane.pl"]
            subprocess.run([*tmux, *start], check=True)
        ticks: list[float] = []
        loops: list[float] = []
        floors: list[float] = []
        cpus: list[float] = []
        for _ in range(3):
            with running([BINARY, "watch", "--tmux", "agent*", "--tmux-socket", tmux[-1]]) as pid:
                time.sleep(2.2)
                began, cpu_at_start = time.monotonic(), cpu_seconds(pid)
                ticks += [tick_seconds() for _ in range(7)]
                cpus.append((cpu_seconds(pid) - cpu_at_start) / (time.monotonic() - began))
            loops += [seconds("sh ../each") for _ in range(2)]
            floors += [seconds(shlex.join([*tmux, "list-panes", "-a", ";", "source-file", "../all"])) for _ in range(7)]
        ours = statistics.median(ticks) * 1000
        theirs = statistics.median(loops) * 1000
        report(f"a tick over {count} panes, {shown}", ours, "one `tmux capture-pane` per pane", theirs, "ms")
        report("loopwarden's CPU in that", statistics.median(cpus) * 1000, "the same", theirs, "ms")
        report("bare captures in one call", statistics.median(floors) * 1000, "the same", theirs, "ms")
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)


def panes() -> None:
    for count in [100, 500]:
        tick_over(count, PANE, "with only a timer moving")


def busy_panes() -> None:
    tick_over(300, BUSY_PANE, "all with new content")


def monit(checks: str) -> list[str]:
    """The command line of a monit at its fastest cycle."""
    home = Path("..").resolve()
    files = "".join(f"set {kind} {home}/monit.{kind}\n" for kind in ["pidfile", "idfile", "statefile"])
    (home / "monitrc").write_text(f"set daemon 1\n{files}{checks}")
    (home / "monitrc").chmod(0o600)
    return ["monit", "-I", "-c", str(home / "monitrc")]


def heartbeats() -> None:
    beats = [Path(f"beat{n}").resolve() for n in range(1000)]
    for beat in beats:
        beat.touch()
    tables = "".join(f'[loop.{beat.name}]\nheartbeat = "{beat.name}"\n' for beat in beats)
    Path("loopwarden.toml").write_text(f'tick = "1s"\n{tables}')
    checks = "".join(
        f"check file {beat.name} with path {beat}\n if timestamp > 30 minutes then alert\n" for beat in beats
    )
    with running([BINARY, "watch"]) as ours, running(monit(checks)) as theirs:
        time.sleep(15)
        before = [cpu_seconds(ours), cpu_seconds(theirs)]
        start = time.monotonic()
        while time.monotonic() < start + 120:
            for beat in beats:
                beat.touch()
            time.sleep(1)
        ticks = time.monotonic() - start
        used = [(cpu_seconds(pid) - earlier) / ticks * 1000 for pid, earlier in zip([ours, theirs], before)]
        report("CPU for a tick, 1,000 heartbeats", used[0], "monit, 1,000 file checks", used[1], "ms")
        report("memory, 1,000 heartbeats", resident_mb(ours), "the same", resident_mb(theirs), "MB")
        report("of that, not code", resident_mb(ours, "RssAnon"), "the same", resident_mb(theirs, "RssAnon"), "MB")
        status = subprocess.run([BINARY, "status", "--json"], check=True, capture_output=True)
        loops = json.loads(status.stdout)["loops"]
        assert [loop["reason"][:11] for loop in loops] == ["a heartbeat"] * 1000


def output() -> None:
    source = "sh -c 'yes the quick brown fox jumps over the lazy dog, and so on | head -c 1000000000'"
    lines = [f"{BINARY} run --once -- {source} | cat", f"{source} | cat | cat"]
    ours, theirs = medians([shlex.join(["sh", "-c", line]) for line in lines], runs=5)
    report("1 GB of output through `run`", ours, "the same through `cat`", theirs, "s")
    # The agent stays for a moment, so that its supervisor's peak can be read.
    with running([BINARY, "run", "--", "sh", "-c", f"{source}; touch ../through; sleep 60"]) as pid:
        wait_until(Path("../through").exists)
        report("peak memory meanwhile", resident_mb(pid, "VmHWM"), "the goal", 16, "MB")


def freeze() -> None:
    """A writer fills a small private volume at 50 MB/s. This process watches it cross the line, and stop."""
    if "IN_NAMESPACE" not in os.environ:
        inner = ["unshare", "--map-root-user", "--mount", sys.executable, __file__, BINARY, "freeze"]
        subprocess.run(inner, check=True, env={**os.environ, "IN_NAMESPACE": "1"})
        return
    volume = Path("vol").resolve()
    line = 100 << 20
    volume.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", volume], check=True)
    Path("loopwarden.toml").write_text(f'[disk]\npaths = ["vol"]\nhalt_below = "{line}"')
    Path("../writer.pl").write_text(WRITER)
    Path("../stop").write_text(f"#!/bin/sh\nkill -STOP $(cat {Path('pid').resolve()})")
    Path("../stop").chmod(0o700)
    rule = f'check filesystem vol with path {volume}\n if space free < 100 MB then exec "{Path("../stop").resolve()}"\n'

    def delay() -> float:
        crossed = wait_until(lambda: shutil.disk_usage(volume).free < line)
        pid = int(Path("pid").read_text())
        stopped = wait_until(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        os.kill(pid, signal.SIGKILL)
        (volume / "filler").unlink()
        return (stopped - crossed) * 1000

    ours = []
    theirs = []
    for trial in range(10):
        with running([BINARY, "run", "--loop", f"trial{trial}", "--", "perl", "../writer.pl"]):
            ours.append(delay())
        with running(monit(rule)):
            # The crossings are spread evenly over monit's cycle.
            time.sleep(trial / 10)
            writer = subprocess.Popen(["perl", "../writer.pl"])
            theirs.append(delay())
            writer.wait()
    subprocess.run(["umount", "--lazy", volume], check=True)
    report("from the halt line to a frozen writer", statistics.median(ours), "monit", statistics.median(theirs), "ms")


def month() -> None:
    night.write(Path("../state"), loops=20, hours=30 * 24)
    for name in night.names(20):
        subprocess.run([BINARY, "gate", "--loop", name], check=True, capture_output=True)
    (ours,) = medians([f"{BINARY} report --since 30d --html ../month.html"], runs=10)
    report("`report --html`, 30 days of 20 loops", ours, "the goal", 1, "s")
    size = size_mb(Path("../state"))
    report("their state directory, less logs and traces", size, "its bound", (33 + 20 * 0.5) * 1.048576, "MB")


def tick_seconds() -> float:
    """How long the next tick takes, from its first probe to its last save, as the tick file reports."""
    time.sleep(1.1)
    return float(json.loads(Path("../state/watch.tick").read_text())["seconds"])


def tasks() -> None:
    Path("tasks").mkdir()
    for n in range(10_000):
        state = ["todo", "waiting", "done", "backlog"][n % 4]
        priority = ["low", "medium", "high"][n % 3]
        fields = f"state: {state}\npriority: {priority}\ncreated: 2026-0{1 + n % 9}-1{n % 10}\ntags: [a, b]"
        requires = f"\nrequires: [task-{n // 2}]" if n % 5 == 4 else ""
        body = f"# Task {n}\n\n{'Some words about it. ' * 20}\n"
        Path(f"tasks/task-{n}.md").write_text(f"---\n{fields}{requires}\n---\n{body}")
    Path("loopwarden.toml").write_text('[tasks]\ndir = "tasks"')
    ours, theirs = medians([f"{BINARY} next --json", "sh -c 'cat tasks/*'"], runs=30)
    report("`next --json`, 10,000 task files", ours * 1000, "`cat` of those files", theirs * 1000, "ms")


def backlogs() -> None:
    for name, write in backlog.FORMATS.items():
        with tempfile.TemporaryDirectory(dir=".") as project:
            place = write(Path(project))
            size = sum(file.stat().st_size for file in Path(project).rglob("*") if file.is_file()) / 1e6
            peak = peak_mb([BINARY, "next", "--json", "--tasks", str(place)])
            report(f"peak memory of `next --json`, {name}", peak, "its size", size, "MB")


def make_repository(files: int) -> None:
    commit = "commit refs/heads/main\ncommitter b <b@example.org> 0 +0000\ndata 0\n"
    entries = (f"M 644 inline src/{n // 100}/{n}.txt\ndata <<END\nfile {n}\nEND\n" for n in range(files))
    seconds("git init -qb main && git config user.name b && git config user.email b@example.org")
    subprocess.run(["git", "fast-import", "--quiet"], input=commit + "".join(entries), text=True, check=True)
    # A file that is as new as the index would be read again by each `git status`.
    seconds("git config gc.auto 0 && git reset -q --hard && sleep 2 && git update-index -q --force-write-index && sync")


def seconds_added(flags: str, iterations: int) -> float:
    """To each iteration. The agent changes one file and commits it, and says how long that took."""
    stamps = Path("../stamps")
    stamps.write_text("")
    stamp = f"date +%s.%N >>{stamps}"
    agent = f"{stamp} && echo $$ >>src/0/0.txt && git commit -qm more src/0/0.txt && {stamp}"
    whole = seconds(f"{BINARY} run {flags} -- sh -c {shlex.quote(agent)}")
    times = [float(line) for line in stamps.read_text().split()]
    assert len(times) == 2 * iterations
    return (whole - sum(times[1::2]) + sum(times[::2])) / iterations


def iteration_in(files: int, rounds: int) -> None:
    make_repository(files)
    seconds("git status")
    added, once, status = [], [], []
    for _ in range(rounds):
        status.append(seconds("git status"))
        added.append(seconds_added("--interval 0 --iterations 10", 10))
        status.append(seconds("git status"))
        once.append(seconds_added("--once", 1))
    theirs = statistics.median(status) * 1000
    for work, ours in [(f"what `run` adds to an iteration, in {files:,} files", added), ("the same, `--once`", once)]:
        report(work, statistics.median(ours) * 1000, "`git status`", theirs, "ms")


def iteration() -> None:
    iteration_in(50_000, rounds=7)


def huge() -> None:
    iteration_in(500_000, rounds=3)


def records() -> None:
    """Each iteration writes 20 kB of new text into each of 10 files, prints 20 kB, and commits only every other time."""
    make_repository(100)
    Path("../agent").write_text(
        "for n in 0 1 2 3 4 5 6 7 8 9; do head -c 15000 /dev/urandom | base64 >src/0/$n.txt; done\n"
        "cat src/0/0.txt; [ $((LOOPWARDEN_ITERATION % 2)) = 0 ] || git commit -qam more"
    )
    seconds(f"{BINARY} run --interval 0 --iterations 1000 -- sh ../agent")
    seconds(f"{BINARY} show 1000")
    bound = (34 + 33 + 256) * 1.048576
    report("the state directory after 1,000 iterations", size_mb(Path("../state")), "its bound", bound, "MB")


def readable() -> None:
    Path("../turns").write_text(stream.claude_turns(10_000_000))
    source = "sh -c 'for n in $(seq 100); do cat ../turns; done'"
    peak = Path("../peak")
    run = f"/usr/bin/time --format %M --output {peak} {BINARY} run --once --output readable"
    ours = seconds(f"{run} -- {source} | wc -l >../lines")
    theirs = seconds(f"{source} | jq -c . | wc -l")
    assert int(Path("../lines").read_text()) > 100_000
    report("1 GB of a JSON stream through `run --output readable`", ours, "`jq -c .`", theirs, "s")
    report("peak memory meanwhile", int(peak.read_text()) * 1024 / 1e6, "the goal", 16, "MB")


STARTING = [gate, hook]
WATCHING = [heartbeats, panes, busy_panes]
RUNNING = [output, readable, freeze, iteration, huge, records]
READING = [tasks, backlogs, month]
ROWS: dict[str, Callable[[], None]] = {row.__name__: row for row in STARTING + WATCHING + RUNNING + READING}

if __name__ == "__main__":
    if "IN_NAMESPACE" not in os.environ:
        print("| Work | loopwarden | Beside | Peer | Ratio |\n|---|---|---|---|---|", flush=True)
    for row in sys.argv[2:] or ROWS:
        with tempfile.TemporaryDirectory() as temp:
            project = Path(temp, "app")
            project.mkdir()
            os.chdir(project)
            os.environ.update(HOME=temp, XDG_CONFIG_HOME=temp, LOOPWARDEN_STATE_DIR=f"{temp}/state")
            ROWS[row]()
