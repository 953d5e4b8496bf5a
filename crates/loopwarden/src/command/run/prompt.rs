//! The prompt, and how it reaches the command.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::config::PLACEHOLDER;
use crate::sys::console::warn;
use crate::sys::file::read_at_most;

const LARGEST: usize = 16 << 20;
/// Linux takes no longer argument.
const LARGEST_ARGUMENT: usize = (128 << 10) - 1;
/// A pipe that is silent for this long is taken to have said all it has.
const PIPE_SILENCE: Duration = Duration::from_secs(2);
/// One that trickles for ever must not hold up the start either.
const PIPE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Prompt {
    text: Vec<u8>,
    source: Source,
}

enum Source {
    /// There is nothing more to read.
    Spent,
    File(PathBuf),
    /// A pipe that has not ended. What it still sends goes to later iterations.
    Pipe(Receiver<Vec<u8>>),
}

/// What the command is started with.
pub struct Delivery {
    pub argv: Vec<OsString>,
    pub stdin: Option<Vec<u8>>,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let read = File::open(path).and_then(|file| read_at_most(file, LARGEST));
    read.with_context(|| format!("cannot read the prompt file {}", path.display()))
}

fn forward_stdin(chunks: &SyncSender<Vec<u8>>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = io::stdin().read(&mut buffer) {
        if chunks.send(buffer[..read].to_vec()).is_err() {
            return;
        }
    }
}

impl Prompt {
    /// From the file if there is one, or else from whatever is piped to us.
    pub fn new(file: Option<&Path>) -> Result<Self> {
        match file {
            Some(path) if path.is_file() => Ok(Self { text: read(path)?, source: Source::File(path.into()) }),
            // `<(command)` and its like can be read only once.
            Some(path) => Ok(Self { text: read(path)?, source: Source::Spent }),
            None if io::stdin().is_terminal() => Ok(Self { text: Vec::new(), source: Source::Spent }),
            None => Self::from_pipe(),
        }
    }

    fn from_pipe() -> Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(16);
        thread::Builder::new().spawn(move || forward_stdin(&sender))?;
        let mut text = Vec::new();
        let deadline = Instant::now() + PIPE_TIMEOUT;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match chunks.recv_timeout(PIPE_SILENCE.min(left)) {
                Ok(chunk) if text.len() + chunk.len() > LARGEST => bail!("the prompt on stdin is larger than 16 MiB"),
                Ok(chunk) => text.extend(chunk),
                Err(RecvTimeoutError::Disconnected) => return Ok(Self { text, source: Source::Spent }),
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        let sent = text.len();
        warn!("stdin is still open; starting with the {sent} bytes it has sent (`< /dev/null` skips this wait)");
        Ok(Self { text, source: Source::Pipe(chunks) })
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim_ascii().is_empty()
    }

    pub fn file(&self) -> Option<&Path> {
        if let Source::File(path) = &self.source { Some(path) } else { None }
    }

    /// The prompt as it is now, with each addition as a paragraph after it.
    pub fn deliver(&mut self, argv: &[OsString], additions: &[String]) -> Result<Delivery> {
        // The survey before each iteration has reported any fault.
        let _ = self.refresh();
        let mut text = self.text.clone();
        for addition in additions {
            if !text.is_empty() {
                let gap = if text.ends_with(b"\n") { "\n" } else { "\n\n" };
                text.extend(gap.bytes());
            }
            text.extend(addition.bytes());
            text.push(b'\n');
        }
        if argv.iter().any(|argument| argument == PLACEHOLDER) {
            return as_argument(argv, text);
        }
        let has_prompt = !text.is_empty() || matches!(self.source, Source::File(_));
        Ok(Delivery { argv: argv.into(), stdin: has_prompt.then_some(text) })
    }

    /// On an error the prompt stays as it was.
    pub fn refresh(&mut self) -> Result<()> {
        match &self.source {
            Source::Spent => {}
            Source::File(path) => {
                let text = read(path)?;
                // A write on a full disk leaves a file empty.
                let has_been_emptied = text.trim_ascii().is_empty() && !self.is_empty();
                ensure!(!has_been_emptied, "the prompt file {} has become empty", path.display());
                self.text = text;
            }
            Source::Pipe(chunks) => {
                while self.text.len() < LARGEST
                    && let Ok(chunk) = chunks.try_recv()
                {
                    self.text.extend(chunk);
                }
            }
        }
        Ok(())
    }
}

fn as_argument(argv: &[OsString], text: Vec<u8>) -> Result<Delivery> {
    let remedy = "remove {prompt} from the command to send it on stdin";
    ensure!(!text.contains(&0), "the prompt holds a NUL byte, which no argument can; {remedy}");
    ensure!(text.len() <= LARGEST_ARGUMENT, "the prompt is {} bytes, too long for an argument; {remedy}", text.len());
    let prompt = OsString::from_vec(text);
    let argv = argv.iter().map(|argument| if argument == PLACEHOLDER { &prompt } else { argument });
    Ok(Delivery { argv: argv.cloned().collect(), stdin: None })
}
