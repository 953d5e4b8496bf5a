//! Time, cut into as many cells as a picture has room for.

use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::state::Condition;

use super::history::{Curve, LoopHistory};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Clone, Copy)]
pub struct Period {
    pub from: Wall,
    pub to: Wall,
}

impl Period {
    pub fn length(self) -> Span {
        self.to.since(self.from)
    }

    /// From 0 at its start to 1 at its end.
    pub fn position(self, at: Wall) -> f64 {
        let share = at.since(self.from).0 as f64 / self.length().0.max(1) as f64;
        share.min(1.0)
    }

    fn cell_of(self, at: Wall, cell_count: usize) -> usize {
        let cell = (self.position(at) * cell_count as f64) as usize;
        cell.min(cell_count - 1)
    }

    pub fn start_of(self, cell: usize, cell_count: usize) -> Wall {
        self.from + self.length().times(cell as u64).divided_by(cell_count as u64)
    }
}

/// How much of one cell a state fills.
#[derive(Clone)]
struct Share {
    state: Condition,
    filled: f64,
}

impl Share {
    /// Trouble wins however short it was, or a month would hide it.
    fn weight(&self) -> f64 {
        if self.state.is_trouble() { self.filled + 2.0 } else { self.filled }
    }
}

/// The state that weighs most in each cell.
pub fn cells(record: &LoopHistory, period: Period, cell_count: usize) -> Vec<Option<Condition>> {
    let mut cells = vec![Vec::<Share>::new(); cell_count];
    for (start, end, state) in record.spans(period.to) {
        let left = period.position(start) * cell_count as f64;
        let right = period.position(end) * cell_count as f64;
        let first = period.cell_of(start, cell_count);
        let last = period.cell_of(end, cell_count);
        for (index, shares) in cells.iter_mut().enumerate().take(last + 1).skip(first) {
            let filled = right.min(index as f64 + 1.0) - left.max(index as f64);
            if let Some(share) = shares.iter_mut().find(|share| share.state == state) {
                share.filled += filled;
            } else if filled > 0.0 || start == end {
                shares.push(Share { state, filled });
            }
        }
    }
    cells.iter().map(|shares| heaviest_state(shares)).collect()
}

fn heaviest_state(shares: &[Share]) -> Option<Condition> {
    shares.iter().max_by(|a, b| a.weight().total_cmp(&b.weight())).map(|share| share.state)
}

/// The least that was free in each cell, from the first reading to the last.
pub fn lows(curve: &Curve, period: Period, cell_count: usize) -> Vec<Option<u64>> {
    let mut lows: Vec<Option<u64>> = vec![None; cell_count];
    for (index, &(at, free)) in curve.free.iter().enumerate() {
        let first = period.cell_of(at, cell_count);
        let next = curve.free.get(index + 1).map_or(first, |(next_at, _)| period.cell_of(*next_at, cell_count));
        for low in &mut lows[first..next.max(first + 1)] {
            *low = Some(low.map_or(free, |low| low.min(free)));
        }
    }
    lows
}

pub fn sparkline(curve: &Curve, period: Period, cell_count: usize) -> String {
    let lows = lows(curve, period, cell_count);
    let top = lows.iter().flatten().copied().fold(1, u64::max) as f64;
    let tallest = (BARS.len() - 1) as f64;
    let bar = |free: u64| BARS[(free as f64 / top * tallest) as usize];
    lows.into_iter().map(|low| low.map_or(' ', bar)).collect()
}
