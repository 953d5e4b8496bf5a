"""A fallback and the quota reserve with the real clients. Run it through scripts/test-clients."""

import json
import shlex
import subprocess
import time
import unittest

import model
from harness import HEADLESS, ClientTest


class LimitsClaudeUntilReset(model.Handler):
    def play(self, call):
        if "messages" in self.path and time.time() < self.server.resets_at:
            self.refuse()
        else:
            super().play(call)


class ReportsUsage(model.Handler):
    def answer(self, status, kind, body, headers=None):
        reset = self.server.resets_at
        usage = {"status": "allowed", "reset": reset, "5h-utilization": 0.85, "5h-reset": reset}
        super().answer(status, kind, body, {f"anthropic-ratelimit-unified-{name}": usage[name] for name in usage})


class Night(ClientTest):
    def test_codex_takes_over_from_a_limited_claude_and_gives_the_night_back(self):
        self.model.RequestHandlerClass = LimitsClaudeUntilReset
        self.model.resets_at = int(time.time()) + 30
        codex = json.dumps(shlex.split(HEADLESS["codex"]))
        self.configure(f'[defaults]\nfallback = [{codex}]\nmax_noops = 0\ninterval = "2s"')
        self.write("PROMPT.md", "DO:touch")
        line = f"loopwarden run --prompt-file ../PROMPT.md -- {HEADLESS['claude']}"
        run = subprocess.Popen(shlex.split(line), cwd=self.app, env=self.env, stdout=subprocess.DEVNULL)
        self.addCleanup(run.wait)
        self.addCleanup(run.terminate)

        def turns():
            return [(event["command"].split()[0], event["outcome"]) for event in self.events("iteration")]

        self.until("Claude is back", lambda: ("claude", "noop") in turns(), 120)
        self.assertEqual(turns()[:2], [("claude", "limited"), ("codex", "productive")])
        self.assertEqual([event["cause"] for event in self.events("notice")], ["fallback"])
        self.assertEqual(self.events("firing"), [])

    def test_what_claude_reports_of_its_quota_holds_the_next_iteration(self):
        self.model.RequestHandlerClass = ReportsUsage
        self.configure('[defaults]\nquota_reserve = "20%"')
        self.assertEqual(self.iterate("claude", "touch")["outcome"], "productive")
        self.assertIn("15% of the five_hour window is left", self.iterate("claude", "talk")["reason"])


if __name__ == "__main__":
    unittest.main()
