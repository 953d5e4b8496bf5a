//! What `ps` prints.

/// From `ps -o tpgid=`, which gives a process without a terminal 0 on macOS, and -1 on Linux.
pub fn parse_foreground(listing: &[u8]) -> Option<u32> {
    str::from_utf8(listing).ok()?.trim().parse().ok().filter(|group| *group != 0)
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
