//! The command line. Each file here parses, calls and prints.

mod control;
mod cover;
mod doctor;
mod done;
mod forget;
mod gate;
mod hang_flags;
mod help;
mod hook;
mod init;
mod install;
mod log;
mod next;
mod notes;
mod notify;
mod pause_guard;
mod quiet;
mod replay;
mod report;
mod run;
mod screen;
mod serve;
mod service;
mod shortcut;
mod show;
mod status;
mod sweep;
mod tasks_flag;
mod undo;
mod watch;

use std::fs::File;
use std::io::Read;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;
use clap::{FromArgMatches, Parser, Subcommand};

use crate::context::{Context, Control, Globals};
use crate::probe::disk;
use crate::sys::console::{self, say};
use crate::sys::keeper;

const YES: u8 = 0;
const NO: u8 = 1;
const ERROR: u8 = 2;

fn answer(yes: bool) -> u8 {
    if yes { YES } else { NO }
}

/// `-` is stdin.
fn open_input(path: &Path) -> io::Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path)?))
}

/// A supervisor for the AI agent loop you already have
#[derive(Parser)]
#[command(name = "loopwarden", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

// Deferred, so that a call builds only its own command's flags.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run a command over and over: gate it, watch it, and end all that it starts
    Run(Box<run::Args>),
    /// May the loop run? Exits 0 for yes and 1 for no
    Gate(gate::Args),
    /// Watch tmux panes and heartbeat files for hangs, dialogs and limits
    Watch(watch::Args),
    /// What should the loop work on? Exits 1 if there is nothing
    Next(next::Args),
    /// End a claim on a task or lane, and say what came of it
    Done(done::Args),
    /// Does a timer already cover this lane? Exits 0 for covered and 1 for open
    Covered(cover::Covered),
    /// Run a timer's job, holding its lane and marking its artifact on success
    Cover(cover::Cover),
    /// List, or release, the waiting tasks whose wait is over
    Sweep(sweep::Args),
    /// Take one hook payload from an agent client on stdin; exits 2 only to refuse a tool call
    Hook(hook::Args),
    /// Look at the project, and write a first config
    Init(init::Args),
    /// Check the set-up, and say how to mend what is wrong
    Doctor(doctor::Args),
    /// Print the config's JSON schema, for editors
    Schema,
    /// Print a shell's completions
    Completions(help::Completions),
    /// Write the man pages into a directory
    #[command(hide = true)]
    Manual(help::Manual),
    /// Register the hook with an agent client, or write units for systemd or launchd
    Install(install::Args),
    /// Declare a nap, during which silence is no hang
    Quiet(quiet::Args),
    /// Give a sign of life
    Beat,
    /// Close the gate and silence all pages until `resume`
    Pause(control::Reason),
    /// Undo `pause`, and reset a breaker or a usage limit
    Resume,
    /// Say that the loop has ended on purpose; `run` ends after its current iteration
    Stop(control::Reason),
    /// Ask for a planned restart, which is no crash
    Restart(control::Restart),
    /// Leave a note for the agent's next prompt
    Tell(notes::Note),
    /// Print the notes that wait for the agent, and empty its inbox
    Inbox(notes::Inbox),
    /// Page the operator, or test the channels
    Notify(notify::Args),
    /// Delete a loop's state, logs and trace
    Forget,
    /// Show each loop's state; exits 1 if one needs attention
    Status(status::Args),
    /// Show what has happened
    Log(log::Args),
    /// Show what one iteration did: its commits, its files and the agent's last words
    Show(show::Args),
    /// Take back what one iteration changed; exits 1 if later work conflicts
    Undo(undo::Args),
    /// Sum up the night: what it achieved, what it cost, and what needs you
    Report(report::Args),
    /// Serve the report, the status and metrics over HTTP, read-only
    Serve(serve::Args),
    /// Say what one captured screen shows
    Screen(screen::Args),
    /// Feed a trace through the rules under the current config, with no side effects
    Replay(replay::Args),
}

pub fn main() -> u8 {
    let code = start().unwrap_or_else(|error| {
        say!("error: {error:#}");
        ERROR
    });
    let code = after_output(code);
    console::flush();
    code
}

/// A result that was not written is an error, except where the exit code is the result.
fn after_output(code: u8) -> u8 {
    let Some(fault) = console::output_fault() else { return code };
    if matches!(command_word().as_deref(), Some("gate" | "run" | "watch" | "hook")) {
        say!("cannot write to stdout: {fault}");
        return code;
    }
    say!("error: cannot write to stdout: {fault}");
    ERROR
}

/// The word that stands where the command belongs, even in a line that does not parse.
fn command_word() -> Option<String> {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).peekable();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            return Some(word);
        }
        if matches!(word.as_str(), "--loop" | "--config" | "--state-dir") {
            words.next();
        } else if !word.contains('=') {
            // An unknown flag may have a value too.
            words.next_if(|next| !next.starts_with('-') && !Command::has_subcommand(next));
        }
    }
    None
}

fn start() -> Result<u8> {
    let own_name = std::env::args_os().next().unwrap_or_default();
    if own_name == keeper::HELPER {
        keeper::helper_main()?;
        return Ok(YES);
    }
    if own_name == disk::HELPER {
        disk::helper_main();
        return Ok(YES);
    }
    match shortcut::parse(std::env::args_os().skip(1)) {
        Some(Cli { command: Command::Hook(args), globals }) => Ok(hook::main(&globals, &args)),
        Some(Cli { command: Command::Gate(args), globals }) => gate::main(&Context::load(&globals)?, &args),
        _ => dispatch(),
    }
}

/// To a client, exit 2 from a hook means "block this tool", so a mistake in calling one must not give it.
fn usage(error: &clap::Error) -> u8 {
    let is_mistake = error.use_stderr();
    if is_mistake || io::stdout().is_terminal() {
        let _ = error.print();
    } else {
        console::print(&error.render().to_string());
    }
    if !is_mistake {
        return YES;
    }
    if command_word().as_deref() == Some("hook") { NO } else { ERROR }
}

fn parse() -> Result<Cli, clap::Error> {
    let matches = help::command().try_get_matches()?;
    Cli::from_arg_matches(&matches)
}

fn dispatch() -> Result<u8> {
    let Cli { command, globals } = match parse() {
        Ok(cli) => cli,
        Err(error) => return Ok(usage(&error)),
    };
    let context = || Context::load(&globals);
    match command {
        Command::Hook(args) => Ok(hook::main(&globals, &args)),
        Command::Init(args) => init::main(&args),
        Command::Doctor(args) => Ok(doctor::main(&globals, &args)),
        Command::Schema => {
            console::print(include_str!("../config.schema.json"));
            Ok(YES)
        }
        Command::Completions(args) => Ok(help::completions(&args)),
        Command::Manual(args) => help::manual(&args),

        Command::Status(args) => status::main(Control::load(&globals)?, globals.name.as_ref(), &args),
        Command::Log(args) => log::main(&load_control(&globals)?.for_all_loops(), globals.name.as_ref(), &args),
        Command::Show(args) => show::main(&one_loop(&globals)?, &args),
        Command::Pause(reason) => control::pause(&one_loop(&globals)?, reason),
        Command::Resume => control::resume(load_control(&globals)?),
        Command::Stop(reason) => control::stop(&one_loop(&globals)?, reason),
        Command::Tell(note) => notes::tell(&one_loop(&globals)?, &note),
        Command::Inbox(args) => notes::inbox(&one_loop(&globals)?, &args),
        Command::Quiet(args) => quiet::main(&one_loop(&globals)?, &args),
        Command::Beat => quiet::beat(&one_loop(&globals)?),

        Command::Run(args) => run::main(&globals, *args),
        Command::Gate(args) => gate::main(&context()?, &args),
        Command::Watch(args) => watch::main(&context()?, &globals, &args),
        Command::Restart(args) => control::restart(&context()?, &args),
        Command::Notify(args) => notify::main(&context()?, &args),
        Command::Forget => forget::main(&context()?),
        Command::Screen(args) => screen::main(&context()?, &args),
        Command::Replay(args) => replay::main(&context()?, &args),
        Command::Next(args) => next::main(&context()?, &args),
        Command::Done(args) => done::main(&context()?, &args),
        Command::Covered(args) => cover::covered(&context()?, &args),
        Command::Cover(args) => cover::cover(&context()?, &args),
        Command::Undo(args) => undo::main(&context()?, &args),
        Command::Sweep(args) => sweep::main(&context()?, &args),
        Command::Install(args) => install::main(&context()?, &globals, &args),
        Command::Report(args) => report::main(&readable(context()?)?, globals.name.as_ref(), &args),
        Command::Serve(args) => serve::main(&readable(context()?)?, globals.name.as_ref(), &args),
    }
}

/// For a command that goes on with a broken config.
fn load_control(globals: &Globals) -> Result<Control> {
    let control = Control::load(globals)?;
    control.warn_of_fault();
    Ok(control)
}

fn one_loop(globals: &Globals) -> Result<Context> {
    load_control(globals)?.for_one_loop()
}

/// A report on a state that cannot be read would say that nothing has happened.
fn readable(context: Context) -> Result<Context> {
    context.store.check_loops_readable()?;
    context.store.check_journal_readable()?;
    Ok(context)
}
