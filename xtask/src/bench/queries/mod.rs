//! The query tool: how many real questions it answers, and how fast.

mod coverage;
mod speed;

use xtask::Outcome;

use super::Bench;

/// The parts that `queries` stands for.
pub(super) const HALVES: [&str; 2] = ["coverage", "query-speed"];

pub(super) fn coverage(bench: &Bench) -> Outcome {
    coverage::measure(bench)
}

pub(super) fn speed(bench: &Bench) -> Outcome {
    speed::measure(bench)
}
