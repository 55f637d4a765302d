//! Bounds what the calls of a query tool may cost us and the database, besides the time that they run.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use connector_core::Error;
use serde_json::{Map, Value};

use crate::{
    Kind,
    plan::{
        Operand, Plan,
        blanks::{Blank, SEARCH},
    },
    sql::{Builder, Prepared},
};

/// The most [words](crate::plan::Value::weight) of SQL that a call may come to. This bounds the work of writing it.
const MAX_WEIGHT: usize = 20_000;
const MAX_BYTES: usize = 500_000;
/// The most steps that all paths of a call take together. Engines join some 60 tables.
const MAX_JOINS: usize = 40;
/// How many of a tool's statements connections may keep prepared, and how long each may be. They take the server's memory.
const MAX_KEPT: usize = 64;
const MAX_KEPT_BYTES: usize = 16_000;
const TOO_INVOLVED: &str =
    "The call is too involved to run. Use simpler expressions and fewer values, or split it into several calls.";

#[derive(Default)]
pub(crate) struct Allowance {
    /// How many statements have asked to be kept prepared.
    kept: AtomicUsize,
}

impl Allowance {
    /// Holds a plan to its limit before any SQL is written.
    pub(super) fn check_plan(plan: &Plan, values: &Map<String, Value>, has_zone: bool) -> Result<(), Error> {
        if weight(plan, values, has_zone) > MAX_WEIGHT {
            Err(Error::invalid_input(TOO_INVOLVED))
        } else {
            Ok(())
        }
    }

    /// An upper estimate of the bytes that a plan takes with its blanks.
    pub(super) fn memory(plan: &Plan, blanks: &[Blank]) -> usize {
        let linked = plan.graph.links.iter().flat_map(|link| &link.columns);
        let linked = linked.flat_map(|column| [&column.through, &column.key]);
        let values = plan
            .values()
            .chain(linked)
            .chain(blanks.iter().map(|blank| &blank.field));
        let parts = values.flat_map(crate::plan::Value::parts);
        let of_values: usize = parts.map(memory_of_part).sum();
        let assumed = plan.assumptions.tables.iter();
        let columns = assumed.flat_map(|table| table.columns.iter().chain(&table.ordering));
        let of_columns: usize = columns
            .map(|column| memory_of_typed(&column.kind) + column.comment.len())
            .sum();
        2_000 * (1 + plan.graph.tables.len()) + of_values + of_columns
    }

    /// No probe has tried a call's statements, so this is where they are held to what an engine takes.
    pub(crate) fn check_statements(builder: &Builder<'_>, prepared: &Prepared) -> Result<(), Error> {
        let excess = if builder.joins() > MAX_JOINS {
            "The paths of a call take at most 40 different steps. Follow fewer relations."
        } else if builder.has_too_many_tables() {
            "With the rules of its tables, the call would read tables over 200 times. Follow fewer relations."
        } else if prepared.longest() > MAX_BYTES {
            TOO_INVOLVED
        } else {
            return Ok(());
        };
        Err(Error::invalid_input(excess))
    }

    /// Whether connections keep statements that have been needed again.
    pub(crate) fn keeps(&self, prepared: &Prepared) -> bool {
        *prepared
            .is_kept
            .get_or_init(|| prepared.longest() <= MAX_KEPT_BYTES && self.kept.fetch_add(1, Relaxed) < MAX_KEPT)
    }
}

/// Each mention of a column has its own copy of the labels that the config gives it.
fn memory_of_part(part: &crate::plan::Value) -> usize {
    let labels = part.labels.iter().flat_map(|labels| labels.iter());
    let of_labels: usize = labels.map(|(stored, label)| 112 + stored.len() + label.len()).sum();
    memory_of_typed(&part.of_type.kind) + of_labels
}

/// The bytes of a value or a column. Each has its own copy of an enum's labels.
fn memory_of_typed(kind: &Kind) -> usize {
    match kind {
        Kind::Enum(labels) => 800 + labels.iter().map(|label| 48 + label.len()).sum::<usize>(),
        Kind::Array(element) => memory_of_typed(element),
        _ => 800,
    }
}

/// About how many words the plan's SQL takes. A value is written once more for each value that it is compared with, and a
/// sort key several times for the comparison with a cursor.
fn weight(plan: &Plan, values: &Map<String, Value>, has_zone: bool) -> usize {
    let count = |name: &str| match values.get(name) {
        Some(Value::Array(items)) => items.len(),
        Some(Value::String(words)) if name == SEARCH => words.split_whitespace().count(),
        _ => 1,
    };
    let mut sum: usize = 0;
    let mut add = |value: &crate::plan::Value, times: usize| {
        sum = sum.saturating_add(value.weight(has_zone).saturating_mul(times));
    };
    for value in plan.values() {
        add(value, 1);
    }
    for check in &plan.graph.checks {
        if let Operand::Argument(name) = &check.operand {
            add(&check.value, count(name));
        }
    }
    for field in plan.searches.iter().flat_map(|search| &search.fields) {
        add(&field.value, count(SEARCH));
    }
    for key in &plan.order {
        add(&key.value, 4);
    }
    sum
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{plan::Node, schema::Type};

    #[test]
    fn a_plan_s_memory_counts_the_labels_of_its_values() {
        let mut field = crate::plan::Value::new(Node::Now, Type::of(Kind::Text));
        let labels = vec![("1".to_owned(), "x".repeat(1_000)); 250];
        field.labels = Some(Arc::new(labels));
        let blank = Blank {
            argument: "filters.0".into(),
            comparison: 0,
            field,
        };
        assert!(Allowance::memory(&Plan::default(), &[blank]) > 250_000);
    }
}
