//! The entry point under glibc.
//!
//! Rust's own reads /proc/self/maps to word a stack overflow more kindly, which is a twentieth of a whole `gate`.
//! This does the rest of what that one does.

#![allow(unsafe_code)]

#[unsafe(no_mangle)]
extern "C" fn main() -> libc::c_int {
    // SAFETY: no other thread exists yet, and the path ends in NUL.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        // With stdout closed, a state file would get its number, and then our output.
        for fd in 0..=2 {
            if libc::fcntl(fd, libc::F_GETFD) == -1 && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) != fd {
                libc::abort();
            }
        }
    }
    std::process::exit(std::panic::catch_unwind(loopwarden::main).map_or(101, i32::from))
}
