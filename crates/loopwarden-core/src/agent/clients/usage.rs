//! How much of a subscription Claude Code says is spent.

use super::object::Object;
use crate::agent::event::{ClientEvent, MOST_WINDOWS, UsageWindow};
use crate::base::text::excerpt;
use crate::base::time::Wall;

const LONGEST_NAME: usize = 40;

/// From a stream's `rate_limit_info`, which tells of one window itself, and may list them all.
pub(super) fn in_stream(info: &Object) -> Option<ClientEvent> {
    let read = |name: &str, fields: &Object| window(name, fields.get("utilization")?, fields.get("resetsAt"));
    let mut windows = each_window(&info.object("unifiedWindows"), read);
    let name = info.text("rateLimitType");
    if !name.is_empty() && windows.iter().all(|listed| listed.name != name) {
        let is_used_up = info.text("status") == "rejected";
        windows.extend(if is_used_up { window(&name, 1.0, info.get("resetsAt")) } else { read(&name, info) });
    }
    into_event(windows)
}

/// From what a `statusLine` command is given.
pub(super) fn in_status_line(payload: &Object) -> Option<ClientEvent> {
    let read = |name: &str, fields: &Object| {
        window(name, fields.get::<f64>("used_percentage")? / 100.0, fields.get("resets_at"))
    };
    into_event(each_window(&payload.object("rate_limits"), read))
}

fn each_window(by_name: &Object, read: impl Fn(&str, &Object) -> Option<UsageWindow>) -> Vec<UsageWindow> {
    let windows = by_name.fields().filter_map(|(name, fields)| read(name, &Object::parse(fields).ok()?));
    windows.take(MOST_WINDOWS).collect()
}

fn window(name: &str, used: f64, reset_seconds: Option<i64>) -> Option<UsageWindow> {
    let resets = reset_seconds.map(Wall::from_seconds);
    (used >= 0.0).then(|| UsageWindow { name: excerpt(name, LONGEST_NAME), used: used.min(1.0), resets })
}

fn into_event(windows: Vec<UsageWindow>) -> Option<ClientEvent> {
    (!windows.is_empty()).then_some(ClientEvent::Usage(windows))
}
