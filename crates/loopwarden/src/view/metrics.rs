//! The Snapshot in Prometheus's text format. It is the classic one, since the textfile collector reads no other.
//!
//! Every label comes from the config or from a fixed set; none holds an agent's text.

use std::collections::BTreeMap;
use std::fmt::Write;

use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::text::plain;
use loopwarden_core::state::Condition;
use loopwarden_core::status::Status;

use super::snapshot::Snapshot;

pub fn render(snapshot: &Snapshot) -> String {
    let mut out = Exposition::default();
    write_loop_states(&mut out, &snapshot.loops);
    write_loop_values(&mut out, &snapshot.loops);
    write_volumes(&mut out, snapshot);
    write_lanes(&mut out, snapshot);
    write_channels(&mut out, snapshot);

    out.start_family("last_tick_timestamp_seconds", "When `watch` last completed a tick.");
    if let Some(watcher) = &snapshot.watcher {
        out.sample(&[], watcher.last_tick.seconds() as f64);
    }
    out.start_family("unreadable_loops", "Loops whose state could not be opened.");
    out.sample(&[], snapshot.errors.len() as f64);
    out.text
}

#[derive(Default)]
struct Exposition {
    text: String,
    /// The one that samples are added to.
    family: &'static str,
}

/// Things of one kind, each with its value of `label`.
struct Labelled<'a, T> {
    label: &'static str,
    things: Vec<(&'a str, T)>,
}

impl Exposition {
    fn start_family(&mut self, name: &'static str, help: &str) {
        // Prometheus reserves this suffix for counters.
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = write!(self.text, "# HELP loopwarden_{name} {help}\n# TYPE loopwarden_{name} {kind}\n");
        self.family = name;
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: f64) {
        let pairs: Vec<String> = labels.iter().map(|(key, text)| format!("{key}=\"{}\"", escape(text))).collect();
        let labels = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        let _ = writeln!(self.text, "loopwarden_{}{labels} {value}", self.family);
    }

    /// A family with one sample for each thing that has a value.
    fn each<T>(&mut self, name: &'static str, help: &str, labelled: &Labelled<T>, value: fn(&T) -> Option<f64>) {
        self.start_family(name, help);
        for (key, thing) in &labelled.things {
            if let Some(value) = value(thing) {
                self.sample(&[(labelled.label, key)], value);
            }
        }
    }

    /// One sample for each loop and each of `keys`.
    fn by_loop<K: ToString>(&mut self, loops: &[Status], label: &str, keys: &[K], value: fn(&Status, &K) -> f64) {
        for status in loops {
            for key in keys {
                self.sample(&[("loop", status.name.as_str()), (label, &key.to_string())], value(status, key));
            }
        }
    }
}

fn escape(text: &str) -> String {
    plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

fn one_if(is_true: bool) -> f64 {
    u8::from(is_true).into()
}

fn write_loop_states(out: &mut Exposition, loops: &[Status]) {
    let headlines: Vec<Condition> = Condition::ALL.into_iter().filter(|state| *state != Condition::Overdue).collect();
    out.start_family("loop_state", "1 for the loop's headline state.");
    out.by_loop(loops, "state", &headlines, |status, state| one_if(status.state == *state));

    out.start_family("loop_condition", "1 for each condition that applies.");
    out.by_loop(loops, "condition", &Condition::ALL, |status, condition| one_if(status.conditions.contains(condition)));

    out.start_family("iterations_total", "Iterations, by outcome.");
    out.by_loop(loops, "outcome", &Outcome::ALL, |status, outcome| {
        status.outcomes.get(outcome).map_or(0.0, |count| *count as f64)
    });
}

fn write_loop_values(out: &mut Exposition, loops: &[Status]) {
    let things = loops.iter().map(|status| (status.name.as_str(), status)).collect();
    let loops = &Labelled { label: "loop", things };
    out.each("loop_needs_attention", "1 if the loop needs a person.", loops, |status| {
        Some(one_if(status.needs_attention))
    });
    out.each("loop_progress_age_seconds", "Awake time since the last progress.", loops, |status| {
        Some(status.seconds_since_progress? as f64)
    });
    out.each("loop_observed_timestamp_seconds", "When its supervisor last looked.", loops, |status| {
        status.supervisor.is_some().then_some(status.observed_at.seconds() as f64)
    });
    out.each("loop_disk_tier", "0 ok, 1 warn, 2 halt.", loops, |status| {
        Some(f64::from(status.disk.as_ref()?.tier as u8))
    });
    out.each("cost_usd_total", "What the agent has reported to cost.", loops, |status| Some(status.cost_usd_total));
}

fn write_volumes(out: &mut Exposition, snapshot: &Snapshot) {
    let readings = snapshot.disks().into_iter().flat_map(|disk| &disk.volumes);
    let latest: BTreeMap<_, _> = readings.map(|volume| (volume.name(), volume)).collect();
    let volumes = &Labelled { label: "volume", things: latest.into_iter().collect() };
    out.each("disk_free_bytes", "Available to the user at the latest reading.", volumes, |volume| {
        Some(volume.bytes?.free as f64)
    });
    out.each("disk_size_bytes", "The volume's size.", volumes, |volume| Some(volume.bytes?.total as f64));
    out.each("disk_halt_below_bytes", "The halt line.", volumes, |volume| Some(volume.bytes?.halt_below as f64));
    out.each("disk_free_inodes", "Where the file system counts them.", volumes, |volume| {
        Some(volume.inodes?.free as f64)
    });
    out.each("disk_tier", "0 ok, 1 warn, 2 halt.", volumes, |volume| Some(f64::from(volume.tier as u8)));
}

fn write_lanes(out: &mut Exposition, snapshot: &Snapshot) {
    let with_timer = snapshot.lanes.iter().filter(|lane| lane.unit.is_some());
    let lanes = &Labelled { label: "lane", things: with_timer.map(|lane| (lane.lane.as_str(), lane)).collect() };
    out.each("lane_covered", "1 while the lane's artifact is fresh or its timer runs.", lanes, |lane| {
        Some(one_if(lane.covered))
    });
    out.each("lane_artifact_age_seconds", "The age of the lane's artifact.", lanes, |lane| {
        Some(lane.artifact_age? as f64)
    });
}

#[derive(Default)]
struct PageCounts {
    pending: f64,
    lost: f64,
}

fn write_channels(out: &mut Exposition, snapshot: &Snapshot) {
    // Channels of different projects may share a name.
    let mut by_name: BTreeMap<&str, PageCounts> =
        snapshot.channels.iter().map(|name| (name.as_str(), PageCounts::default())).collect();
    for undelivered in &snapshot.outbox {
        let counts = by_name.entry(&undelivered.channel).or_default();
        counts.pending += undelivered.pending as f64;
        counts.lost += f64::from(undelivered.lost);
    }
    let channels = &Labelled { label: "channel", things: by_name.into_iter().collect() };
    out.each("outbox_pending", "Pages that wait for delivery.", channels, |counts| Some(counts.pending));
    out.each("outbox_lost", "Pages dropped since the channel last delivered.", channels, |counts| Some(counts.lost));
}
