//! Reading a file that somebody else has named.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Of a backlog, a dashboard or a client's settings.
pub const LARGEST_SOURCE: usize = 16 << 20;

/// A regular file of at most `limit` bytes. A FIFO in its place would block us for ever.
pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let about = file.metadata()?;
    if !about.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if about.len() > limit as u64 {
        return Err(too_large(limit));
    }
    let mut bytes = vec![0; about.len() as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// All of something that may be a pipe, and so has no size to ask for.
pub fn read_at_most(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: usize) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20))
}
