use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use clap::builder::PossibleValuesParser;
use loopwarden_core::base::text::plain;

use super::{YES, service};
use crate::act::rewrite;
use crate::config::variable;
use crate::context::{Context, Globals};
use crate::setup::install::HookClient;
use crate::setup::install::service::Manager;
use crate::sys::console::{print, print_line, say};
use crate::sys::file::{LARGEST_SOURCE, read_file};

#[derive(clap::Args)]
pub struct Args {
    /// A client, for its hook; or a service manager, for units
    #[arg(value_parser = PossibleValuesParser::new(HookClient::all().map(HookClient::name).chain(["systemd", "launchd"])))]
    what: String,
    #[command(flatten)]
    mode: Mode,
    /// Another settings file, such as .claude/settings.local.json [default: the project's]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    service: service::Args,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Mode {
    /// Print the files as they would be, and write nothing
    #[arg(long = "dry-run")]
    pub is_dry_run: bool,
    /// Take it out again
    #[arg(long = "remove")]
    pub is_removing: bool,
}

/// A hook or a unit must find what this command was told, since whoever starts it will not be told the same.
pub fn flags(context: &Context, globals: &Globals) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(name) = &globals.name {
        flags.extend(["--loop".into(), name.to_string()]);
    }
    if let Some(config) = &context.named_config {
        flags.extend(["--config".into(), config.to_string_lossy().into()]);
    }
    if globals.state_dir.is_some() || variable("LOOPWARDEN_STATE_DIR").is_some() {
        flags.extend(["--state-dir".into(), context.store.dir().to_string_lossy().into()]);
    }
    flags
}

pub fn main(context: &Context, globals: &Globals, args: &Args) -> Result<u8> {
    if let Some(client) = HookClient::named(&args.what) {
        ensure!(!args.service.is_given(), "--dir, --cover, --every and a command are for systemd and launchd");
        install_hook(context, globals, args, client)?;
        return Ok(YES);
    }
    ensure!(args.file.is_none(), "--file is for a client's settings; units go to --dir");
    let manager = if args.what == "systemd" { Manager::Systemd } else { Manager::Launchd };
    service::main(context, globals, manager, &args.service, args.mode)
}

fn install_hook(context: &Context, globals: &Globals, args: &Args, client: HookClient) -> Result<()> {
    let Mode { is_dry_run, is_removing } = args.mode;
    let file = args.file.clone().unwrap_or_else(|| context.project.join(client.setup.settings_file));
    let leaving = || format!("leaving {} as it is", file.display());
    let existing = read_settings(&file).with_context(leaving)?;
    let before = existing.as_deref().unwrap_or_default();
    let line = client.hook_line(&env::current_exe()?.to_string_lossy(), &flags(context, globals));
    let wanted_line = if is_removing { None } else { Some(line.as_str()) };
    let after = client.merge(before, wanted_line).with_context(leaving)?;
    if is_dry_run {
        say!("{} would hold:", file.display());
        print(&plain(&after));
        return Ok(());
    }
    let is_changed = after != before;
    if is_changed && is_removing && client.is_file_ours() {
        fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
    } else if is_changed {
        write_settings(&file, existing.as_deref(), &after)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    let done = match (is_removing, is_changed) {
        (true, true) => "removed the hook from",
        (true, false) => "there is no hook of ours in",
        (false, true) => "registered the hook in",
        (false, false) => "the hook is already in",
    };
    print_line(&format!("{done} {}", file.display()));
    if !is_removing {
        explain_hook(globals, client);
    }
    Ok(())
}

/// `None` if there is no such file.
fn read_settings(file: &Path) -> Result<Option<String>> {
    match read_file(file, LARGEST_SOURCE) {
        Ok(bytes) => Ok(Some(String::from_utf8(bytes)?)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn write_settings(file: &Path, existing: Option<&str>, text: &str) -> io::Result<()> {
    if let Some(existing) = existing {
        return rewrite::replace(file, existing.as_bytes(), text.as_bytes());
    }
    if let Some(dir) = file.parent() {
        fs::create_dir_all(dir)?;
    }
    fs::write(file, text)
}

fn explain_hook(globals: &Globals, client: HookClient) {
    match &globals.name {
        Some(name) => print_line(&format!("it binds every client in this project to the loop {name}")),
        None => print_line(
            "it acts for a client that `run` started, that is in a watched tmux pane, or that has LOOPWARDEN_LOOP set",
        ),
    }
    if let Some(step) = client.setup.left_to_do {
        print_line(&format!("left to do: {step}"));
    }
}
