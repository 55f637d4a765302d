//! Writes a tool that lists the rows of each drafted table.

use connector_core::Limits;
use connector_db::{
    Column, Kind, Select, Tenant,
    draft::{Draft, DraftTable, Listed, words},
};

use crate::names::Names;
use crate::yaml;

/// The most date columns that get filters. Each gives two arguments, and every argument costs the model some thirty tokens.
const MAX_DATES: usize = 2;
/// The size that is assumed for a value of unknown length. It is about that of a UUID or a timestamp in JSON.
const OTHER_BYTES: usize = 40;

/// The tools of doubtful tables are comments, as those tables are.
pub(super) fn tools(draft: &Draft) -> String {
    let listed = draft
        .tables
        .iter()
        .filter(|table| !table.columns.is_empty() && table.tenants != [Tenant::Shared]);
    let (sure, doubtful): (Vec<_>, Vec<_>) = listed.partition(|table| table.is_sure());
    let mut names = Names::default();
    let entries = sure.into_iter().chain(doubtful).map(|table| {
        let entry = yaml::section(&names.give(&format!("list {}", table.name), "list"), &keys(table));
        if table.is_sure() {
            entry
        } else {
            yaml::prefixed("# ", &entry)
        }
    });
    entries.collect::<Vec<_>>().join("\n")
}

fn keys(table: &DraftTable) -> String {
    let mut text = format!(
        "source: db\ndescription: {}\ntable: {}\n",
        yaml::text(&description(table)),
        yaml::text(&table.name)
    );
    let filters = filters(table);
    if !filters.is_empty() {
        text += &yaml::map("filters", filters);
    }
    if let Some(column) = &table.newest_by {
        text += &yaml::list("order_by", [format!("{column} desc")]);
    }
    if table.table.row_key().is_empty() {
        text += &yaml::comment(
            "It has no key, so there is no next page. For one, name the columns that tell rows apart in `key`.",
        );
        text += &format!("limit: {}\n", rows_that_fit(&table.columns));
    }
    text
}

/// The table's comment, and those of the columns that no filter describes.
fn description(table: &DraftTable) -> String {
    let order = if table.newest_by.is_some() {
        ", newest first"
    } else {
        ""
    };
    let mut text = match table.table.comment.trim() {
        "" => format!(
            "The caller's {} records{order}.",
            words(table.table.name.as_str()).join(" ")
        ),
        comment => comment.into(),
    };
    for Listed { column, .. } in &table.columns {
        let comment = column.comment.trim();
        if !comment.is_empty() && !is_choice(column) {
            text += &format!("\n{}: {comment}", column.name);
        }
    }
    text
}

/// A search, a span for the first dates, each enum, boolean and status, and the reference to the row's parent.
fn filters(table: &DraftTable) -> Vec<String> {
    let mut names = Names::default();
    for own in ["limit", "cursor"] {
        names.give(own, own);
    }
    let mut filters = Vec::new();
    let mut add =
        |name: &str, value: String| filters.push(format!("{}: {value}", yaml::scalar(&names.give(name, "value"))));
    // A column that the table's own `where` fixes needs no filter.
    let is_fixed = |column: &Column| table.kept_while.iter().any(|(fixed, _)| fixed == column.name.as_str());
    let columns = || {
        table
            .columns
            .iter()
            .map(|listed| &listed.column)
            .filter(|column| !is_fixed(column))
    };
    if !table.search.is_empty() {
        add("search", "{ op: search }".into());
    }
    let mut dated: Vec<&Column> = columns()
        .filter(|column| matches!(column.kind, Kind::Date | Kind::Timestamp { .. }))
        .collect();
    // The column that the list is sorted by comes first, and those that tell of an update come last.
    dated.sort_by_key(|column| {
        let is_the_order = table.newest_by.as_deref() == Some(column.name.as_str());
        let is_of_update = words(column.name.as_str()).contains(&"updated".into());
        (!is_the_order, is_of_update)
    });
    for column in dated.into_iter().take(MAX_DATES) {
        for (end, operator) in [("from", ">="), ("to", "<=")] {
            add(
                &format!("{} {end}", column.name),
                format!("{{ column: {}, op: \"{operator}\" }}", yaml::text(column.name.as_str())),
            );
        }
    }
    let parent = table
        .relations
        .iter()
        .find(|relation| table.tenants == [Tenant::Via(relation.name.clone())]);
    for column in columns() {
        if is_choice(column) || parent.is_some_and(|parent| parent.through == [column.name.as_str()]) {
            add(column.name.as_str(), yaml::text(column.name.as_str()));
        }
    }
    filters
}

fn is_choice(column: &Column) -> bool {
    let is_state = matches!(column.kind, Kind::Text | Kind::Integer { .. })
        && matches!(words(column.name.as_str()).concat().as_str(), "status" | "state");
    is_state || matches!(column.kind, Kind::Enum(_) | Kind::Boolean)
}

/// Without a cursor, a whole page has to fit into a result.
fn rows_that_fit(columns: &[Listed]) -> usize {
    let mut row_bytes = "{}".len();
    for Listed { column, truncate, .. } in columns {
        let declared = if column.kind == Kind::Text { column.length } else { None };
        let value_bytes = truncate.or(declared).unwrap_or(OTHER_BYTES);
        row_bytes += column.name.as_str().len() + value_bytes + r#""":"…[cut]","#.len();
    }
    (Limits::DEFAULT_BYTES / row_bytes).clamp(1, Select::DEFAULT_LIMIT)
}
