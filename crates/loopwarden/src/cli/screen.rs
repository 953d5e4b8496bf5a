use std::path::{Path, PathBuf};

use anyhow::{Context as _, Error, Result};
use loopwarden_core::agent::screen::{AUTO, Explanation, Reader, Screen, ScreenReading};
use loopwarden_core::base::when::parse_absolute;
use serde::Serialize;

use super::YES;
use super::hang_flags::client_names;
use super::open_input;
use crate::context::Context;
use crate::probe::zones::SystemZones;
use crate::sys;
use crate::sys::console::{print_json, print_line};
use crate::sys::file::{LARGEST_SOURCE, read_at_most};
use crate::view::local;

#[derive(clap::Args)]
pub struct Args {
    /// The output of `tmux capture-pane -p`, or - for stdin
    file: PathBuf,
    #[arg(long, value_name = "NAME", default_value = AUTO, help = agent_help())]
    agent: String,
    /// The pane's title
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    title: String,
    /// When it was captured, for the reset time of a limit [default: now]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// Print the reading as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    reading: ScreenReading,
    #[serde(flatten)]
    explanation: Explanation,
}

fn agent_help() -> String {
    format!("auto, {}, generic, or an [agent.NAME] of the config", client_names())
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    context.config.check_agent(&args.agent).map_err(Error::msg)?;
    let now = match &args.now {
        Some(text) => parse_absolute(text, &SystemZones)
            .with_context(|| format!("--now: `{text}` is not a time; write it like 2026-04-15T10:00:00Z"))?,
        None => sys::wall(),
    };
    let screen = Screen { text: read_screen(&args.file)?, title: args.title.clone(), size: None };
    let profiles = context.config.profiles();
    let reader = Reader { profiles: &profiles, agent: &args.agent, known: None, nudge: "", zones: &SystemZones };
    let (reading, explanation) = reader.explain(&screen, now);
    if args.json {
        print_json(&Report { reading, explanation });
    } else {
        print_line(&describe(&reading));
        for line in explain(&explanation) {
            print_line(&line);
        }
    }
    Ok(YES)
}

fn read_screen(file: &Path) -> Result<String> {
    let read = open_input(file).and_then(|input| read_at_most(input, LARGEST_SOURCE));
    let bytes = read.with_context(|| format!("cannot read the screen {}", file.display()))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

fn describe(reading: &ScreenReading) -> String {
    let until = reading.until.map(|until| format!(" until {}", local(until))).unwrap_or_default();
    let agent = reading.agent.as_deref().unwrap_or("generic");
    format!("{}{until} ({agent}): {}", reading.kind, reading.evidence)
}

fn explain(explanation: &Explanation) -> Vec<String> {
    let decided_by = match &explanation.decided_by {
        Some(found) => format!("the `{}` pattern '{}' matches: {}", found.key, found.pattern, found.text),
        None => "no pattern matches the live part of the screen".into(),
    };
    let nudge = if explanation.would_nudge { "would be typed" } else { "would not be typed" };
    let mut lines = vec![
        String::new(),
        format!("Profile: {}, because {}", explanation.profile, explanation.profile_reason),
        format!("Kind:    {decided_by}"),
        format!("Nudge:   {nudge}, because {}", explanation.nudge_reason),
    ];
    if explanation.has_background {
        lines.push("Tasks:   it shows tasks that run in the background".into());
    }
    lines.push(String::new());
    for line in &explanation.lines {
        let counts_as = if line.is_content { "content" } else { "noise" };
        lines.push(format!("{counts_as:<7}  {:<14}  {}", line.reason, line.text));
    }
    lines
}
