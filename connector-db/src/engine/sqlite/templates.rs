//! Writes the calls of [our own functions](super::functions), or what stands in for them where SQLite has only its own.
//!
//! In each template, `$1` is the value.

use super::functions::name_of;
use crate::{
    Operator, Stored,
    model::{Function, Part},
};

/// The format in which `porthole_instant` gives a time.
const INSTANT: &str = "'%Y-%m-%dT%H:%M:%f000000'";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Functions {
    /// Those that our connections have.
    Ours,
    /// Those of any SQLite. They read fewer spellings of a date, ignore case only in ASCII, and know no time zones.
    BuiltIn,
}

impl Functions {
    pub(super) fn instant(self) -> String {
        match self {
            Self::Ours => "porthole_instant($1)".into(),
            Self::BuiltIn => format!("strftime({INSTANT}, $1, 'auto')"),
        }
    }

    /// A time that sorts by its meaning, and can still be shown as it was kept.
    pub(super) fn moment(self) -> String {
        match self {
            Self::Ours => "porthole_moment($1)".into(),
            Self::BuiltIn => self.instant(),
        }
    }

    pub(super) fn stored(self, stored: Stored) -> String {
        match self {
            Self::Ours => format!("porthole_stored($1, '{}')", name_of(stored)),
            Self::BuiltIn => format!("strftime({INSTANT}, {})", time_arguments(Some(stored))),
        }
    }

    pub(super) fn micros(self) -> &'static str {
        match self {
            Self::Ours => "porthole_micros($1)",
            Self::BuiltIn => "(CAST(round((julianday($1, 'auto') - 2440587.5) * 86400000) AS INTEGER) * 1000)",
        }
    }

    /// `stored` says how the time is kept, if the config does.
    pub(super) fn part(self, part: Part, stored: Option<Stored>) -> String {
        let name = Function::Part(part).name();
        match (self, stored) {
            (Self::Ours, None) => format!("porthole_part($1, '{name}')"),
            (Self::Ours, Some(stored)) => format!("porthole_part($1, '{name}', '{}')", name_of(stored)),
            (Self::BuiltIn, _) => built_in_part(part, time_arguments(stored)),
        }
    }

    /// Whether the value has `$2` as its prefix, as its suffix or anywhere. `$2` is in lower case.
    pub(super) fn has(self, operator: Operator) -> String {
        match (self, operator) {
            (Self::Ours, _) => format!("porthole_has(CAST($1 AS TEXT), $2, '{}')", operator.as_str()),
            (Self::BuiltIn, Operator::Prefix) => "(instr(lower($1), $2) = 1)".into(),
            (Self::BuiltIn, Operator::Suffix) => "(substr(lower($1), -length($2), length($2)) = $2)".into(),
            (Self::BuiltIn, _) => "(instr(lower($1), $2) > 0)".into(),
        }
    }

    pub(super) fn sum(self) -> &'static str {
        match self {
            Self::Ours => "porthole_sum($1)",
            Self::BuiltIn => "sum($1)",
        }
    }

    /// A sum or a difference of decimals, without the noise of floats.
    pub(super) fn rounded_sum(self, sum: &str) -> String {
        match self {
            Self::Ours => format!("porthole_round({sum}, 10)"),
            Self::BuiltIn => format!("round({sum}, 10)"),
        }
    }

    /// A product or a quotient of decimals, without the noise of floats.
    pub(super) fn rounded_product(self, product: &str) -> String {
        match self {
            Self::Ours => format!("porthole_round({product})"),
            Self::BuiltIn => format!("({product})"),
        }
    }
}

/// The arguments with which SQLite's date functions read a time that is kept in this way.
fn time_arguments(stored: Option<Stored>) -> &'static str {
    match stored {
        None => "$1, 'auto'",
        Some(Stored::Text | Stored::Julian) => "$1",
        Some(Stored::Unix) => "$1, 'unixepoch'",
        Some(Stored::UnixMs) => "$1 / 1000.0, 'unixepoch'",
    }
}

fn built_in_part(part: Part, time: &str) -> String {
    let number = |format: &str| format!("CAST(strftime('{format}', {time}) AS INTEGER)");
    match part {
        Part::Day => format!("date({time})"),
        Part::Week => format!("date({time}, '-6 days', 'weekday 1')"),
        Part::Month => format!("strftime('%Y-%m', {time})"),
        Part::Quarter => format!("(strftime('%Y-Q', {time}) || (({} + 2) / 3))", number("%m")),
        Part::Year => format!("strftime('%Y', {time})"),
        Part::Hour => number("%H"),
        Part::Weekday => format!("(({} + 6) % 7 + 1)", number("%w")),
        Part::Months => format!("({} * 12 + {})", number("%Y"), number("%m")),
    }
}
