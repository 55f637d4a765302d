//! What would make a tool faster or safer.

use std::{collections::BTreeSet, sync::Arc};

use connector_core::Error;

use crate::{
    Column, Operator, Schema, Select, Table, Tenancy,
    sql::{Dialect, Statement},
};

/// Two columns of this many characters, at four bytes each, fill one of InnoDB's index entries.
const LONGEST_INDEXED: usize = 384;
/// What even a TINYTEXT allows.
const PREFIX: usize = 63;

pub(crate) async fn on(schema: &Schema, select: &Select) -> Result<Vec<String>, Error> {
    let (dialect, mut advice) = (schema.database.0.dialect, Vec::new());
    let Some(table) = schema.table(&select.table).await? else { return Ok(advice) };
    match &select.tenancy {
        Tenancy::Column(column) => {
            let fixed = select.filters.iter().filter(|filter| filter.required && filter.operator == Operator::Equal);
            let fixed =
                fixed.map(|filter| filter.column.as_str()).chain(select.conditions.iter().map(|(c, _)| c.as_str()));
            let order = select.order.first().filter(|_| select.totals.is_empty()).map(|order| order.column.as_str());
            advice.extend(index(dialect, &table, column, &fixed.collect::<Vec<_>>(), order));
        }
        Tenancy::Parent(parent) => {
            advice.extend(index(dialect, &table, &parent.through, &[], None));
            if let Some(other) = schema.table(&parent.table).await? {
                advice.extend(index(dialect, &other, &parent.column, &[], None));
            }
        }
    }
    for table in read_by(schema, select).await? {
        if table.row_security && schema.database.0.session.is_empty() {
            advice.push(format!(
                "row-level security applies to {}, and the source has no `session`, so its policies may hide every row. \
                 Give the setting that they read, as in:\nsession: {{ app.tenant_id: {{ caller: tenant }} }}",
                table.name
            ));
        }
    }
    Ok(advice)
}

pub(crate) async fn reader(
    schema: &Schema,
    selects: &[&Select],
    name: &str,
    password: &str,
) -> Result<Option<String>, Error> {
    let (dialect, mut tables) = (schema.database.0.dialect, Vec::new());
    for select in selects {
        tables.extend(read_by(schema, select).await?);
    }
    if !tables.iter().any(|table| table.writable) {
        return Ok(None);
    }
    let (name, password) = (format!("{:.32}", plain(name).to_lowercase()), plain(password));
    let mut lines = Vec::new();
    if dialect == Dialect::Postgres {
        lines.push(format!("CREATE ROLE {name} LOGIN PASSWORD '{password}';"));
        let text = "SELECT quote_ident(current_database())".into();
        for [database] in schema.run::<1>(schema.job(Statement { text, ..Statement::new(dialect) })).await? {
            lines.push(format!("GRANT CONNECT ON DATABASE {database} TO {name};"));
        }
        let schemas: BTreeSet<_> = tables.iter().map(|table| dialect.quote(&table.schema)).collect();
        lines.extend(schemas.iter().map(|schema| format!("GRANT USAGE ON SCHEMA {schema} TO {name};")));
    } else {
        lines.push(format!("CREATE USER {name} IDENTIFIED BY '{password}';"));
    }
    let tables: BTreeSet<_> = tables.iter().map(|table| dialect.table(table)).collect();
    lines.extend(tables.iter().map(|table| format!("GRANT SELECT ON {table} TO {name};")));
    Ok(Some(lines.join("\n")))
}

async fn read_by(schema: &Schema, select: &Select) -> Result<Vec<Arc<Table>>, Error> {
    let mut names = vec![&select.table];
    if let Tenancy::Parent(parent) = &select.tenancy {
        names.push(&parent.table);
    }
    names.extend(select.lookups.iter().map(|lookup| &lookup.table));
    let mut tables = Vec::new();
    for name in names {
        tables.extend(schema.table(name).await?);
    }
    Ok(tables)
}

/// Advice on an index, unless one starts with `scope` and, past the `fixed` columns, goes on with `order`.
fn index(dialect: Dialect, table: &Table, scope: &str, fixed: &[&str], order: Option<&str>) -> Option<String> {
    let order = order.filter(|order| *order != scope && !table.is_unique(scope));
    // An index on the start of a column does not give its order.
    let order = order.filter(|order| !table.column(order).is_some_and(|column| needs_prefix(dialect, column)));
    // Outside PostgreSQL, every index ends with the primary key.
    let suffix = if dialect == Dialect::Postgres { &[] } else { table.primary_key() };
    let served = table.indexes.iter().any(|index| {
        let mut columns = index.columns.iter().chain(suffix).map(String::as_str);
        columns.next() == Some(scope) && (order.is_none() || columns.find(|column| !fixed.contains(column)) == order)
    });
    if served || table.is_view {
        return None;
    }
    let names: Vec<&str> = [scope].into_iter().chain(order).collect();
    let part = |column: &Column| {
        let prefix = if needs_prefix(dialect, column) { format!("({PREFIX})") } else { String::new() };
        dialect.quote(&column.name) + &prefix
    };
    let quoted: Vec<String> = names.iter().filter_map(|name| table.column(name)).map(part).collect();
    let name = plain(&format!("{}_{}", table.name, names.join("_")).to_lowercase());
    let on = if dialect == Dialect::Sqlite { dialect.quote(&table.name) } else { dialect.table(table) };
    Some(format!(
        "no index on {} serves the tenant{}, so calls slow down as it grows:\nCREATE INDEX ix_{name:.60} ON {on} ({});",
        table.name,
        if order.is_some() { " and the order" } else { "" },
        quoted.join(", ")
    ))
}

/// Whether only the start of this column fits into an index.
fn needs_prefix(dialect: Dialect, column: &Column) -> bool {
    let unbounded = column.native.ends_with("text") || column.native.ends_with("blob");
    dialect == Dialect::MySql && (unbounded || column.length.is_some_and(|length| length > LONGEST_INDEXED))
}

fn plain(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
