"""`run --output readable` with the real clients. Run it through scripts/test-clients."""

import unittest

from harness import HEADLESS, ClientTest

SHELL_TOOLS = {"claude": "Bash", "codex": "command_execution", "gemini": "run_shell_command"}


class Readable(ClientTest):
    def test_readable_output_is_one_line_for_the_tool_call_and_then_the_words(self):
        for client, tool in SHELL_TOOLS.items():
            with self.subTest(client):
                run = f"loopwarden run --once --loop {client} --output readable --verify true"
                shown = self.sh(f"rm -f made.txt; echo DO:touch | {run} -- {HEADLESS[client]} 2>../said")
                self.assertRegex(shown, rf"\A→ {tool}: .*touch made\.txt.*\nFinished\.\n\Z")
                cost = r" and \$[0-9.]+" if client == "claude" else ""
                closing_line = rf"iteration 1 productive after \S+{cost} \(.*\); verify: passed"
                self.assertRegex((self.home / "said").read_text(), closing_line)

                self.assertIn('"type":', self.sh(f"loopwarden show --loop {client} --log --raw"))
                log = self.sh(f"loopwarden show --loop {client} --log")
                self.assertNotIn('"type":', log)
                for line in shown.splitlines():
                    self.assertIn(line, log)

    def test_readable_output_gives_a_failure_once_in_the_clients_words(self):
        run = "loopwarden run --once --output readable"
        shown = self.sh(f"echo DO:limit | {run} -- {HEADLESS['codex']}")
        self.assertRegex(shown, r"\A✗ .*usage limit.*\n\Z")


if __name__ == "__main__":
    unittest.main()
