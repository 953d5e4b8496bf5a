//! The faults that no single value shows.

use loopwarden_core::agent::screen::{AUTO, ProfileSpec, Profiles};
use loopwarden_core::base::units::Threshold;
use loopwarden_core::watchdog::ladder::Rung;

use super::schema::{DiskTable, MemoryTable};
use super::{Config, LoopTable, PLACEHOLDER, expand_braces, suggest};
use crate::sys::command::CommandLine;

const BELOW_HALT_LINE: &str = "this is below the halt line; raise it, or remove it to resume at the halt line";

pub struct Fault {
    /// The path of keys to the value.
    pub keys: Vec<String>,
    pub message: String,
}

impl Fault {
    /// Puts the path of its table in front of its keys.
    pub fn within(mut self, table: &[&str]) -> Self {
        self.keys.splice(..0, table.iter().map(|key| (*key).to_owned()));
        self
    }
}

pub fn fault(keys: &[&str], message: impl Into<String>) -> Result<(), Fault> {
    Err(Fault { keys: keys.iter().map(|key| (*key).to_owned()).collect(), message: message.into() })
}

impl Config {
    pub(super) fn check(&self) -> Result<(), Fault> {
        self.disk.check().map_err(|fault| fault.within(&["disk"]))?;
        self.memory.check().map_err(|fault| fault.within(&["memory"]))?;
        self.check_work()?;
        self.check_drift()?;
        self.check_notify()?;
        self.check_claims()?;
        for (name, tables) in &self.agent {
            for spec in &tables.0 {
                check_profile(spec).map_err(|fault| fault.within(&["agent", name]))?;
            }
        }
        self.check_defaults().map_err(|fault| fault.within(&["defaults"]))?;
        for (name, table) in &self.r#loop {
            self.check_loop(table).map_err(|fault| fault.within(&["loop", name.as_str()]))?;
        }
        Ok(())
    }

    pub fn check_agent(&self, agent: &str) -> Result<(), String> {
        let custom = self.agent.keys().map(String::as_str).filter(|name| !is_shipped(name));
        let mut known: Vec<&str> = [AUTO].into_iter().chain(Profiles::shipped_names()).collect();
        known.extend(custom);
        if known.contains(&agent) { Ok(()) } else { Err(format!("unknown agent `{agent}`; {}", suggest(agent, known))) }
    }

    fn check_defaults(&self) -> Result<(), Fault> {
        let misplaced = "this names one loop's own, so it belongs in [loop.NAME]";
        if self.defaults.tmux.is_some() {
            return fault(&["tmux"], misplaced);
        }
        if self.defaults.heartbeat.is_some() {
            return fault(&["heartbeat"], misplaced);
        }
        self.check_loop(&self.defaults)
    }

    fn check_loop(&self, table: &LoopTable) -> Result<(), Fault> {
        if let Some(agent) = &table.agent
            && let Err(message) = self.check_agent(agent)
        {
            return fault(&["agent"], message);
        }
        check_list_of_commands("fallback", table.fallback.as_deref())?;
        let mut fallback_words = table.fallback.iter().flatten().flat_map(|command| &command.argv);
        if fallback_words.any(|word| word.contains(PLACEHOLDER) && word != PLACEHOLDER) {
            return fault(
                &["fallback"],
                r#"{prompt} must be a word of its own, as in [["codex", "exec", "{prompt}"]]"#,
            );
        }

        let ladder = table.on_hang.as_ref().or(self.defaults.on_hang.as_ref());
        let has_restart_rung = ladder.is_some_and(|ladder| ladder.contains(&Rung::Restart));
        let has_restart_command = table.restart.is_some() || self.defaults.restart.is_some();
        if table.is_watched() && has_restart_rung && !has_restart_command {
            return fault(&["on_hang"], "the ladder has \"restart\", but the loop has no `restart` command; add one");
        }
        for (key, globs) in [("ignore", &table.ignore), ("protect", &table.protect)] {
            if let Err(why) = globs.iter().flatten().try_for_each(|glob| check_glob(glob)) {
                return fault(&[key], why);
            }
        }
        Ok(())
    }
}

pub fn check_glob(glob: &str) -> Result<(), String> {
    let invalid = |why| format!("`{glob}` is not a glob: {why}");
    for alternative in expand_braces(glob).map_err(invalid)? {
        glob::Pattern::new(&alternative).map_err(|error| invalid(error.msg))?;
    }
    Ok(())
}

fn is_shipped(profile: &str) -> bool {
    Profiles::shipped_names().any(|shipped| shipped == profile)
}

fn check_profile(spec: &ProfileSpec) -> Result<(), Fault> {
    if let Err((key, error)) = spec.check() {
        return fault(&[key], error.0);
    }
    if let Some(parent) = spec.extends()
        && !is_shipped(parent)
    {
        let remedy = suggest(parent, Profiles::shipped_names());
        return fault(&["extends"], format!("no shipped profile is called `{parent}`; {remedy}"));
    }
    Ok(())
}

impl DiskTable {
    fn check(&self) -> Result<(), Fault> {
        if self.paths.as_ref().is_some_and(Vec::is_empty) {
            return fault(&["paths"], "the list is empty; name a path, or remove the key to get the defaults");
        }
        check_list_of_commands("reclaim", self.reclaim.as_deref())?;
        if self.resume_above.zip(self.halt_below).is_some_and(|(resume, halt)| is_below(resume.0, halt.0)) {
            return fault(&["resume_above"], BELOW_HALT_LINE);
        }
        let inode_lines = self.resume_above_inodes.zip(self.halt_below_inodes);
        if inode_lines.is_some_and(|(resume, halt)| is_below(resume.0, halt.0)) {
            return fault(&["resume_above_inodes"], BELOW_HALT_LINE);
        }
        Ok(())
    }
}

impl MemoryTable {
    fn check(&self) -> Result<(), Fault> {
        match (self.resume_above, self.halt_below) {
            (Some(_), None) => fault(&["resume_above"], "this needs a `halt_below` beside it"),
            (Some(resume), Some(halt)) if is_below(resume.0, halt.0) => fault(&["resume_above"], BELOW_HALT_LINE),
            _ => Ok(()),
        }
    }
}

/// `["cargo", "clean"]` is one command where a key takes one, but here it would be two.
fn check_list_of_commands(key: &str, commands: Option<&[CommandLine]>) -> Result<(), Fault> {
    let written: Vec<String> = commands.unwrap_or_default().iter().map(CommandLine::as_written).collect();
    let is_argument = |text: &String| text.starts_with(['-', '{']);
    let is_bare_word = |text: &String| !text.contains([' ', '/']);
    let are_scripts = commands.unwrap_or_default().iter().all(|command| command.argv[0] == CommandLine::SHELL);
    let is_one_command = written.iter().any(is_argument) || written.len() > 1 && written.iter().all(is_bare_word);
    if are_scripts && is_one_command {
        return fault(&[key], format!("this is a list of commands; write the words of one as [{written:?}]"));
    }
    Ok(())
}

/// An amount and a share cannot be compared without a volume.
fn is_below(line: Threshold, other: Threshold) -> bool {
    match (line, other) {
        (Threshold::Absolute(line), Threshold::Absolute(other)) => line < other,
        (Threshold::Percent(line), Threshold::Percent(other)) => line < other,
        _ => false,
    }
}
