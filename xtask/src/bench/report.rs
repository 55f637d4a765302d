//! Sums up measurements and prints them.

use std::time::Duration;

/// Prints the head of a Markdown table.
pub(super) fn table(columns: &[&str]) {
    println!("\n| {} |", columns.join(" | "));
    println!("|---|{}", "--:|".repeat(columns.len() - 1));
}

/// One figure's value in each round.
pub(super) struct Samples(pub(super) Vec<f64>);

impl Samples {
    pub(super) fn median(&self) -> f64 {
        median(self.0.clone())
    }

    /// The ratio to `other` in each round that both took part in. A change in the machine's speed cancels out of it.
    pub(super) fn over(&self, other: &Self) -> Self {
        self.in_each_round(other, |ours, theirs| ours / theirs)
    }

    /// The difference from `other` in each round that both took part in.
    pub(super) fn minus(&self, other: &Self) -> Self {
        self.in_each_round(other, |ours, theirs| ours - theirs)
    }

    fn in_each_round(&self, other: &Self, combine: fn(f64, f64) -> f64) -> Self {
        let rounds = self.0.iter().zip(&other.0);
        Self(rounds.map(|(&ours, &theirs)| combine(ours, theirs)).collect())
    }

    /// The median as a table's cell.
    pub(super) fn cell(&self, decimals: usize) -> String {
        number(self.median(), decimals)
    }

    /// Two cells: the median, and the range from the lowest to the highest.
    pub(super) fn cells_with_range(&self, decimals: usize) -> String {
        let lowest = self.0.iter().copied().fold(f64::INFINITY, f64::min);
        let range = [lowest, greatest(&self.0)].map(|value| number(value, decimals));
        format!("{} | {}", self.cell(decimals), range.join(" to "))
    }
}

/// A number with commas between its thousands.
pub(super) fn number(value: f64, decimals: usize) -> String {
    let mut text = format!("{value:.decimals$}");
    let sign = usize::from(text.starts_with('-'));
    let mut end = text.find('.').unwrap_or(text.len());
    while end > sign + 3 {
        end -= 3;
        text.insert(end, ',');
    }
    text
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub(super) fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

pub(super) fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_taken_within_each_round_that_both_took_part_in() {
        let ours = Samples(vec![10.0, 60.0, 40.0, 1.0]);
        let theirs = Samples(vec![5.0, 10.0, 40.0]);
        assert_eq!(ours.over(&theirs).cells_with_range(1), "2.0 | 1.0 to 6.0");
        assert_eq!(ours.cell(0), "25");
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!(number(999.4, 0), "999");
        assert_eq!(number(-999.0, 1), "-999.0");
        assert_eq!(number(1_234_567.891, 2), "1,234,567.89");
    }
}
