"""A backlog of 15 MB in each format. The tasks are short, since many tasks cost more than long ones."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

SIZE = 15_000_000


def enough(text_of: Callable[[int], str]) -> Iterator[str]:
    """The texts of as many tasks as fit."""
    size = 0
    for n in itertools.count(1):
        text = text_of(n)
        size += len(text)
        if size > SIZE:
            return
        yield text


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def title(n: int) -> str:
    return f"Make part {n:06} of it work"


def required(n: int) -> list[int]:
    """A fifth of the tasks require another, where the format can say so."""
    return [n // 2] if n % 5 == 4 else []


def json_lines(task: Callable[[int], object]) -> str:
    return "".join(enough(lambda n: json.dumps(task(n)) + "\n"))


def json_list(task: Callable[[int], object]) -> str:
    return "[" + "".join(enough(lambda n: json.dumps(task(n)) + ",\n")).rstrip(",\n") + "]"


def plain_json(project: Path) -> Path:
    def task(n: int) -> object:
        requires = [f"t{other}" for other in required(n)]
        return {"id": f"t{n}", "title": title(n), "state": "todo", "priority": n % 5, "requires": requires}

    return write(project / "tasks.json", json_lines(task))


def plan(project: Path) -> Path:
    return write(project / "TODO.md", "".join(enough(lambda n: f"- [ ] {title(n)}.\n")))


def ralph(project: Path) -> Path:
    stories = json_list(lambda n: {"id": f"US-{n}", "title": title(n), "priority": n, "passes": False})
    return write(project / "prd.json", f'{{"userStories": {stories}}}')


def features(project: Path) -> Path:
    return write(project / "feature_list.json", json_list(lambda n: {"description": title(n), "passes": False}))


def task_master(project: Path) -> Path:
    tasks = json_list(lambda n: {"id": n, "title": title(n), "status": "pending", "dependencies": required(n)})
    return write(project / ".taskmaster/tasks/tasks.json", f'{{"master": {{"tasks": {tasks}}}}}')


def beads(project: Path) -> Path:
    def issue(n: int) -> object:
        links = [{"issue_id": f"b-{n}", "depends_on_id": f"b-{other}", "type": "blocks"} for other in required(n)]
        about = {"status": "open", "priority": n % 5, "issue_type": "task", "dependencies": links}
        return {"id": f"b-{n}", "title": title(n), **about}

    return write(project / ".beads/issues.jsonl", json_lines(issue))


def kiro(project: Path) -> Path:
    return write(project / ".kiro/specs/app/tasks.md", "".join(enough(lambda n: f"- [ ] {n}. {title(n)}\n")))


def spec_kit(project: Path) -> Path:
    tasks = "".join(enough(lambda n: f"- [ ] T{n:03} {title(n)}\n"))
    return write(project / "specs/001-app/tasks.md", f"## Phase 1\n\n{tasks}")


def task_file(n: int, fields: str) -> str:
    return f"---\n{fields}\n---\n# {title(n)}\n\n{'Some words about it. ' * 10}\n"


def folder(project: Path) -> Path:
    for n, text in enumerate(enough(lambda n: task_file(n, "state: todo\npriority: high"))):
        write(project / f"tasks/task-{n}.md", text)
    return project / "tasks"


def backlog_md(project: Path) -> Path:
    texts = enough(lambda n: task_file(n, f"id: task-{n}\ntitle: {title(n)}\nstatus: To Do\ndependencies: []"))
    for n, text in enumerate(texts, 1):
        write(project / f"backlog/tasks/task-{n} - Part.md", text)
    return project / "backlog"


# Each writes its backlog into a project, and returns what `--tasks` takes.
FORMATS: dict[str, Callable[[Path], Path]] = {
    "JSON lines": plain_json,
    "a plan": plan,
    "Ralph": ralph,
    "a feature list": features,
    "Task Master": task_master,
    "beads": beads,
    "Kiro": kiro,
    "spec-kit": spec_kit,
    "a folder of tasks": folder,
    "Backlog.md": backlog_md,
}
