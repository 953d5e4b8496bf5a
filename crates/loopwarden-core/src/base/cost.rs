//! Sums of what clients say that they have cost, in US dollars.

/// A client may report any number. A sum that grew to infinity could not be stored.
const MOST: f64 = 1e9;

/// To a millionth of a dollar, so that sums print as people would write them.
pub fn add_cost(sum: f64, more: f64) -> f64 {
    add_in_steps(sum, more, 1e6)
}

/// To a billionth, for the small costs of single requests. So short a decimal is read back from JSON exactly.
pub(crate) fn add_small_cost(sum: f64, more: f64) -> f64 {
    add_in_steps(sum, more, 1e9)
}

fn add_in_steps(sum: f64, more: f64, steps_per_dollar: f64) -> f64 {
    ((sum + more).clamp(0.0, MOST) * steps_per_dollar).round() / steps_per_dollar
}
