"""Writes a made-up journal, for the report's benchmark and its picture: night.py STATE_DIR LOOPS HOURS."""

from __future__ import annotations

import json
import random
import sys
import time
from pathlib import Path

NAMES = ["api", "web", "docs", "infra", "ios", "search", "billing", "tests", "data", "triage"]
TASKS = ["fix-login-race", "upgrade-deps", "flaky-tests", "api-docs", "dead-code", "cache-headers", "triage"]
TROUBLE = {
    "hung": "spinner only: no progress for 30m; nothing moves but a spinner or a clock",
    "needs_human": "a dialog is waiting: Do you want to run `git push`?",
    "dead": "the process in its pane has exited with status 137",
    "limited": "You've hit your limit · resets 5am",
}
GIB = 1 << 30
SEGMENT = 4 << 20


def stamp(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def names(loops: int) -> list[str]:
    return [NAMES[n % len(NAMES)] + (str(n // len(NAMES)) if n >= len(NAMES) else "") for n in range(loops)]


class Journal:
    def __init__(self, hours: float) -> None:
        self.end = time.time() - 60
        self.start = self.end - hours * 3600
        self.halt = (self.end - 5.2 * 3600, self.end - 4.7 * 3600)
        self.random = random.Random(4)
        self.lines: list[tuple[float, str]] = []

    def add(self, at: float, loop: str, event: str, **fields: object) -> None:
        if at <= self.end:
            line = {"v": 1, "at": stamp(at), "loop": loop, "event": event, **fields}
            self.lines.append((at, json.dumps(line, separators=(",", ":")) + "\n"))

    def state(self, at: float, loop: str, state: str, reason: str) -> None:
        self.add(at, loop, "state", state=state, conditions=[state], reason=reason)

    def incident(self, loop: str, cause: str, summary: str, at: float, until: float) -> None:
        fields = {"id": f"{loop}:{cause}:{int(at)}", "cause": cause, "since": stamp(at)}
        self.state(at, loop, "halted" if cause == "disk" else cause, summary)
        self.add(at, loop, "notice" if cause == "limited" else "firing", summary=summary, **fields)
        if cause != "limited":
            self.add(min(until, self.end), loop, "resolved", summary="over", **fields)

    def loop(self, name: str) -> None:
        at, iteration, halted, chance = self.start, 0, False, self.random
        while at < self.end:
            length, luck = chance.uniform(8, 28) * 60, chance.random()
            if not halted and at + length > self.halt[0]:
                self.state(at, name, "working", "new output")
                self.incident(name, "disk", "1.4 GiB free on /, below the halt line of 2.0 GiB", *self.halt)
                at, halted = self.halt[1], True
                continue
            room = self.end - at if halted else self.halt[0] - at
            if luck < 0.025:
                cause = chance.choice(list(TROUBLE))
                length = min(room, length * (5 if cause == "limited" else 1.5))
                self.incident(name, cause, TROUBLE[cause], at, at + length)
                if cause in ("hung", "dead"):
                    self.add(at + 1, name, "action", action="restart", reason=cause)
            elif luck < 0.08:
                length = min(room, 55 * 60)
                self.state(at, name, "quiet", "waiting for CI")
            else:
                iteration, pick = iteration + 1, chance.choice(TASKS)
                outcome = chance.choices(["productive", "noop", "failed"], [14, 3, 1])[0]
                self.add(at, name, "start", iteration=iteration, pick=pick)
                self.state(at, name, "working", "new output")
                cost = round(chance.uniform(0.05, 0.6), 2)
                result = {"outcome": outcome, "reason": "exit 0", "duration": int(length), "cost_usd": cost}
                self.add(at + length - 1, name, "iteration", iteration=iteration, pick=pick, **result)
                self.state(at + length - 1, name, "idle", "between iterations")
            at += length

    def disk(self) -> None:
        for at in range(int(self.start), int(self.end), 300):
            halted, hours = self.halt[0] <= at < self.halt[1], (self.halt[0] - at) / 3600
            free = 1.4 if halted else min(2 + hours**2 * 6, 80 + hours % 12) if hours > 0 else 82 + hours
            lines = {"halt_below": 2 * GIB, "warn_below": 5 * GIB, "halted": halted}
            self.add(at, NAMES[0], "space", volume="/", free=int(free * GIB), **lines)


def write(state_dir: Path, loops: int, hours: float) -> None:
    journal = Journal(hours)
    journal.disk()
    for name in names(loops):
        journal.loop(name)
    (state_dir / "journal").mkdir(parents=True)
    segments = [bytearray()]
    for _, line in sorted(journal.lines, key=lambda line: line[0]):
        if len(segments[-1]) >= SEGMENT:
            segments.append(bytearray())
        segments[-1] += line.encode()
    for number, segment in enumerate(segments, 1):
        (state_dir / f"journal/events-{number:06}.jsonl").write_bytes(segment)


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
