//! The settings that a choice of work depends on.

use super::{Key, Order};
use crate::base::time::Span;

#[derive(Clone, Copy, Debug)]
pub struct SelectPolicy {
    /// After the first dry pass. Each further one doubles it.
    pub cool_down: Span,
    pub max_cool_down: Span,
    /// What being the last pick costs a lane's score.
    pub recency_penalty: f64,
}

impl Default for SelectPolicy {
    fn default() -> Self {
        Self { cool_down: Span::mins(30), max_cool_down: Span::hours(24), recency_penalty: 2.0 }
    }
}

impl SelectPolicy {
    /// A step of a strict order is tried again at once.
    pub fn for_work(self, key: &Key, order: Order) -> Self {
        if order.is_strict_for(key) {
            return Self { cool_down: Span::ZERO, max_cool_down: Span::ZERO, ..self };
        }
        self
    }

    /// For a dry pass that follows so many others.
    pub(super) fn cool_down_after(&self, earlier_dry_passes: u32) -> Span {
        let longest = self.max_cool_down.max(self.cool_down);
        self.cool_down.doubled(earlier_dry_passes).min(longest)
    }
}
