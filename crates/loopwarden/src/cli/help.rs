//! The help, grouped by question and with examples, and the man pages and completions that come from it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Command, CommandFactory};

use super::{Cli, YES};
use crate::sys::console::print;
use crate::view::layout::hanging;

/// A heading, and its commands with their examples.
type Group = (&'static str, &'static [(&'static str, &'static [&'static str])]);

const GROUPS: [Group; 6] = [
    (
        "Start here",
        &[
            ("init", &["--dry-run"]),
            (
                "run",
                &[
                    "--prompt-file PROMPT.md -- claude -p --allowedTools Bash,Edit,Write --output-format stream-json --verbose",
                    "--once --hang-after 20m -- codex exec --json --sandbox danger-full-access - < PROMPT.md",
                ],
            ),
            ("status", &["--watch", "--project", "agent0"]),
            ("report", &["--since 22:00", "--project --markdown", "--since 7d --html week.html"]),
            ("stop", &["--reason 'all done'"]),
        ],
    ),
    ("May the loop run?", &[("gate", &["--wait", "--peek --json"]), ("pause", &["--reason deploy"]), ("resume", &[])]),
    (
        "Is it alive?",
        &[
            ("watch", &["--tmux agent0", "--tmux 'agent*' --hang-after 20m", "--once --heartbeat /var/tmp/beat"]),
            ("quiet", &["55m --reason 'waiting for CI'", "-- make release"]),
            ("beat", &[]),
            ("restart", &["--handoff NOTES.md"]),
            ("notify", &["'The release needs your signature.'", "--test"]),
            ("screen", &["pane.txt --agent claude"]),
            ("replay", &["--loop agent0 --hang-after 10m"]),
        ],
    ),
    (
        "What should it work on?",
        &[
            ("next", &["--claim --ttl 2h --json"]),
            ("done", &["docs --outcome noop"]),
            ("tell", &["'Leave the parser alone.'"]),
            ("inbox", &["--peek"]),
            ("covered", &["sweep"]),
            ("cover", &["sweep -- ./sweep.sh"]),
            ("sweep", &["--apply"]),
        ],
    ),
    (
        "Was the work good?",
        &[
            ("show", &["12", "12 --diff", "12 --log"]),
            ("undo", &["12"]),
            ("log", &["--follow --loop agent0", "--since 2h --json"]),
            ("serve", &["--listen 0.0.0.0:9477 --token-file token"]),
        ],
    ),
    (
        "Set up and tidy up",
        &[
            ("doctor", &["--json"]),
            ("install", &["claude", "systemd -- ./agent.sh", "systemd --cover sweep --every 1h -- ./sweep.sh"]),
            ("hook", &["claude"]),
            ("schema", &[]),
            ("completions", &["bash"]),
            ("forget", &["--loop old"]),
        ],
    ),
];

const CLOSING: &str = "\
Examples:
  loopwarden run --prompt-file PROMPT.md -- claude -p --allowedTools Bash,Edit,Write --output-format stream-json --verbose
  while loopwarden gate --wait; do ./agent.sh; done
  loopwarden watch --tmux agent0
  loopwarden report --html night.html

Exit codes: 0 yes, 1 no (halted, needs attention), 2 error.";

/// Where the summaries start in the list of commands.
const SUMMARY_COLUMN: usize = 15;

fn with_examples() -> Command {
    let mut cli = Cli::command().after_help(CLOSING);
    for (name, examples) in GROUPS.iter().flat_map(|(_, commands)| *commands) {
        if examples.is_empty() {
            continue;
        }
        let lines: String = examples.iter().map(|example| format!("\n  loopwarden {name} {example}")).collect();
        cli = cli.mut_subcommand(name, |command| command.after_help(format!("Examples:{lines}")));
    }
    cli
}

fn list_by_group(cli: &Command) -> String {
    let mut listing = String::new();
    for (heading, commands) in GROUPS {
        let colon = if heading.ends_with('?') { "" } else { ":" };
        listing += &format!("{heading}{colon}\n");
        for (name, _) in commands {
            let label = format!("  {name}");
            let about = cli.find_subcommand(name).and_then(Command::get_about);
            let summary = about.map(ToString::to_string).unwrap_or_default();
            listing += &hanging(&format!("{label:SUMMARY_COLUMN$}"), SUMMARY_COLUMN, &summary, usize::MAX);
        }
        listing.push('\n');
    }
    listing
}

pub fn command() -> Command {
    let cli = with_examples();
    let listing = list_by_group(&cli);
    cli.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}Options:\n{{options}}{{after-help}}"
    ))
}

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn completions(args: &Completions) -> u8 {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut with_examples(), "loopwarden", &mut script);
    print(&String::from_utf8_lossy(&script));
    YES
}

#[derive(clap::Args)]
pub struct Manual {
    dir: PathBuf,
}

pub fn manual(Manual { dir }: &Manual) -> Result<u8> {
    let written = fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(with_examples(), dir));
    written.with_context(|| format!("cannot write the man pages in {}", dir.display()))?;
    Ok(YES)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_command_is_in_one_group_and_every_example_parses() {
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, commands)| *commands).map(|(name, _)| *name).collect();
        grouped.sort_unstable();
        let cli = Cli::command();
        let shown: BTreeSet<&str> =
            cli.get_subcommands().filter(|command| !command.is_hide_set()).map(Command::get_name).collect();
        assert_eq!(grouped, shown.into_iter().collect::<Vec<_>>());
        for (name, examples) in GROUPS.iter().flat_map(|(_, commands)| *commands) {
            for example in *examples {
                let words = shlex::split(&format!("loopwarden {name} {example}")).unwrap();
                command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
            }
        }
    }
}
