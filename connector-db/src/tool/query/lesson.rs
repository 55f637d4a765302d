//! The query tool's description. With the schema and the errors, it is all that a model has to go by.

use crate::{
    Kind,
    bind::argument::choices,
    plan::{Item, Seen, Value, View},
};

const LESSON: &str = include_str!("lesson.txt");
/// The tables are listed in less detail from this many characters on.
const MAX_LISTING: usize = 6_000;

/// Our own text, after the author's if there is one.
pub(super) fn after_authors_text(authors: &str, ours: &str) -> String {
    format!("{}\n\n{ours}", authors.trim()).trim().into()
}

/// The description for one view. `describer` is the name of the tool that says more.
pub(super) fn text(view: View<'_>, describer: Option<&str>) -> String {
    match listing(view) {
        Some(tables) if tables.is_empty() => format!("{LESSON}\nThis user may read no tables.\n"),
        Some(tables) => format!("{LESSON}\nTables, whose columns are text unless marked:\n{tables}"),
        None => {
            let more = match describer {
                Some(tool) => format!("Before you use a table, call `{tool}` for its columns and relations."),
                None => "To see a table's columns, ask for one row of it. \
                    An error names the nearest tables, columns and relations."
                    .into(),
            };
            format!("{LESSON}\n{}{more}", names(view).unwrap_or_default())
        }
    }
}

/// Every table in full, unless that is too long.
fn listing(view: View<'_>) -> Option<String> {
    let mut listing = String::new();
    let mut characters = 0;
    for table in view.tables() {
        let entry = entry(table);
        characters += entry.chars().count();
        if characters >= MAX_LISTING {
            return None;
        }
        listing += &entry;
    }
    Some(listing)
}

/// The names of the tables, unless even those are too long.
fn names(view: View<'_>) -> Option<String> {
    let names: Vec<&str> = view.tables().map(Seen::name).collect();
    let line = format!("Tables: {}.\n", names.join(", "));
    (line.chars().count() < MAX_LISTING).then_some(line)
}

fn entry(table: Seen<'_>) -> String {
    let mut to_one = Vec::new();
    let mut to_many = Vec::new();
    for (relation, far) in table.relations() {
        let mut spelled = quoted(&relation.name);
        if relation.name != far.name() {
            spelled += &format!(" ({})", far.name());
        }
        if relation.what.is_to_many {
            to_many.push(spelled);
        } else {
            to_one.push(spelled);
        }
    }
    let columns = table.columns().map(column).collect();
    let totals = table
        .totals()
        .map(|total| format!("{} ({})", quoted(&total.name), total.description))
        .collect();

    let heading = format!("{}: {}", table.name(), table.item.description);
    let mut entry = format!("{}\n", heading.trim_end());
    for (title, items) in [
        ("columns", columns),
        ("to one", to_one),
        ("to many", to_many),
        ("totals", totals),
    ] {
        if !items.is_empty() {
            entry += &format!("  {title}: {}\n", items.join(", "));
        }
    }
    entry
}

fn column(column: &Item<Value>) -> String {
    let kind = choices(&column.what).map_or(type_name(&column.what).into(), |labels| labels.join("|"));
    let notes: Vec<&str> = [kind.as_str(), &column.description]
        .into_iter()
        .filter(|note| !matches!(*note, "" | "text"))
        .collect();
    if notes.is_empty() {
        quoted(&column.name)
    } else {
        format!("{} ({})", quoted(&column.name), notes.join("; "))
    }
}

/// A name as an expression has to spell it.
fn quoted(name: &str) -> String {
    let is_plain =
        name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.starts_with(|c: char| c.is_ascii_digit());
    if is_plain { name.into() } else { format!("`{name}`") }
}

pub(crate) fn type_name(value: &Value) -> &'static str {
    match value.of_type.kind {
        _ if choices(value).is_some() => "label",
        Kind::Integer { .. } => "integer",
        Kind::Decimal | Kind::Float { .. } => "number",
        Kind::Boolean => "boolean",
        Kind::Text | Kind::Enum(_) => "text",
        Kind::Uuid => "uuid",
        Kind::Date => "date",
        Kind::Time { .. } => "time of day",
        Kind::Timestamp { .. } => "timestamp",
        Kind::Json => "json",
        Kind::Bytes => "base64",
        Kind::Array(_) => "list",
        Kind::Any => "any",
        Kind::Other { .. } => "other",
    }
}
