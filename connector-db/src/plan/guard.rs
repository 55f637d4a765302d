//! Makes each statement fail if the schema is no longer the one that its plan was made from.
//!
//! A plan decides by a column's type how to match a tenant and how to show a value, by its nullability how to page, and
//! trusts that a parent's key is unique. The check is part of the very statement that reads the rows, so no migration
//! can come between the two.

use std::sync::Arc;

use crate::{
    Column, Table,
    engine::{WireType, Witness},
    sql::{Dialect, Param, Statement},
};

/// What a plan takes for granted.
#[derive(Default)]
pub(super) struct Guard(Vec<Assumed>);

/// What it takes for granted of one table.
struct Assumed {
    /// As it stands in SQL.
    quoted: String,
    schema: String,
    name: String,
    columns: Vec<Column>,
    /// Those of `columns` by which rows are ordered.
    ordering: Vec<Column>,
    /// The columns by which one row of it is found.
    keys: Vec<String>,
}

/// Which of a tool's statements is guarded.
#[derive(Clone, Copy)]
pub(super) struct Occasion<'a> {
    /// The table that the select list can name as `t`, if there is one.
    pub(super) in_scope: Option<&'a str>,
    /// Whether it goes on from a cursor. Only then does it matter where NULLs and an enum's labels sort.
    pub(super) continues: bool,
}

impl Guard {
    pub(super) fn assume_type(&mut self, dialect: Dialect, table: &Table, column: &Column) {
        add_once(&mut self.of(dialect, table).columns, column);
    }

    pub(super) fn assume_order(&mut self, dialect: Dialect, table: &Table, column: &Column) {
        add_once(&mut self.of(dialect, table).ordering, column);
    }

    pub(super) fn assume_unique(&mut self, dialect: Dialect, table: &Table, key: &str) {
        let keys = &mut self.of(dialect, table).keys;
        if !keys.iter().any(|known| known == key) {
            keys.push(key.into());
        }
    }

    fn of(&mut self, dialect: Dialect, table: &Table) -> &mut Assumed {
        let quoted = dialect.table(table);
        let place = self.0.iter().position(|assumed| assumed.quoted == quoted).unwrap_or_else(|| {
            let (schema, name) = (table.schema.to_string(), table.name.to_string());
            self.0.push(Assumed { quoted, schema, name, columns: vec![], ordering: vec![], keys: vec![] });
            self.0.len() - 1
        });
        &mut self.0[place]
    }

    /// What ends the select list. Only MySQL has any: its SQL cannot ask for a type, but a result says which each cell has.
    pub(super) fn cells(&self, sql: &mut Statement, occasion: Occasion<'_>) -> Vec<String> {
        if sql.dialect != Dialect::MySql {
            return Vec::new();
        }
        let mut cells = Vec::new();
        let mut conditions = vec!["true".to_owned()];
        for table in &self.0 {
            for column in &table.columns {
                let null = table.null_of(column, occasion);
                if let Some((_, collation)) = &column.collation {
                    conditions.push(format!("COLLATION({null}) = {}", sql.bind(Param::Text(collation.to_string()))));
                }
                cells.push(null);
            }
            if occasion.continues && !table.ordering.is_empty() {
                conditions.push(table.mysql_ordering(sql));
            }
        }
        cells.push(format!("CAST({} AS SIGNED)", conditions.join(" AND ")));
        cells
    }

    /// The guard by itself, and what MySQL must say of its cells.
    pub(super) fn witness(&self, dialect: Dialect, continues: bool) -> Arc<Witness> {
        // With no table to read, PostgreSQL would not know when a prepared form had gone out of date.
        let mut alone = Statement { is_kept: dialect != Dialect::Postgres, ..Statement::new(dialect) };
        alone.text = match dialect {
            Dialect::MySql => {
                format!("SELECT {}", self.cells(&mut alone, Occasion { in_scope: None, continues }).join(", "))
            }
            Dialect::Postgres | Dialect::Sqlite => format!("SELECT 1 WHERE 1 = 0 LIMIT 1{}", self.offset(&mut alone)),
        };
        let columns = self.0.iter().flat_map(|table| &table.columns);
        Arc::new(Witness { types: columns.map(|column| WireType::of_column(&column.native)).collect(), alone })
    }

    /// What joins the conditions. Only PostgreSQL has any: what its catalog must be asked, which is done once.
    pub(super) fn condition(&self, sql: &mut Statement, occasion: Occasion<'_>) -> Option<String> {
        if sql.dialect != Dialect::Postgres {
            return None;
        }
        let mut conditions = Vec::new();
        for table in &self.0 {
            conditions.extend(table.keys.iter().map(|key| table.postgres_unique(sql, key)));
            let never_null = table.ordering.iter().filter(|column| occasion.continues && !column.nullable);
            conditions.extend(never_null.map(|column| table.postgres_not_null(sql, column)));
        }
        (!conditions.is_empty()).then(|| format!("{} = 0", postgres_zero_if(&conditions)))
    }

    /// What follows `LIMIT`. An offset is worked out once, before any row is read, and also where none will be.
    pub(super) fn offset(&self, sql: &mut Statement) -> String {
        match sql.dialect {
            Dialect::Postgres => {
                let conditions: Vec<String> = self.0.iter().flat_map(Assumed::postgres_types).collect();
                format!(" OFFSET {}", postgres_zero_if(&conditions))
            }
            // An offset of NULL is the error SQLITE_MISMATCH.
            Dialect::Sqlite => {
                let conditions: Vec<String> = self.0.iter().map(|table| table.sqlite_facts(sql)).collect();
                format!(" OFFSET (SELECT 0 WHERE {})", conditions.join(" AND "))
            }
            Dialect::MySql => String::new(),
        }
    }
}

impl Assumed {
    /// MySQL: a NULL of the column's type.
    fn null_of(&self, column: &Column, occasion: Occasion<'_>) -> String {
        let name = Dialect::MySql.quote(&column.name);
        if occasion.in_scope == Some(&self.quoted) {
            format!("CASE WHEN false THEN t.{name} END")
        } else {
            format!("(SELECT w.{name} FROM {} AS w WHERE false)", self.quoted)
        }
    }

    fn mysql_ordering(&self, sql: &mut Statement) -> String {
        let schema = sql.bind(Param::Text(self.schema.clone()));
        let name = sql.bind(Param::Text(self.name.clone()));
        let facts = |column: &Column| {
            let nullable = if column.nullable { "YES" } else { "NO" };
            sql.bind(Param::Blob(format!("{} {} {nullable}", column.name, column.declared).into()))
        };
        let facts: Vec<String> = self.ordering.iter().map(facts).collect();
        format!(
            "(SELECT count(*) FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {name} \
             AND CAST(CONCAT_WS(' ', column_name, column_type, is_nullable) AS BINARY) IN ({})) >= {}",
            facts.join(", "),
            facts.len()
        )
    }

    /// These are folded to constants when the statement is prepared, which it is again after any change to the table.
    fn postgres_types(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|column| {
            let name = Dialect::Postgres.quote(&column.name);
            format!("pg_typeof((NULL::{}).{name})::oid = {}", self.quoted, column.declared)
        })
    }

    fn postgres_unique(&self, sql: &mut Statement, key: &str) -> String {
        let table = sql.bind(Param::Text(self.quoted.clone()));
        let key = sql.bind(Param::Text(key.into()));
        format!(
            "EXISTS (SELECT FROM pg_catalog.pg_index i WHERE i.indrelid = {table}::regclass AND i.indisunique \
             AND i.indisvalid AND i.indpred IS NULL AND i.indnkeyatts = 1 AND i.indkey[0] = \
             (SELECT a.attnum FROM pg_catalog.pg_attribute a WHERE a.attrelid = i.indrelid AND a.attname = {key}::name))"
        )
    }

    fn postgres_not_null(&self, sql: &mut Statement, column: &Column) -> String {
        let table = sql.bind(Param::Text(self.quoted.clone()));
        let name = sql.bind(Param::Text(column.name.to_string()));
        format!(
            "(SELECT a.attnotnull FROM pg_catalog.pg_attribute a \
             WHERE a.attrelid = {table}::regclass AND a.attname = {name}::name)"
        )
    }

    fn sqlite_facts(&self, sql: &mut Statement) -> String {
        let table = || Param::Text(self.name.clone());
        let lines: String =
            self.columns.iter().map(|column| format!("\n{} {}\n", column.name, column.declared)).collect();
        let mut facts = format!(
            "(SELECT count(*) FROM pragma_table_xinfo({}) c WHERE instr({}, \
             char(10) || c.name || ' ' || upper(c.type) || ' ' || c.\"notnull\" || ' ' || c.pk || char(10))) = {}",
            sql.bind(table()),
            sql.bind(Param::Text(lines)),
            self.columns.len()
        );
        for key in &self.keys {
            facts += &format!(
                " AND {} IN (SELECT group_concat(c.name) FROM pragma_table_xinfo({}) c WHERE c.pk UNION ALL \
                 SELECT (SELECT group_concat(coalesce(c.name, '')) FROM pragma_index_info(l.name) c) \
                 FROM pragma_index_list({}) l WHERE l.\"unique\" AND NOT l.partial)",
                sql.bind(Param::Text(key.clone())),
                sql.bind(table()),
                sql.bind(table())
            );
        }
        facts
    }
}

/// Plain SQL has no way to raise an error but to ask for something that does not exist.
fn postgres_zero_if(conditions: &[String]) -> String {
    let failure = "'\"the schema that this tool was made for\"'::text::regclass::oid::int8";
    format!("CASE WHEN {} THEN 0 ELSE {failure} END", conditions.join(" AND "))
}

fn add_once(columns: &mut Vec<Column>, column: &Column) {
    if !columns.iter().any(|known| known.name == column.name) {
        columns.push(column.clone());
    }
}
