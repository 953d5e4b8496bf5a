//! Open files, as `lsof -F` lists them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::sys::OpenFile;

/// The regular files. Each line is one field, named by its first letter, and a file's name comes last.
pub fn parse(listing: &[u8]) -> Vec<OpenFile> {
    let blank = |pid| OpenFile { pid, path: PathBuf::new(), inode: 0, size: 0, writing: false, deleted: false };
    let mut files = Vec::new();
    let mut file = blank(0);
    let mut is_regular = false;
    for line in String::from_utf8_lossy(listing).lines() {
        let Some((field, value)) = line.split_at_checked(1) else { continue };
        match field {
            "p" => file.pid = value.parse().unwrap_or(0),
            "f" => {
                file = blank(file.pid);
                is_regular = false;
            }
            "a" => file.writing = value == "w" || value == "u",
            "t" => is_regular = value == "REG",
            "s" => file.size = value.parse().unwrap_or(0),
            "i" => file.inode = value.parse().unwrap_or(0),
            "k" => file.deleted = value == "0",
            "n" if is_regular && value.starts_with('/') => {
                files.push(OpenFile { path: unescape(value), ..file.clone() })
            }
            _ => {}
        }
    }
    files
}

/// In the C locale, lsof writes each byte outside ASCII as `\xc3`.
fn unescape(name: &str) -> PathBuf {
    let mut pieces = name.split(r"\x");
    let mut path = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let escape = piece.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        match escape {
            Some((byte, rest)) if !byte.is_ascii() => path.extend([byte].iter().chain(rest.as_bytes())),
            _ => path.extend(br"\x".iter().chain(piece.as_bytes())),
        }
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written after "Output for other programs" in lsof(8), with the escapes of `safepup` in lsof's source. A field
    /// that lsof does not know is left out, as is the type of descriptor 6.
    const LISTING: &str = "p812\nfcwd\na \ntDIR\ns640\ni9001\nk20\nn/Users/ada/app\n\
        f1\nau\ntCHR\ni711\nk1\nn/dev/ttys003\n\
        f3\naw\ntREG\ns5368709120\ni9002\nk1\nn/Users/ada/caf\\xc3\\xa9/build \\x41.log\n\
        f4\nar\ntREG\ns12\ni9003\nk0\nn/private/tmp/gone\n\
        f6\na \nn/revoked\n\
        p813\nf0\na \ntPIPE\ns16384\nn->0x9f1c2b7a\n\
        f5\nau\ntREG\ni9004\nk2\nn/Users/ada/app/db\n";

    #[test]
    fn only_regular_files_are_listed_each_with_its_own_fields() {
        let files = parse(LISTING.as_bytes());
        let rows =
            files.iter().map(|it| (it.pid, it.path.to_str().unwrap(), it.inode, it.size, it.writing, it.deleted));
        assert_eq!(
            Vec::from_iter(rows),
            [
                (812, r"/Users/ada/café/build \x41.log", 9002, 5 << 30, true, false),
                (812, "/private/tmp/gone", 9003, 12, false, true),
                (813, "/Users/ada/app/db", 9004, 0, true, false),
            ]
        );
    }
}
