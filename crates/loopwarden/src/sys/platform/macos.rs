//! macOS. Only `calls` needs a Mac: what makes sense of the answers is also compiled and tested on Linux.

#[cfg(target_os = "macos")]
pub mod calls;
mod lsof;
mod statfs;

#[cfg(any(test, fuzzing))]
pub fn parse_as_every_answer(bytes: &[u8]) {
    assert!(lsof::parse(bytes).iter().all(|file| file.path.is_absolute()));
    super::ps::parse_foreground(bytes);
    let mut fields = bytes.split(|byte| *byte == b'\n').chain(std::iter::repeat(&[][..]));
    let [kind, point, device, numbers @ ..] = std::array::from_fn::<_, 9, _>(|_| fields.next().unwrap());
    let [block_size, blocks, available, files, free_files, flags] =
        numbers.map(|number| String::from_utf8_lossy(number).parse::<u64>().unwrap_or_default());
    let (block_size, flags) = (block_size as u32, flags as u32);
    let volume = statfs::Volume { kind, point, device, block_size, blocks, available, files, free_files, flags };
    volume.mount();
    volume.room();
}
