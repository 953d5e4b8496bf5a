//! What the client has said during one iteration.

use serde::{Deserialize, Serialize};

use crate::agent::event::{Failure, Report, Tokens};
use crate::base::cost::add_cost;
use crate::base::time::{Awake, Wall};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientTotals {
    /// Its result and when that came, unless it has gone on since.
    pub(super) result: Option<(Report, Awake)>,
    pub(super) failure: Option<Failure>,
    pub cost: Option<f64>,
    last_total: f64,
    pub(super) tokens: Option<Tokens>,
    tool_worked: bool,
    tool_denied: bool,
    /// Our own hook has refused a tool call.
    pub(super) refused: bool,
}

impl ClientTotals {
    pub(crate) fn add_tokens(&mut self, more: Tokens) {
        let sum = self.tokens.get_or_insert_default();
        sum.input = sum.input.saturating_add(more.input);
        sum.output = sum.output.saturating_add(more.output);
    }

    /// Takes a client's running total, and returns how much it adds.
    pub(super) fn note_total_cost(&mut self, total: f64) -> f64 {
        // A total that falls is that of a second client in the same iteration.
        let added = if total >= self.last_total { total - self.last_total } else { total };
        self.last_total = total;
        self.cost = Some(add_cost(self.cost.unwrap_or(0.0), added));
        added
    }

    pub(crate) fn note_tool_end(&mut self, worked: bool) {
        self.tool_worked |= worked;
    }

    pub(crate) fn note_tool_denied(&mut self) {
        self.tool_denied = true;
    }

    pub(crate) fn note_our_refusal(&mut self) {
        self.refused = true;
    }

    pub(crate) fn note_failure(&mut self, failure: &Failure) {
        self.failure = Some(failure.clone());
    }

    /// The client has gone on after it.
    pub(crate) fn forget_limit(&mut self) {
        self.failure.take_if(|failure| matches!(failure, Failure::Limit { .. }));
    }

    /// A person says that its limit is over.
    pub(crate) fn reset_limit(&mut self, now: Wall) {
        if let Some(Failure::Limit { until, .. }) = &mut self.failure {
            *until = Some(now);
        }
    }

    /// Whether it was refused its prompt or a tool, and had no tool that worked.
    pub(super) fn was_denied_everything(&self) -> bool {
        let reported_denial = self.result.as_ref().is_some_and(|(report, _)| report.denied);
        (self.tool_denied || reported_denial) && !self.tool_worked
    }
}
