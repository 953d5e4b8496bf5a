//! A job for launchd.

use std::path::{Path, PathBuf};

use super::service::{MARK, Purpose, Unit, whole_seconds};
use crate::config;
use crate::view::escape_tags;

/// The folders of the home directory that macOS keeps from a job. The last holds iCloud Drive.
const GUARDED: [&str; 4] = ["Desktop", "Documents", "Downloads", "Library/Mobile Documents"];

/// launchd tells only success from failure, and takes no exit code for a crash. So this shell passes on a request to
/// stop, and fails only if `run` did not end by its own decision: after a panic, or a signal that it does not handle.
const FAIL_ONLY_ON_CRASH: &str = r#"trap 'kill -TERM $!' TERM
"$@" & run=$!
while wait $run; code=$?; kill -0 $run 2>/dev/null; do :; done
case $code in 0|1|2|129|130|143) exit 0;; *) exit $code;; esac"#;

/// Where a job's messages go. launchd would drop them.
pub fn log_file(unit: &Unit) -> Option<PathBuf> {
    Some(config::home()?.join(format!("Library/Logs/{}.log", unit.name)))
}

/// The folder around `path` that a terminal may read and a job may not.
pub fn guarded_folder(path: &Path) -> Option<PathBuf> {
    let home = config::home()?;
    let home = home.canonicalize().unwrap_or(home);
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    GUARDED.iter().map(|folder| home.join(folder)).find(|folder| path.starts_with(folder))
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", escape_tags(text))
}

fn arguments(unit: &Unit) -> String {
    let shell: &[&str] = if unit.purpose == Purpose::Run { &["/bin/sh", "-c", FAIL_ONLY_ON_CRASH, "sh"] } else { &[] };
    let words = shell.iter().copied().chain(unit.argv.iter().map(String::as_str));
    words.map(|word| format!("    {}\n", string(word))).collect()
}

fn schedule(purpose: Purpose) -> String {
    match purpose {
        Purpose::Watch => "<key>KeepAlive</key><true/>\n  <key>AbandonProcessGroup</key><true/>".into(),
        Purpose::Run => "<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>".into(),
        Purpose::RunEvery(period) | Purpose::CoverEvery(period) => {
            format!("<key>StartInterval</key><integer>{}</integer>", whole_seconds(period))
        }
    }
}

fn output(unit: &Unit) -> String {
    let Some(file) = log_file(unit) else { return String::new() };
    let file = string(&file.to_string_lossy());
    let mut keys = format!("  <key>StandardErrorPath</key>{file}\n");
    // Nothing trims this file, and `run` keeps the agent's output in logs of a bounded size.
    if !matches!(unit.purpose, Purpose::Run | Purpose::RunEvery(_)) {
        keys += &format!("  <key>StandardOutPath</key>{file}\n");
    }
    keys
}

/// Any `ProcessType` but `Interactive` is throttled. The `Background` session is the one that a login over SSH has.
pub(super) fn plist(unit: &Unit) -> String {
    let label = string(&unit.name);
    let arguments = arguments(unit);
    let dir = string(&unit.dir);
    let variables: String =
        unit.variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    let output = output(unit);
    let stop_timeout = whole_seconds(unit.stop_timeout);
    let schedule = schedule(unit.purpose);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK}. -->
<plist version="1.0">
<dict>
  <key>Label</key>{label}
  <key>ProgramArguments</key>
  <array>
{arguments}  </array>
  <key>WorkingDirectory</key>{dir}
  <key>EnvironmentVariables</key><dict>{variables}</dict>
{output}  <key>ProcessType</key><string>Interactive</string>
  <key>LimitLoadToSessionType</key><array><string>Aqua</string><string>Background</string></array>
  <key>ExitTimeOut</key><integer>{stop_timeout}</integer>
  <key>RunAtLoad</key><true/>
  {schedule}
</dict>
</plist>
"#
    )
}
