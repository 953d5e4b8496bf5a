//! Writing to stdout and stderr. A closed, full or blocked one never stops supervision.

use std::env;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{LazyLock, OnceLock};
use std::thread;
use std::time::Duration;

use loopwarden_core::base::text::{excerpt, plain};
use rustix::io::Errno;
use serde::Serialize;

use super::columns::clip;
use super::terminal;

/// Lines beyond this many are dropped while stderr is blocked. The journal still has them.
const QUEUE_LENGTH: usize = 256;
const WRITER_STACK: usize = 64 << 10;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
const DEFAULT_COLUMNS: usize = 80;
const LONGEST_PASSING: usize = 400;
const ERASE_LINE: &str = "\r\x1b[K";

enum Message {
    Line(String),
    /// A line that the next message replaces.
    Passing(String),
    Flush(Sender<()>),
}

static QUEUE: OnceLock<SyncSender<Message>> = OnceLock::new();
static IS_RAW: AtomicBool = AtomicBool::new(false);
static WAS_STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);
static OUTPUT_FAULT: OnceLock<String> = OnceLock::new();

/// A line on stderr.
macro_rules! say {
    ($($arg:tt)*) => { $crate::sys::console::diagnostic(&format!($($arg)*)) };
}

macro_rules! warning {
    ($($arg:tt)*) => { $crate::sys::console::diagnostic(&format!("warning: {}", format_args!($($arg)*))) };
}

pub(crate) use {say, warning as warn};

pub fn diagnostic(text: &str) {
    let mut line = format!("loopwarden: {}\n", plain(text));
    if IS_RAW.load(Ordering::Relaxed) && io::stderr().is_terminal() {
        line = line.replace('\n', "\r\n");
    }
    if let Some(queue) = QUEUE.get() {
        let _ = queue.try_send(Message::Line(line));
    } else {
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// From now on a thread writes the diagnostics, so that a reader who stops reading blocks only that thread.
pub fn never_block() {
    let (sender, receiver) = mpsc::sync_channel(QUEUE_LENGTH);
    let writer = thread::Builder::new().stack_size(WRITER_STACK).spawn(move || write_messages(receiver));
    if writer.is_ok() {
        let _ = QUEUE.set(sender);
    }
}

fn write_messages(messages: Receiver<Message>) {
    let mut erase = "";
    for message in messages {
        let text = match &message {
            Message::Line(text) | Message::Passing(text) => text,
            Message::Flush(_) => "",
        };
        let _ = io::stderr().write_all([erase, text].concat().as_bytes());
        erase = if matches!(message, Message::Passing(_)) { ERASE_LINE } else { "" };
        if let Message::Flush(done) = message {
            let _ = done.send(());
        }
    }
}

fn is_dumb_terminal() -> bool {
    env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// Whether stderr can show a line that keeps changing.
pub fn is_live() -> bool {
    io::stderr().is_terminal() && !is_dumb_terminal()
}

/// A line on a terminal that lasts until the next diagnostic or [`flush`].
pub fn passing(text: &str) {
    if let Some(queue) = QUEUE.get()
        && is_live()
    {
        let width = terminal::size().map_or(DEFAULT_COLUMNS, |(columns, _)| usize::from(columns));
        let line = format!("loopwarden: {}", excerpt(text, LONGEST_PASSING));
        let _ = queue.try_send(Message::Passing(clip(&line, width.saturating_sub(1))));
    }
}

/// Gives the queued diagnostics a moment to get out.
pub fn flush() {
    let Some(queue) = QUEUE.get() else { return };
    let (done, wait) = mpsc::channel();
    if queue.try_send(Message::Flush(done)).is_ok() {
        let _ = wait.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// A terminal in raw mode needs a carriage return with each line feed.
pub fn set_raw(raw: bool) {
    flush();
    IS_RAW.store(raw, Ordering::Relaxed);
}

/// Stdout, without a buffer. The standard library's takes a write to a closed descriptor for a success.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = write_to_stdout(bytes).map_err(io::Error::from);
        // A reader that has had enough, such as `head`, is no fault.
        if let Err(error) = &written
            && error.kind() != ErrorKind::BrokenPipe
        {
            OUTPUT_FAULT.get_or_init(|| error.to_string());
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_to_stdout(bytes: &[u8]) -> Result<usize, Errno> {
    if WAS_STDOUT_CLOSED.load(Ordering::Relaxed) {
        return Err(Errno::BADF);
    }
    let stdout = rustix::stdio::stdout();
    loop {
        match rustix::io::write(stdout, bytes) {
            Err(Errno::AGAIN) => super::wait_writable(stdout, Duration::MAX),
            Err(Errno::INTR) => {}
            result => return result,
        }
    }
}

/// Before `main`, Rust opens /dev/null in the place of a closed stdout. The loader runs this earlier still.
pub(super) extern "C" fn note_closed_stdout() {
    // SAFETY: it takes no pointers, and only asks.
    let flags = unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) };
    WAS_STDOUT_CLOSED.store(flags == -1, Ordering::Relaxed);
}

/// Why a result could not be written, if one could not.
pub fn output_fault() -> Option<&'static str> {
    OUTPUT_FAULT.get().map(String::as_str)
}

/// Writes a result to stdout, and says whether all of it got out. The caller has already made other people's text
/// [`plain`].
pub fn try_print(text: &str) -> bool {
    Stdout.write_all(text.as_bytes()).is_ok()
}

/// For a result that can be asked for again. A failure is left to [`output_fault`].
pub fn print(text: &str) {
    try_print(text);
}

/// One line of plain text on stdout.
pub fn print_line(text: &str) {
    print(&(plain(text) + "\n"));
}

pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

pub fn print_json(value: &impl Serialize) {
    print(&json_line(value));
}

#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// `text` in colour, if stdout is a terminal and the user has not said no.
pub fn paint(colour: Colour, text: &str) -> String {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
        io::stdout().is_terminal()
            && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
            && !is_dumb_terminal()
    });
    if *IS_WANTED { format!("\x1b[1;{}m{text}\x1b[0m", colour as u8) } else { text.into() }
}
