//! `install systemd` and `install launchd`.

mod plan;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use loopwarden_core::base::text::{plain, quoted};

use super::YES;
use super::install::Mode;
use crate::command::run::check_program;
use crate::config::Period;
use crate::config::secret::Secret;
use crate::context::{Context, Globals};
use crate::setup::install::launchd;
use crate::setup::install::service::{MARK, Manager, Unit};
use crate::sys::console::{print, print_line, warn};

/// The `gui` domain exists only while the user is logged in at the screen.
const CHOOSE_DOMAIN: &str = "domain=gui/$(id -u); launchctl print $domain >/dev/null 2>&1 || domain=user/$(id -u)";

#[derive(clap::Args)]
#[command(next_help_heading = "For systemd and launchd")]
#[group(id = "service")]
pub struct Args {
    /// Where the units go [default: ~/.config/systemd/user, or ~/Library/LaunchAgents]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// A timer that runs CMD through `cover`, for this lane
    #[arg(long, value_name = "LANE")]
    cover: Option<String>,
    /// Start it from a timer; a loop then does `run --once` [default for --cover: half of fresh_for]
    #[arg(long, value_name = "DURATION")]
    every: Option<Period>,
    /// The agent or the timer's job; other settings of `run` come from the config [default: a unit for `watch`, and one for each `command` in the config]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
}

impl Args {
    pub fn is_given(&self) -> bool {
        self.dir.is_some() || self.cover.is_some() || self.every.is_some() || !self.command.is_empty()
    }
}

struct UnitFile {
    path: PathBuf,
    text: String,
}

pub fn main(
    context: &Context,
    globals: &Globals,
    manager: Manager,
    args: &Args,
    Mode { is_dry_run, is_removing }: Mode,
) -> Result<u8> {
    let dir = args.dir.clone().or_else(|| manager.default_dir()).context("there is no home directory; pass --dir")?;
    let units = plan::units(context, globals, args, is_removing)?;
    ensure!(
        !units.iter().any(has_control_character),
        "a unit cannot hold the control character in this project's path or in a variable"
    );
    if !is_removing {
        if let Some(program) = args.command.first() {
            check_program(program.as_ref())?;
        }
        warn_of_secrets_in_variables(context);
        if manager == Manager::Launchd {
            warn_of_guarded_folders(context);
        }
    }

    let files = unit_files(&units, manager, &dir, is_removing);
    if is_dry_run {
        for UnitFile { path, text } in &files {
            print(&plain(&format!("==> {} <==\n{text}\n", path.display())));
        }
        return Ok(YES);
    }
    ensure_all_are_ours(&files)?;
    if is_removing {
        remove_files(&files)?;
    } else {
        write_files(&files, &dir)?;
    }
    print_steps_left(&units, manager, &dir, is_removing);
    Ok(YES)
}

fn has_control_character(unit: &Unit) -> bool {
    unit.dir.contains(char::is_control) || unit.variables.iter().any(|(_, value)| value.contains(char::is_control))
}

fn warn_of_secrets_in_variables(context: &Context) {
    for Secret { key, variable, .. } in context.config.secrets() {
        if let Some(name) = variable {
            warn!("a service will not have ${name}; give {key}_file in place of {key}_env");
        }
    }
}

fn warn_of_guarded_folders(context: &Context) {
    let needed = [Some(context.project.as_path()), context.config_file.as_deref(), Some(context.store.dir())];
    let folders: BTreeSet<PathBuf> = needed.into_iter().flatten().filter_map(launchd::guarded_folder).collect();
    for folder in folders {
        warn!(
            "macOS does not let a job read {}, though a terminal may; move the project, its config and its state out of it",
            folder.display()
        );
    }
}

fn unit_files(units: &[Unit], manager: Manager, dir: &Path, is_removing: bool) -> Vec<UnitFile> {
    let named = units.iter().flat_map(|unit| manager.files(unit));
    let mut files: Vec<UnitFile> = named.map(|(name, text)| UnitFile { path: dir.join(name), text }).collect();
    // A unit may have been installed with `--every`, and be removed without it.
    if is_removing && manager == Manager::Systemd {
        for unit in units {
            let path = dir.join(format!("{}.timer", unit.name));
            if files.iter().all(|file| file.path != path) {
                files.push(UnitFile { path, text: String::new() });
            }
        }
    }
    files
}

fn ensure_all_are_ours(files: &[UnitFile]) -> Result<()> {
    for UnitFile { path, .. } in files.iter().filter(|file| file.path.exists()) {
        let is_ours = fs::read_to_string(path).is_ok_and(|text| text.contains(MARK));
        ensure!(is_ours, "leaving {} as it is, since `loopwarden install` did not write it", path.display());
    }
    Ok(())
}

fn cannot_change(path: &Path) -> String {
    format!("cannot change {}", path.display())
}

fn remove_files(files: &[UnitFile]) -> Result<()> {
    for UnitFile { path, .. } in files {
        if path.exists() {
            fs::remove_file(path).with_context(|| cannot_change(path))?;
            print_line(&format!("removed {}", path.display()));
        }
    }
    Ok(())
}

fn write_files(files: &[UnitFile], dir: &Path) -> Result<()> {
    for UnitFile { path, text } in files {
        fs::create_dir_all(dir).with_context(|| cannot_change(path))?;
        fs::write(path, text).with_context(|| cannot_change(path))?;
        print_line(&format!("wrote {}", path.display()));
    }
    Ok(())
}

fn print_steps_left(units: &[Unit], manager: Manager, dir: &Path, is_removing: bool) {
    print_line("left to do:");
    if manager == Manager::Launchd {
        print_line(&format!("  {CHOOSE_DOMAIN}"));
    }
    for unit in units {
        let Some((file, _)) = manager.files(unit).pop() else { continue };
        let step = match manager {
            Manager::Systemd if is_removing => format!("systemctl --user stop {file}; systemctl --user disable {file}"),
            Manager::Systemd => format!("systemctl --user daemon-reload && systemctl --user enable --now {file}"),
            Manager::Launchd if is_removing => format!("launchctl bootout $domain/{}", unit.name),
            Manager::Launchd => {
                format!("launchctl bootstrap $domain {}", quoted(&dir.join(file).to_string_lossy()))
            }
        };
        print_line(&format!("  {step}"));
    }
    if is_removing {
        return;
    }
    match manager {
        Manager::Systemd => print_line("  loginctl enable-linger  # once, so that it goes on after you log out"),
        Manager::Launchd => {
            print_line("a job that is started while you are logged in at the screen ends when you log out there");
            for file in units.iter().filter_map(launchd::log_file) {
                print_line(&format!("messages go to {}", file.display()));
            }
        }
    }
}
