//! macOS. Only `calls` needs a Mac: what makes sense of the answers is also compiled and tested on Linux.

#[cfg(target_os = "macos")]
pub mod calls;
mod lsof;
mod statfs;

/// From `ps -o tpgid=`, which gives a process without a terminal 0 on macOS, and -1 on Linux.
pub fn parse_foreground(listing: &[u8]) -> Option<u32> {
    str::from_utf8(listing).ok()?.trim().parse().ok().filter(|group| *group != 0)
}

#[cfg(any(test, fuzzing))]
pub fn parse_as_every_answer(bytes: &[u8]) {
    assert!(lsof::parse(bytes).iter().all(|file| file.path.is_absolute()));
    parse_foreground(bytes);
    let mut fields = bytes.split(|byte| *byte == b'\n').chain(std::iter::repeat(&[][..]));
    let [kind, point, device, numbers @ ..] = std::array::from_fn::<_, 9, _>(|_| fields.next().unwrap());
    let [block_size, blocks, available, files, free_files, flags] =
        numbers.map(|number| String::from_utf8_lossy(number).parse::<u64>().unwrap_or_default());
    let (block_size, flags) = (block_size as u32, flags as u32);
    let volume = statfs::Volume { kind, point, device, block_size, blocks, available, files, free_files, flags };
    volume.mount();
    volume.room();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// ps pads the number to the width of the column's name, even if that is not printed.
    #[test]
    fn a_process_without_a_terminal_has_no_foreground_job() {
        assert_eq!(parse_foreground(b"  812\n"), Some(812));
        for listing in ["    0\n", "   -1\n", ""] {
            assert_eq!(parse_foreground(listing.as_bytes()), None, "{listing}");
        }
    }
}
