//! All that differs between Linux and macOS. Each of them provides the names below, and no other module asks which
//! one it runs on.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test, fuzzing))]
mod macos;
#[cfg(any(target_os = "macos", test, feature = "portable"))]
mod portable;
#[cfg(any(target_os = "macos", test, fuzzing, feature = "portable"))]
mod ps;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(all(target_os = "linux", not(feature = "portable")))]
use self::linux::procfs as process_table;
#[cfg(target_os = "macos")]
use self::macos::calls as system;
#[cfg(any(target_os = "macos", feature = "portable"))]
use self::portable as process_table;
pub use self::process_table::{arguments, bytes_written, foreground, process, processes, surroundings, with_variable};
pub use self::system::{
    ADOPTS_ORPHANS, adopt_orphans, firmlinks, give_back_large_blocks, give_back_memory, hold_name, memory, mounts,
    open_files, own_program, pid_space, proportional_memory, reaped_cpu, reserve_tail, set_own_name, share_one_heap,
    tell_service_manager, widen_pipe,
};
pub(super) use self::system::{AWAKE_CLOCK, boot_id, room_at};

/// Gives `bytes` to each parser of what a system answers. The memory's files are written under `root`.
#[cfg(any(test, fuzzing))]
pub fn parse_as_every_answer(bytes: &[u8], root: &std::path::Path) {
    macos::parse_as_every_answer(bytes);
    #[cfg(target_os = "linux")]
    linux::parse_as_every_answer(bytes, root);
    #[cfg(target_os = "macos")]
    let _ = root;
}
