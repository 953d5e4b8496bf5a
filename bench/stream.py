"""A stream such as `claude -p --output-format stream-json --verbose` prints."""

from __future__ import annotations

import json

SESSION = "5b1f0c52-7d0e-4c59-9a37-0e6f3d8a41b2"
USAGE = {"input_tokens": 4, "cache_creation_input_tokens": 310, "cache_read_input_tokens": 18_204, "output_tokens": 92}
# In lines. Most results are short, and now and then a whole file is read.
RESULT_LENGTHS = [1, 3, 1, 12, 2, 40, 1, 5, 8, 200]


def event(role: str, n: int, message: dict[str, object], **further: object) -> str:
    about = {"parent_tool_use_id": None, "session_id": SESSION, "uuid": f"{n:08x}{SESSION[8:]}"}
    return json.dumps({"type": role, "message": message, **about, **further}, separators=(",", ":")) + "\n"


def said(n: int, block: dict[str, object]) -> str:
    about = {"id": f"msg_{n:024}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return event("assistant", n, {**about, "content": [block], "stop_reason": None, "usage": USAGE})


def turn(n: int) -> str:
    """A sentence, a tool call and its result."""
    call = f"toolu_{n:024}"
    command = {"command": f"cargo test --package part{n}", "description": "Run the tests of this part"}
    length = RESULT_LENGTHS[n % len(RESULT_LENGTHS)]
    output = "\n".join(f"test part{n}::reads_case_{line} ... ok, after 0.{line}s" for line in range(length))
    result = {"tool_use_id": call, "type": "tool_result", "content": output, "is_error": False}
    return (
        said(n, {"type": "text", "text": f"Part {n} compiles now. Next I will run its tests, and read what fails."})
        + said(n, {"type": "tool_use", "id": call, "name": "Bash", "input": command})
        + event("user", n, {"role": "user", "content": [result]}, tool_use_result={"stdout": output, "stderr": ""})
    )


def claude_turns(size: int) -> str:
    """Whole turns, of at least `size` bytes."""
    turns: list[str] = []
    while size > 0:
        turns.append(turn(len(turns)))
        size -= len(turns[-1])
    return "".join(turns)
