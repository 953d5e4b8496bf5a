//! The keeper's own side.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::net::UnixStream;
use std::process::{self, Command};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{WaitOptions, wait};

use super::{Order, Report, Request, send};
use crate::sys;
use crate::sys::command::{CommandLine, Commands};
use crate::sys::private_tmp;
use crate::sys::signals::{self, SIGTERM};
use crate::sys::tree::{MARK, Seen, Tree};

/// Enough for git to drop its lock. With nobody watching the disk, the tree gets no more.
const LAST_GRACE: Duration = Duration::from_millis(500);
const KILL_TIMEOUT: Duration = Duration::from_secs(30);
/// Where orphans cannot be adopted, a process is known only if a look finds it while its parent lives.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// On a machine with many processes, looking takes no more than a twentieth of a core.
const RESPITE_PER_LOOK: u32 = 20;

pub fn helper_main() -> io::Result<()> {
    let fd = std::env::args().nth(1).and_then(|fd| fd.parse().ok()).ok_or(ErrorKind::InvalidInput)?;
    let socket = sys::spawn::receive_socket(fd)?;
    sys::set_own_name(c"lw-keeper");
    sys::adopt_orphans();
    // A service manager signals every process at once, and the keeper must be the last to go. Unlike an ignored
    // signal, a handled one is back to normal in the command.
    for signal in signals::endings() {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    let mut requests = BufReader::new(socket.try_clone()?);
    let Some(Request::Start { order, mark }) = next_request(&mut requests) else { return Ok(()) };
    let private_tmp = order.private_tmp.clone();
    let result = keep(order, mark, socket, requests);
    if let Some(dir) = private_tmp {
        // The next iteration tries again, and says what is wrong.
        let _ = private_tmp::remove(dir.as_ref());
    }
    result
}

/// Returns once `run` has let go, and the tree has gone.
fn keep(order: Order, mark: String, socket: UnixStream, mut requests: BufReader<UnixStream>) -> io::Result<()> {
    let mut command = Command::new(&order.argv[0]);
    command.args(&order.argv[1..]).env(MARK, &mark);
    sys::spawn::detach(&mut command, order.on_terminal);
    let leader = match command.spawn() {
        Ok(child) => child.id(),
        Err(error) => {
            return send(&socket, &Report::Failed(sys::spawn::explain_failure(&command, &error)));
        }
    };
    // Before it is reaped, while its pid cannot be another's.
    let started = sys::process(leader).map_or(0, |found| found.started);
    let _ = send(&socket, &Report::Started { pid: leader, started });
    let_go_of_stdio();

    let tree = Tree::new(process::id(), leader, mark);
    // A long report takes several writes, which must not mix with another's.
    let reports = Arc::new(Mutex::new(socket));
    if !sys::ADOPTS_ORPHANS {
        let tree = tree.clone();
        let reports = reports.clone();
        thread::spawn(move || follow(&tree, &reports));
    }
    let kill = order.kill.map(|(argv, dir)| CommandLine { argv, dir: dir.into() });
    // `run` closes the socket when it is done with the tree, or when it dies.
    let listener = thread::spawn(move || match next_request(&mut requests) {
        Some(Request::Release) => process::exit(0),
        Some(Request::Start { .. }) | None => end(&tree, kill.as_ref()),
    });
    reap(&reports, leader);
    let _ = listener.join();
    Ok(())
}

/// `None` once the socket has closed.
fn next_request(requests: &mut impl BufRead) -> Option<Request> {
    let mut line = String::new();
    requests.read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

/// The pipes must close when the command's tree has closed them.
fn let_go_of_stdio() {
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    let _ = rustix::stdio::dup2_stdin(&null);
    let _ = rustix::stdio::dup2_stdout(&null);
    let _ = rustix::stdio::dup2_stderr(&null);
}

fn follow(tree: &Tree, reports: &Mutex<UnixStream>) {
    let mut reported = Seen::default();
    let mut pause = BETWEEN_LOOKS;
    loop {
        thread::sleep(pause);
        let start = Instant::now();
        let seen = tree.look(&sys::processes());
        pause = BETWEEN_LOOKS.max(start.elapsed() * RESPITE_PER_LOOK);
        if seen != reported {
            let _ = send(&sys::locked(reports), &Report::Seen(seen.clone()));
            reported = seen;
        }
    }
}

/// Returns when no child is left.
fn reap(reports: &Mutex<UnixStream>, leader: u32) {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_pid() as u32 == leader => {
                let _ = send(&sys::locked(reports), &Report::Exited { status: status.as_raw() });
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

fn end(tree: &Tree, kill: Option<&CommandLine>) {
    if tree.is_empty() {
        return;
    }
    // A frozen process does not wake for this, and must not: it would go on filling the disk.
    tree.signal(SIGTERM);
    tree.wait_until_empty(LAST_GRACE);
    tree.kill();
    if let Some(kill) = kill {
        let _ = Commands::within(KILL_TIMEOUT).run(kill, &Vec::new(), &[]);
    }
}
