//! The page's pictures: a band of states for each loop, and free space.

use std::collections::BTreeSet;
use std::ops::Range;

use askama::Template;
use loopwarden_core::base::text::excerpt;
use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::base::units::Bytes;
use loopwarden_core::state::Condition;

use crate::view::report::Report;
use crate::view::report::history::{Curve, LoopHistory};
use crate::view::report::picture::{Period, cells, lows};
use crate::view::{local_datetime, minute, words, zone};

const CELLS: usize = 360;
/// Of a state's name, on a wide screen.
const CELLS_PER_LETTER: usize = 4;
/// The share of a chart's height that its highest point reaches.
const CURVE_HEIGHT: f64 = 0.94;

const DAY: Span = Span::hours(24);
/// Between the marks of the time axis. Longer steps are a day, doubled again and again.
const STEP_MINUTES: [u64; 11] = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720];
const MOST_DOUBLINGS: u32 = 15;
const MOST_STEPS: u64 = 6;
/// The part of the axis that has room for a label.
const LABELLED: Range<f64> = 0.04..0.96;

const LONGEST_NAME: usize = 100;
const LONGEST_VOLUME: usize = 200;

#[derive(Template)]
#[template(path = "timeline.html")]
pub struct Timeline {
    marks: Vec<Mark>,
    bands: Vec<Band>,
    key: BTreeSet<Condition>,
}

#[derive(Template)]
#[template(path = "space.html")]
pub struct FreeSpace {
    marks: Vec<Mark>,
    charts: Vec<Chart>,
}

impl Timeline {
    pub fn of(report: &Report) -> Self {
        let period = report.pictured_period();
        let loops = report.projects().into_iter().flat_map(|project| project.loops);
        let bands: Vec<Band> = loops.map(|(name, record)| band(report, name, record, period)).collect();
        let key = bands.iter().flat_map(|band| &band.stretches).map(|stretch| stretch.state).collect();
        Self { marks: marks(period), bands, key }
    }
}

impl FreeSpace {
    pub fn of(report: &Report) -> Self {
        let period = report.pictured_period();
        let charts = report.history.volumes.iter().map(|(volume, curve)| chart(volume, curve, period));
        Self { marks: marks(period), charts: charts.collect() }
    }
}

/// A place on an axis, in percent.
struct Mark {
    at: String,
    label: String,
}

struct Band {
    name: String,
    /// Empty for a loop that has been forgotten.
    state: String,
    time: String,
    stretches: Vec<Stretch>,
}

struct Stretch {
    state: Condition,
    left: String,
    width: String,
    title: String,
    /// Whether its name fits into it on a wide screen.
    fits_name: bool,
}

struct Chart {
    volume: String,
    text: String,
    top: Bytes,
    points: String,
    halt: Mark,
    warn: Mark,
    halts: Vec<String>,
}

fn percent(share: f64) -> String {
    format!("{:.2}", share * 100.0)
}

fn cells_as_percent(cells: usize) -> String {
    percent(cells as f64 / CELLS as f64)
}

fn band(report: &Report, name: &str, record: &LoopHistory, period: Period) -> Band {
    let status = report.status_of(name);
    Band {
        name: excerpt(name, LONGEST_NAME),
        state: status.map(|status| words::state(status.state)).unwrap_or_default(),
        time: record.describe_time(report.to),
        stretches: stretches(record, period),
    }
}

fn stretches(record: &LoopHistory, period: Period) -> Vec<Stretch> {
    let time = |cell: usize| minute(period.start_of(cell, CELLS));
    let mut stretches = Vec::new();
    let mut start = 0;
    for alike in cells(record, period, CELLS).chunk_by(PartialEq::eq) {
        let end = start + alike.len();
        if let Some(state) = alike[0] {
            stretches.push(Stretch {
                state,
                left: cells_as_percent(start),
                width: cells_as_percent(alike.len()),
                title: format!("{}, about {} to {}", words::state(state), time(start), time(end)),
                fits_name: alike.len() >= CELLS_PER_LETTER * (words::state(state).len() + 1),
            });
        }
        start = end;
    }
    stretches
}

fn chart(volume: &str, curve: &Curve, period: Period) -> Chart {
    let lows = lows(curve, period, CELLS);
    let lowest_top = curve.warn_below.saturating_mul(2).max(1);
    let top = lows.iter().flatten().copied().fold(lowest_top, u64::max);
    // On a linear scale, lines at 2 GiB and 5 GiB would lie on the floor of a 500 GB volume.
    let height = |free: u64| percent(1.0 - CURVE_HEIGHT * (free as f64 / top as f64).sqrt());
    let mut points = String::new();
    for (cell, low) in lows.into_iter().enumerate() {
        if let Some(free) = low {
            let y = height(free);
            points += &format!("{},{y} {},{y} ", cells_as_percent(cell), cells_as_percent(cell + 1));
        }
    }
    let line = |name: &str, bytes: u64| Mark { at: height(bytes), label: format!("{name} {}", Bytes(bytes)) };
    let mut halts: Vec<String> = curve.halts.iter().map(|at| format!("{:.1}", period.position(*at) * 100.0)).collect();
    halts.dedup();
    Chart {
        volume: excerpt(volume, LONGEST_VOLUME),
        text: curve.describe(),
        top: Bytes(top),
        points,
        halt: line("halt", curve.halt_below),
        warn: line("warn", curve.warn_below),
        halts,
    }
}

/// A few round times.
fn marks(period: Period) -> Vec<Mark> {
    let step = axis_step(period.length());
    let mut marks = Vec::new();
    let mut at = first_round_time(period, step);
    while at < period.to {
        let position = period.position(at);
        if LABELLED.contains(&position) {
            marks.push(Mark { at: percent(position), label: axis_label(at, step) });
        }
        at = at + step;
    }
    marks
}

fn axis_step(length: Span) -> Span {
    let days = (0..=MOST_DOUBLINGS).map(|doublings| DAY.times(1 << doublings));
    let mut steps = STEP_MINUTES.into_iter().map(Span::mins).chain(days);
    steps.find(|step| length <= step.times(MOST_STEPS)).unwrap_or(length)
}

/// The first multiple of `step` on the user's clock after the period's start.
fn first_round_time(period: Period, step: Span) -> Wall {
    let offset_millis = i64::from(zone().to_offset(period.to.timestamp()).seconds()) * 1000;
    let step_millis = step.0 as i64;
    let steps_before = (period.from.0 + offset_millis) / step_millis;
    Wall((steps_before + 1) * step_millis - offset_millis)
}

fn axis_label(at: Wall, step: Span) -> String {
    let then = local_datetime(at);
    let is_midnight = then.hour() == 0 && then.minute() == 0;
    if is_midnight || step >= DAY {
        format!("{:02}-{:02}", then.month(), then.day())
    } else {
        format!("{:02}:{:02}", then.hour(), then.minute())
    }
}
