//! Finds the indexes that a plan needs and its tables lack.

use super::Warning;
use crate::{
    Index, Operator,
    engine::{Dialect, IndexColumn},
    plan::{Graph, Link, Node, Operand, Owner, Plan, Ruled, Value},
};

/// A column of an index or of an order, by its name.
#[derive(Clone, Copy, PartialEq)]
struct Part<'a> {
    name: &'a str,
    descending: bool,
}

/// What one index has to serve.
struct Need<'a> {
    ruled: &'a Ruled,
    /// The column that the index has to begin with, such as the tenant's.
    first: Option<&'a str>,
    /// The columns that have one value in all rows of a call, and so may stand anywhere before the order.
    fixed: Vec<&'a str>,
    order: Vec<Part<'a>>,
}

/// Advice on the indexes for a plan's tenant and order, for each parent on the way to the tenant, and for each way back.
pub(super) fn of_plan(dialect: &dyn Dialect, plan: &Plan) -> Vec<Warning> {
    let graph = &plan.graph;
    let fixed = fixed_columns(plan);
    let mut order = order(dialect, plan);
    let mut advice = Vec::new();
    let mut ruled = &graph[plan.root];
    while let Owner::Via(link) = ruled.rules[0].owner {
        let link = &graph[link];
        if !link.is_reverse {
            let need = Need::of_column(ruled, column_of(&link.columns[0].through));
            advice.extend(need.advice(dialect, "the tenant"));
        }
        ruled = &graph[link.to];
        // The order is of the plan's own table, and no parent's index can serve it.
        order.clear();
    }
    let need = match ruled.rules[0].owner {
        Owner::Column(check) | Owner::ColumnOrShared(check) => {
            Some(Need::new(ruled, column_of(&graph[check].value), fixed, order))
        }
        Owner::Placed => Some(Need::new(ruled, None, fixed, order)),
        Owner::Via(_) | Owner::Shared | Owner::Nobody => None,
    };
    advice.extend(need.and_then(|need| need.advice(dialect, "the tenant")));
    let ways_back = graph.links.iter().filter(|link| link.is_reverse);
    advice.extend(ways_back.filter_map(|link| way_back(dialect, graph, link)));
    advice
}

/// Advice on an index that finds the rows which hold a link's reference.
pub(super) fn way_back(dialect: &dyn Dialect, graph: &Graph, link: &Link) -> Option<Warning> {
    let holder = &graph[link.holder()];
    let through = column_of(&link.columns[0].through);
    // The column may come second, after one that a rule or the tenant fixes.
    let has_it_early = |index: &Index| {
        index
            .columns
            .iter()
            .take(2)
            .any(|column| Some(column.as_str()) == through)
    };
    if holder.table.indexes.iter().any(has_it_early) {
        return None;
    }
    let purpose = format!("the way there from {}", graph[link.parent()].name);
    Need::of_column(holder, through).advice(dialect, &purpose)
}

/// A text with `_` for each character that would need quoting in a name.
pub(super) fn plain(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

impl<'a> Need<'a> {
    fn of_column(ruled: &'a Ruled, first: Option<&'a str>) -> Self {
        Self::new(ruled, first, Vec::new(), Vec::new())
    }

    fn new(ruled: &'a Ruled, first: Option<&'a str>, fixed: Vec<&'a str>, mut order: Vec<Part<'a>>) -> Self {
        let finds_one_row = first.is_some_and(|first| ruled.table.is_unique(first));
        order.retain(|part| !finds_one_row && Some(part.name) != first);
        Self {
            ruled,
            first,
            fixed,
            order,
        }
    }

    /// The advice to make an index, unless one serves already. `purpose` says what the first column is there for.
    fn advice(&self, dialect: &dyn Dialect, purpose: &str) -> Option<Warning> {
        let table = &self.ruled.table;
        let needs_none = table.is_view || (self.first.is_none() && self.order.is_empty());
        if needs_none || table.indexes.iter().any(|index| self.is_served_by(dialect, index)) {
            return None;
        }
        // An index can be read backwards, so directions are spelled out only if they are mixed.
        let is_mixed = self.order.len() > 1;
        let mut parts = Vec::new();
        if let Some(name) = self.first {
            parts.push(Part {
                name,
                descending: false,
            });
        }
        parts.extend(self.order.iter().map(|part| Part {
            name: part.name,
            descending: is_mixed && part.descending,
        }));

        let names: Vec<&str> = parts.iter().map(|part| part.name).collect();
        let name = plain(&format!("{}_{}", table.name, names.join("_")).to_lowercase());
        let columns: Vec<_> = parts
            .iter()
            .filter_map(|part| {
                Some(IndexColumn {
                    column: table.column(part.name)?,
                    descending: part.descending,
                })
            })
            .collect();
        let sql = dialect.index_sql(&format!("ix_{name:.60}"), table, &columns);
        let what = match (self.first, self.order.len()) {
            (_, 0) => purpose.into(),
            (None, _) => "the order".into(),
            (_, 1) => format!("{purpose} and the order"),
            _ => format!("{purpose} and the order, whose directions are mixed"),
        };
        let text = format!(
            "no index on {} serves {what}, so calls slow down as it grows:\n{sql}",
            table.name
        );
        Some(Warning::new(&self.ruled.name, text))
    }

    /// Whether an index begins with the first column and, past the fixed ones, goes on with the order or its reverse.
    fn is_served_by(&self, dialect: &dyn Dialect, index: &Index) -> bool {
        let hidden_end = if dialect.indexes_end_with_key() {
            self.ruled.table.primary_key()
        } else {
            &[]
        };
        let mut parts = index
            .columns
            .iter()
            .chain(hidden_end)
            .enumerate()
            .map(|(place, name)| Part {
                name,
                descending: index.descending.get(place) == Some(&true),
            });
        if self.first.is_some() && parts.next().map(|part| part.name) != self.first {
            return false;
        }
        let is_in_order = |name: &str| self.order.iter().any(|part| part.name == name);
        let counted = parts.filter(|part| !self.fixed.contains(&part.name) || is_in_order(part.name));
        let forwards: Vec<Part<'_>> = counted.take(self.order.len()).collect();
        let backwards: Vec<Part<'_>> = forwards
            .iter()
            .map(|part| Part {
                name: part.name,
                descending: !part.descending,
            })
            .collect();
        forwards == self.order || backwards == self.order
    }
}

/// The columns that every call of a plan compares with one value.
fn fixed_columns(plan: &Plan) -> Vec<&str> {
    let graph = &plan.graph;
    let of_rules = graph[plan.root].rules.iter().flat_map(|rules| &rules.conditions);
    let mut fixed = Vec::new();
    for check in plan.conditions.iter().chain(of_rules) {
        let check = &graph[*check];
        let is_always_given = match &check.operand {
            Operand::Argument(name) => plan.filter(name).is_some_and(|filter| filter.required),
            Operand::Constant(_) | Operand::Caller(_) => true,
        };
        if check.operator == Operator::Equal
            && is_always_given
            && let Some(column) = column_of(&check.value)
        {
            fixed.push(column);
        }
    }
    fixed
}

/// The part of the order that an index has to have: its first column, and all up to the last change of direction.
fn order<'a>(dialect: &dyn Dialect, plan: &'a Plan) -> Vec<Part<'a>> {
    let table = &plan.graph[plan.root].table;
    let can_be_indexed = |name: &&str| table.column(name).is_some_and(|column| dialect.index_orders(column));
    let mut order = Vec::new();
    for key in &plan.order[..plan.asked_order] {
        let Some(name) = column_of(&key.value).filter(can_be_indexed) else {
            break;
        };
        order.push(Part {
            name,
            descending: key.descending,
        });
    }
    order.dedup();
    let last_change = order
        .windows(2)
        .rposition(|pair| pair[0].descending != pair[1].descending);
    order.truncate(last_change.map_or(1, |place| place + 2));
    order
}

/// The column of the row itself that a value is or looks at.
fn column_of(value: &Value) -> Option<&str> {
    let value = if let Node::Viewed(inner, _) = &value.node {
        inner
    } else {
        value
    };
    value.raw().own_column().map(|name| name.as_str())
}
