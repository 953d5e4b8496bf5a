"""A fresh home and project in which each real client talks to the scripted model."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from model import Model

KEY = "not-a-real-key-0000000000000000"
HEADLESS = {
    "claude": "claude -p {prompt} --output-format stream-json --verbose --allowedTools Bash",
    "codex": "codex exec --json --dangerously-bypass-hook-trust --sandbox danger-full-access {prompt}",
    "gemini": "gemini -p {prompt} --output-format stream-json --allowed-tools run_shell_command",
}


class ClientTest(unittest.TestCase):
    def setUp(self):
        temp = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(temp.cleanup)
        self.home = Path(temp.name)
        self.app = self.home / "app"
        self.model = Model()
        self.addCleanup(self.model.close)
        url = self.model.url
        self.env = {
            "PATH": os.environ["E2E_PATH"],
            "HOME": temp.name,
            "TMUX_TMPDIR": temp.name,
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            "CLAUDE_CODE_OAUTH_TOKEN": KEY,
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MODEL_KEY": KEY,
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        self.write(
            ".claude.json",
            json.dumps({"hasCompletedOnboarding": True, "projects": {str(self.app): {"hasTrustDialogAccepted": True}}}),
        )
        self.write(
            ".gemini/settings.json",
            json.dumps(
                {"model": {"name": "gemini-2.5-flash"}, "security": {"auth": {"selectedType": "gemini-api-key"}}}
            ),
        )
        self.write(
            ".codex/config.toml",
            f"""
            model = "scripted"
            model_provider = "local"
            [features]
            plugins = false
            daemon_auto_start = false
            [model_providers.local]
            name = "local"
            base_url = "{url}/v1"
            env_key = "MODEL_KEY"
            [projects."{self.app}"]
            trust_level = "trusted"
        """,
        )
        self.set_up_open_clients(url)
        self.configure("")
        self.write(".gitconfig", "[user]\nname = Agent\nemail = agent@example.com\n")
        self.sh("git init -q")

    def set_up_open_clients(self, url):
        """opencode, aider and Crush, each with the scripted model as its provider."""
        self.env.update(OPENCODE_DISABLE_MODELS_FETCH="1", LITELLM_LOCAL_MODEL_COST_MAP="True")
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {"scripted": {"cost": {"input": 10, "output": 100}}},
        }
        opencode = {"model": "local/scripted", "autoupdate": False, "provider": {"local": provider}}
        self.write(".config/opencode/opencode.json", json.dumps({**opencode, "permission": {"bash": "ask"}}))
        aider = {"model": "openai/gpt-4o", "openai-api-base": f"{url}/aider/v1", "openai-api-key": KEY}
        self.write(".aider.conf.yml", json.dumps({**aider, "check-update": False, "analytics-disable": True}))
        models = [{"id": "scripted", "context_window": 100_000, "default_max_tokens": 1000}]
        provider = {"type": "openai-compat", "base_url": f"{url}/v1", "api_key": KEY, "models": models}
        model = {"provider": "local", "model": "scripted"}
        crush = {"providers": {"local": provider}, "models": {"large": model, "small": model}}
        options = {"disable_provider_auto_update": True, "disable_metrics": True}
        self.write(".config/crush/crush.json", json.dumps({**crush, "options": options}))

    def need(self, client):
        if not shutil.which(client, path=self.env["PATH"]):
            self.skipTest(f"{client} is not installed")

    def write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text)

    def configure(self, text):
        self.write("app/loopwarden.toml", f'tick = "500ms"\n{text}')

    def sh(self, line, code=0):
        ran = subprocess.run(
            line,
            shell=True,
            cwd=self.app,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        if code is not None:
            self.assertEqual(ran.returncode, code, f"{line}\n{ran.stdout[-3000:]}\n{ran.stderr[-3000:]}")
        return ran.stdout

    def events(self, kind):
        events = map(json.loads, self.sh("loopwarden log --json").splitlines())
        return [event for event in events if event["event"] == kind]

    def iterate(self, client, scene, flags="", code=0):
        self.sh(f"echo DO:{scene} | loopwarden run --once --loop {client} {flags} -- {HEADLESS[client]}", code)
        return self.events("iteration")[-1]

    def until(self, what, holds, seconds=60):
        deadline = time.monotonic() + seconds
        while not holds():
            self.assertLess(
                time.monotonic(), deadline, f"{what}\n{self.sh('loopwarden log; tmux capture-pane -p', None)}"
            )
            time.sleep(0.3)
