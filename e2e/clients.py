"""loopwarden with the real clients. Run it through scripts/test-clients."""

import json
import re
import subprocess
import time
import unittest
from datetime import datetime, timezone
from pathlib import Path

from harness import HEADLESS, ClientTest

ROOT = Path(__file__).resolve().parent.parent
# The failure holds the cue of the scene that mends it, so a model that is not told of the failure mends nothing.
MAKEFILE = """test:
\t@grep -qx 42 answer.txt || { echo "expected 42, found $$(cat answer.txt). DO:mend"; exit 1; }
"""


def readme_command():
    """The README's first `loopwarden run` that starts Claude Code."""
    return re.search(r"^loopwarden run .* -- claude .*$", (ROOT / "README.md").read_text(), re.MULTILINE)[0]


def guide_command(client):
    """The client's row in the guides' table."""
    return re.search(rf"\| `({client} [^`]+)` \|", (ROOT / "docs/guides.md").read_text())[1]


class Clients(ClientTest):
    def wait_for(self, state, seconds=60):
        self.until(state, lambda: state in [event["state"] for event in self.events("state")], seconds)

    def watch_in_tmux(self, command, prompt):
        self.sh(f"tmux -u new-session -d -x 100 -y 30 -s agent '{command}'")
        self.addCleanup(self.sh, "tmux kill-server", None)
        self.until("its prompt", lambda: '"idle"' in self.sh("tmux capture-pane -p | loopwarden screen - --json"))
        watch = subprocess.Popen(
            "loopwarden watch --tmux agent --hang-after 15s".split(),
            cwd=self.app,
            env=self.env,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(watch.wait)
        self.addCleanup(watch.terminate)
        self.wait_for("idle")
        self.sh(f"tmux send-keys -l '{prompt}'; sleep 1; tmux send-keys Enter")

    def distrust_the_project(self):
        """As for a user who has logged in to each client, and has never started one in this project."""
        del self.env["GEMINI_CLI_TRUST_WORKSPACE"]
        self.write(".claude.json", json.dumps({"hasCompletedOnboarding": True}))
        codex_config, _ = (self.home / ".codex/config.toml").read_text().split("[projects.")
        self.write(".codex/config.toml", codex_config)

    def edit_answer(self, old, new):
        """The moves of a scene that uses Claude Code's own tools for files."""
        file = {"file_path": str(self.app / "answer.txt")}
        return [("Read", file), ("Edit", {**file, "old_string": old, "new_string": new})]

    def test_the_readme_command_breaks_verify_is_told_so_and_mends_it(self):
        self.distrust_the_project()
        self.write("app/PROMPT.md", "DO:break")
        self.write("app/Makefile", MAKEFILE)
        self.write("app/answer.txt", "42\n")
        self.sh("git add . && git commit -m Start")
        commit = ("shell", {"command": "git commit -am Break"})
        self.model.scenes["break"] = [*self.edit_answer("42", "41"), commit]
        self.model.scenes["mend"] = self.edit_answer("41", "42")

        self.sh(readme_command().replace("loopwarden run", "loopwarden run --iterations 2 --interval 1s"))

        self.assertEqual(self.sh("git show HEAD:answer.txt"), "41\n")
        requests = [body for body in self.model.request_bodies if json.loads(body).get("tools")]
        requests_of_first = len(self.model.scenes["break"]) + 1
        self.assertNotIn("expected 42", "".join(requests[:requests_of_first]))
        self.assertIn("expected 42, found 41", requests[requests_of_first])
        self.assertEqual(self.sh("cat answer.txt"), "42\n")
        first, second = self.events("iteration")
        self.assertEqual((first["verify"], first["outcome"]), ("broke", "broken"))
        self.assertEqual(second["verify"], "fixed")
        self.assertIn(second["outcome"], ["productive", "noop"])

    def test_each_command_in_the_guides_commits_in_a_new_project(self):
        self.distrust_the_project()
        # As an argument, a prompt that starts with a dash could be taken for a flag.
        self.write("app/PROMPT.md", "---\ntitle: Work\n---\n- DO:commit\n")
        for client in HEADLESS:
            with self.subTest(client):
                self.sh("rm -rf .git made.txt && git init -q && git add . && git commit -m Start")
                self.sh(f"loopwarden run --once --loop {client} --prompt-file PROMPT.md -- {guide_command(client)}")
                self.assertEqual(self.sh("git log -1 --format=%s"), "Made\n")
                worked = self.events("iteration")[-1]
                self.assertEqual(worked["outcome"], "productive")
                self.assertEqual(worked["tokens"], {"input": 1000, "output": 40})

    def test_work_is_productive_and_exit_0_alone_is_not(self):
        for client in HEADLESS:
            with self.subTest(client):
                self.sh("rm -f made.txt")
                worked = self.iterate(client, "touch")
                self.assertEqual(worked["outcome"], "productive")
                self.assertEqual(worked["tokens"], {"input": 1000, "output": 40})
                self.assertEqual(bool(worked["cost_usd"]), client == "claude")
                self.assertEqual(self.iterate(client, "talk")["outcome"], "noop")

    def test_a_limit_closes_the_gate_until_its_reset(self):
        reset = datetime.fromtimestamp(self.model.resets_at, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        for client in ["claude", "codex"]:
            with self.subTest(client):
                limited = self.iterate(client, "limit")
                self.assertEqual(limited["outcome"], "limited")
                self.assertEqual(limited["until"], reset)
                self.assertEqual(self.iterate(client, "talk")["outcome"], "skipped")

    def test_a_headless_hang_is_ended(self):
        self.assertEqual(self.iterate("claude", "hang", "--hang-after 8s", code=1)["outcome"], "hung")

    def test_claude_going_round_one_tool_call_is_ended_and_the_call_is_named(self):
        ended = self.iterate("claude", "ring", "--hang-after 15s", code=1)
        self.assertEqual(ended["outcome"], "hung")
        self.assertRegex(ended["reason"], r"^repeating: .*Bash\(sleep 0.3; ls\) \d+ times")

    def test_opencode_aider_and_crush_work_and_name_a_failed_login(self):
        for client, tells_cost in [("opencode", True), ("aider", True), ("crush", False)]:
            with self.subTest(client):
                self.need(client)
                run = f"loopwarden run --once --loop {client} -- {guide_command(client)}"
                self.sh("rm -f made.txt; git add . && git commit --allow-empty -m Start")
                self.sh(f"echo '- DO:commit' | {run}")
                self.sh("git cat-file -e HEAD:made.txt")
                worked = self.events("iteration")[-1]
                self.assertEqual((worked["outcome"], bool(worked["cost_usd"])), ("productive", tells_cost))
                self.sh(f"echo DO:login | {run}", code=1)
                self.assertIn("Incorrect API key", self.events("iteration")[-1]["reason"])
                self.assertIn("needs_human", self.sh(f"loopwarden status {client} --json", None))

    def test_the_plugin_for_opencode_refuses_tools_in_a_halt_and_brings_notes(self):
        self.sh("loopwarden install opencode")
        command = f"echo DO:touch | LOOPWARDEN_LOOP=a {guide_command('opencode')}"
        self.configure('[disk]\nhalt_below = "100%"\nexplain_within = "0s"')
        self.sh(f"{command} && test ! -e made.txt")
        self.assertIn("below the halt line", "".join(self.model.request_bodies))
        self.configure("")
        self.sh(
            f"loopwarden gate --wait --loop a; loopwarden tell --loop a mind the gap; {command} && test -e made.txt"
        )
        self.assertIn("mind the gap", "".join(self.model.request_bodies))

    def nudge_then_ask(self, client):
        """A hang is interrupted and nudged. The nudge leads to a dialog, which must stay open."""
        self.configure('[defaults]\non_hang = ["nudge"]\nnudge_prompt = "Carry on with it now. DO:touch"')
        self.watch_in_tmux(client, "DO:hang")
        self.wait_for("needs_human")
        time.sleep(20)
        self.assertEqual([event["action"] for event in self.events("action")], ["nudge"])
        self.assertFalse((self.app / "made.txt").exists())

    def test_opencode_is_nudged_out_of_a_hang_but_never_through_a_dialog(self):
        self.nudge_then_ask("opencode")

    def test_crush_is_nudged_out_of_a_hang_but_never_through_a_dialog(self):
        self.need("crush")
        # Without instructions for agents, it starts by offering to write them.
        self.write("app/AGENTS.md", "Be brief.")
        self.nudge_then_ask("crush")

    def test_a_halt_refuses_the_tools_of_a_bound_client_only_and_until_it_clears(self):
        for client, command in HEADLESS.items():
            with self.subTest(client):
                command = command.replace("{prompt}", "DO:touch")
                self.sh(f"loopwarden install {client}")

                def tool_runs(binding):
                    self.sh(f"rm -f made.txt; {binding} {command}")
                    return (self.app / "made.txt").exists()

                self.configure('[disk]\nhalt_below = "100%"\nexplain_within = "0s"')
                self.model.request_bodies.clear()
                self.assertFalse(tool_runs(f"LOOPWARDEN_LOOP={client}"))
                self.assertIn("below the halt line", "".join(self.model.request_bodies))
                self.assertTrue(tool_runs(""))
                self.configure("")
                self.sh(f"loopwarden gate --wait --loop {client}; loopwarden tell --loop {client} mind the gap")
                self.assertTrue(tool_runs(f"LOOPWARDEN_LOOP={client}"))
                self.assertIn("mind the gap", "".join(self.model.request_bodies))

    def test_claude_naps_wakes_and_stops_without_ever_being_hung(self):
        self.sh("loopwarden install claude")
        self.watch_in_tmux("claude --permission-mode manual", "/loop DO:nap")
        self.wait_for("quiet")
        self.wait_for("stopped", seconds=150)
        time.sleep(20)
        states = [event["state"] for event in self.events("state")]
        self.assertEqual(states[-1], "stopped")
        self.assertNotIn("hung", states)
        self.assertEqual(self.events("firing"), [])

    def test_claude_at_a_permission_dialog_needs_a_human(self):
        self.sh("loopwarden install claude")
        self.watch_in_tmux("claude --permission-mode manual", "DO:touch")
        self.wait_for("needs_human")

    def test_claude_behind_a_turning_spinner_is_hung(self):
        self.watch_in_tmux("claude", "DO:hang")
        self.wait_for("hung")
        self.assertTrue(self.events("firing")[0]["summary"].startswith("spinner only"))


if __name__ == "__main__":
    unittest.main()
