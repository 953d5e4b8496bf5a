//! A sick machine, on real processes. `full_disk` has the tmpfs volumes, and `watch` the stopped tmux server.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::process::Stdio;
use std::time::Instant;
use std::{env, fs, thread};

use serde_json::Value;

use crate::full_disk::{Volume, halts_saves_and_recovers, private_volume};
use crate::project::{Background, Project, eventually};
use crate::receiver::Receiver;

#[test]
fn a_thousand_concurrent_updates_that_are_killed_at_random_lose_nothing_that_was_reported() {
    let (project, random) = (Project::new(), RandomState::new());
    let worker = |worker: u32| {
        let (mut reported, mut usual) = (Vec::new(), std::time::Duration::ZERO);
        for n in 0..125 {
            let start = Instant::now();
            let mut gate = project.command("gate --json", "").stdout(Stdio::piped()).spawn().unwrap();
            // Every fifth runs to its end, and so shows how long that takes just now.
            if n % 5 != 0 {
                thread::sleep(usual * (random.hash_one((worker, n)) % 120) as u32 / 100);
                gate.kill().unwrap();
            }
            let gate: Option<Value> = serde_json::from_slice(&gate.wait_with_output().unwrap().stdout).ok();
            usual = if n % 5 == 0 { start.elapsed() } else { usual };
            reported.extend(
                gate.inspect(|gate| assert_eq!(gate["verdict"], "running", "{gate}"))
                    .map(|gate| gate["iteration"].as_u64().unwrap()),
            );
        }
        reported
    };
    let reported: Vec<u64> = thread::scope(|scope| {
        let workers: Vec<_> = (0..8).map(|n| scope.spawn(move || worker(n))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let distinct: BTreeSet<u64> = reported.iter().copied().collect();
    assert!((200..1000).contains(&reported.len()) && distinct.len() == reported.len(), "{reported:?}");
    assert!(project.run("gate --json").exits(0).json()["iteration"].as_u64() > distinct.last().copied());
    assert_eq!(project.events("warning"), Vec::<Value>::new());
}

/// The image lies in the tmpfs, so it too is private and small.
fn ext4() -> Option<Volume> {
    let volume = private_volume("size=24m")?;
    let make = "truncate -s 16M vol/image && mkfs.ext4 -q -m 0 -N 256 vol/image && mount -o loop vol/image vol";
    volume.0.shell(&format!("PATH=$PATH:/usr/sbin:/sbin; {make}")).exits(0);
    Some(volume.holding_the_state())
}

#[test]
fn state_survives_zero_bytes_on_ext4_as_root_on_a_private_volume() {
    ext4().inspect(|volume| halts_saves_and_recovers(volume, Volume::fill_bytes));
}

#[test]
fn state_survives_zero_inodes_on_ext4_as_root_on_a_private_volume() {
    ext4().inspect(|volume| halts_saves_and_recovers(volume, Volume::fill_inodes));
}

#[test]
fn with_a_read_only_state_directory_a_hang_is_still_ended_and_paged_once_on_a_private_volume() {
    let Some(volume) = private_volume("size=8m").map(Volume::holding_the_state) else { return };
    let (project, receiver) = (&volume.0, Receiver::accepting());
    project.configure(&format!("[disk]\nhalt_below = \"1MiB\"\nwarn_below = \"1MiB\"\n{}", receiver.webhook()));
    project.shell("loopwarden gate && mount --options-mode ignore -o remount,ro vol").exits(0);
    project
        .run_script("run --iterations 2 --hang-after 1s", "test $LOOPWARDEN_ITERATION = 3 || sleep 600")
        .exits(0)
        .says("cannot save");
    assert_eq!(receiver.pages(), ["firing hung", "resolved hung"]);
}

/// A FUSE server that greets the kernel, and then takes every request and answers none. Nothing can kill its callers.
const HUNG_SERVER: &str = r#"
import ctypes, os, struct
fuse = os.open("/dev/fuse", os.O_RDWR)
assert ctypes.CDLL(None).mount(b"hung", b"vol", b"fuse", 0, b"fd=%d,rootmode=40000,user_id=0,group_id=0" % fuse) == 0
unique = os.read(fuse, 1 << 20)[8:16]
os.write(fuse, struct.pack("Ii", 80, 0) + unique + struct.pack("IIIIHHI", 7, 26, 0, 0, 0, 0, 4096).ljust(64, b"\0"))
open("mounted", "w").write("yes")
while True: os.read(fuse, 1 << 20)
"#;

#[test]
fn a_hung_mount_halts_and_pages_and_no_probes_pile_up_as_root_on_a_private_volume() {
    let Some(volume) = private_volume("size=8m") else { return };
    let (project, receiver) = (&volume.0, Receiver::accepting());
    project.configure(&format!(
        "tick = \"100ms\"\n[disk]\npaths = [\"vol\"]\n[loop.app]\nheartbeat = \"beat\"\n{}",
        receiver.webhook()
    ));
    let server = Background(project.program("python3").args(["-c", HUNG_SERVER]).spawn().unwrap());
    project.wait_for_text("mounted", "yes");
    for _ in 0..3 {
        project.run("gate").exits(1).says("the mount may be hung");
    }
    assert_eq!(receiver.pages(), ["firing disk"]);
    let _watcher = project.start("watch", "");
    project.wait_for_text("../state/watch.tick", "process");
    let probes = || project.shell(&format!("pgrep -f '^lw-probe {}'", project.dir.display())).stdout.lines().count();
    eventually("only the first probe is left", || probes() == 1);
    drop(server);
    eventually("it ends with the mount", || probes() == 0);
}

#[test]
fn a_watcher_whose_output_nobody_reads_still_pages() {
    let receiver = Receiver::accepting();
    let project = Project::with_config(&format!(
        "tick = \"100ms\"\n[loop.app]\nheartbeat = \"beat\"\nhang_after = \"1s\"\n{}",
        receiver.webhook()
    ));
    let (_unread, pipe) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&pipe, true).unwrap();
    while rustix::io::write(&pipe, &[0]).is_ok() {}
    rustix::io::ioctl_fionbio(&pipe, false).unwrap();
    let mut watcher =
        Background(project.command("watch", "").stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap());
    receiver.wait_for(1);
    watcher.signal("TERM");
    assert_eq!((watcher.exit_code(), receiver.pages()), (0, vec!["firing hung".into()]));
}

/// `SOAK=20000` makes it longer.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
#[allow(clippy::print_stdout)]
fn memory_descriptors_and_files_stay_flat_in_a_soak() {
    let iterations: u64 = env::var("SOAK").map_or(300, |text| text.parse().unwrap());
    let receiver = Receiver::accepting();
    let loops = "[loop.pane]\nheartbeat = \"beat\"\n[loop.app]\ninterval = \"0s\"\nmax_noops = 0";
    let project = Project::with_config(&format!(
        "tick = \"20ms\"\nselector.cool_down = \"0s\"\n[lane.only]\n{loops}\n{}",
        receiver.webhook()
    ));
    let agent = "seq 300; loopwarden notify hello 2>/dev/null; echo $LOOPWARDEN_ITERATION > beat";
    let supervisors = [project.start("run --loop app", agent), project.start("watch", "")];
    // The least of several looks, since each may fall into the middle of a step.
    let measure = |after: u64| {
        for reached in (0..after).step_by(100).chain([after]) {
            eventually("the iterations go on", || project.read("beat").trim().parse().unwrap_or(0) >= reached);
        }
        let look = |pid: u32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
            let field = |name: &str| {
                status
                    .lines()
                    .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
                    .unwrap()
            };
            [field("RssAnon:"), field("Threads:"), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()]
        };
        let looks =
            |pid| (0..200).map(move |_| look(pid)).inspect(|_| thread::sleep(std::time::Duration::from_millis(2)));
        let least = supervisors
            .each_ref()
            .map(|supervisor| looks(supervisor.0.id()).reduce(|a, b| [0, 1, 2].map(|n| a[n].min(b[n]))).unwrap());
        let (logs, rest): (Vec<_>, Vec<_>) = project
            .stored()
            .into_iter()
            .partition(|(path, _)| path.iter().any(|part| part == "journal" || part == "traces"));
        let size = |files: &[(_, Vec<u8>)]| files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        (least, rest.len(), size(&rest), size(&logs))
    };
    let (early, late) = (measure(iterations / 5), measure(iterations));
    println!(
        "(KiB, threads and descriptors of run and watch; files; their bytes; journal and traces)\n{early:?}\n{late:?}"
    );
    for (before, after) in early.0.into_iter().zip(late.0) {
        assert!(
            after[0] <= before[0] + 1024 && after[1] <= before[1] + 4 && after[2] <= before[2] + 8,
            "{before:?} {after:?}"
        );
    }
    assert!(late.1 <= early.1 + 2 && late.2 <= early.2 + (16 << 10) && late.3 <= (33 + 2 * 9) << 20);
}
