//! Charm's Crush. Headless, it prints only the agent's words.

use super::Client;

pub(super) const CLIENT: Client = Client {
    name: "crush",
    profile: PROFILE,
    project_marks: &[".crush", ".crush.json", "crush.json", "CRUSH.md"],
    // `run` allows every tool, and takes its prompt from stdin.
    headless_command: &["crush", "run", "--quiet"],
    headless_risk: "This command lets the agent edit any file and run commands as you, without asking.",
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = ['^crush [~/]', 'charm™', '^:::$', 'ctrl\+l models']
# The first only asks whether to cancel.
interrupt = ["Escape", "Escape"]

input = ['^[>!]( |$)']
# The further lines of its input box. They stay when an error takes the place of the keys.
hint_bar = ['^:::( |$)']
tool_call = ['^[✓●×] (?-i:[A-Z])']
finished = ['^◇ .* \d\S*s ─']
noise = [
    '╱╱╱',
    # Its spinner, of random signs.
    '^[0-9a-f~!@#$£€%^&*()+=_.]{15}( \w+\.*)?$',
    '^(waiting for tool response|requesting permission)\.\.\.$',
    '^canceled$',
]
"#;
