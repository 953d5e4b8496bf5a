//! aider, a line-by-line program that prints only text. It exits 0 after an API error.

use super::Client;

pub(super) const CLIENT: Client = Client {
    name: "aider",
    profile: PROFILE,
    project_marks: &[".aider.conf.yml", ".aider.chat.history.md", ".aiderignore"],
    // As an argument, a prompt that starts with a dash would be taken for a flag.
    headless_command: &["aider", "--yes-always", "--no-pretty", "--message-file", "/dev/stdin"],
    headless_risk: "These flags let the agent edit and commit files without asking. It runs no command that the model suggests.",
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = [
    '^aider v\d',
    '^(main |weak )?model: \S+ with \S+ edit format',
    '^repo-map: ',
    '^git repo: ',
    '^tokens: \S+ sent, .*received\.',
    '^the api provider (has|is) ',
    '\(y\)es/\(n\)o\S* .*\[(yes|no)\]:',
    '^[░█ ]+ waiting for \S+$',
]
# It takes Ctrl-C as "stop generating", and has no use for Escape.
interrupt = ["C-c"]

input = ['^((architect|ask|help|context|diff|diff-fenced|udiff|whole|patch) ?)?(multi ?)?>( |$)']
busy = ['^[░█ ]+ waiting for ']
noise = ['^[░█ ]+ waiting for ', '^the api provider (has|is) ', '^\^c (again|keyboardinterrupt)']
cost = ['message, \$(\d+\.\d+) session']
"#;
