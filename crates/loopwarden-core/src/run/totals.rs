//! What one `run` has come to so far.

use std::collections::BTreeMap;

use crate::base::cost::add_cost;
use crate::base::outcome::Outcome;
use crate::base::text::count;
use crate::base::time::Span;
use crate::review::VerifyStatus;

#[derive(Default)]
pub(super) struct Totals {
    /// In awake time.
    pub began: Span,
    outcomes: BTreeMap<Outcome, u64>,
    pub closed_tasks: usize,
    cost: Option<f64>,
}

impl Totals {
    pub fn add(&mut self, outcome: Outcome, cost: Option<f64>) {
        *self.outcomes.entry(outcome).or_default() += 1;
        if let Some(cost) = cost {
            self.cost = Some(add_cost(self.cost.unwrap_or(0.0), cost));
        }
    }

    pub fn iterations(&self) -> u64 {
        self.outcomes.values().sum()
    }

    /// Such as `7 iterations in 2h (6 productive, 1 broken); 3 tasks closed; $4.20; verify passes`.
    pub fn describe(&self, verify: Option<&VerifyStatus>, now: Span) -> String {
        let mut iterations = format!("{} in {}", count(self.iterations(), "iteration"), now - self.began);
        let outcomes: Vec<String> = self.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        if !outcomes.is_empty() {
            iterations += &format!(" ({})", outcomes.join(", "));
        }
        let mut parts = vec![iterations];
        if self.closed_tasks > 0 {
            parts.push(format!("{} closed", count(self.closed_tasks, "task")));
        }
        parts.extend(self.cost.map(|cost| format!("${cost:.2}")));
        parts.extend(verify.map(|verify| verify.describe().into()));
        parts.join("; ")
    }
}
