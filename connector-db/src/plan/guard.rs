//! Makes each statement fail if the schema is no longer the one that its plan was made from.
//!
//! A plan decides by a column's type how to match a tenant and how to show a value, by its nullability how to page, and
//! trusts that a parent's key is unique. The check is part of the very statement that reads the rows, so no migration
//! can come between the two.

use std::sync::Arc;

use crate::{
    Column, Kind, Table,
    engine::{WireType, Witness},
    sql::{Dialect, Param, Statement, mariadb_json_check, mysql_is_no_string},
};

/// What a plan takes for granted.
#[derive(Default)]
pub(super) struct Guard {
    tables: Vec<Assumed>,
    /// What the engine answered to [`sorting_question`](Self::sorting_question) when the plan was made.
    pub(super) sorting: String,
}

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
    /// The columns that tell its rows apart between pages, where only an index keeps two from sorting as equal.
    page_key: Vec<String>,
}

/// Which of a tool's statements is guarded.
#[derive(Clone, Copy)]
pub(super) struct Occasion<'a> {
    /// The table that the select list can name as `t`, if there is one.
    pub(super) in_scope: Option<&'a str>,
    /// Whether it goes on from a cursor. Only then does it matter that rows sort as they did.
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

    pub(super) fn assume_page_key(&mut self, dialect: Dialect, table: &Table, key: &[String]) {
        self.of(dialect, table).page_key = key.to_vec();
    }

    fn of(&mut self, dialect: Dialect, table: &Table) -> &mut Assumed {
        let quoted = dialect.table(table);
        let place = self.tables.iter().position(|assumed| assumed.quoted == quoted).unwrap_or_else(|| {
            self.tables.push(Assumed {
                quoted,
                schema: table.schema.to_string(),
                name: table.name.to_string(),
                columns: vec![],
                ordering: vec![],
                keys: vec![],
                page_key: vec![],
            });
            self.tables.len() - 1
        });
        &mut self.tables[place]
    }

    /// An expression that changes when the order columns come to sort differently while their types stay the same, as
    /// under another collation. `None` where they cannot, and on MySQL, whose types say all of that.
    pub(super) fn sorting_question(&self, sql: &mut Statement) -> Option<String> {
        let mut parts = Vec::new();
        for table in &self.tables {
            for column in &table.ordering {
                parts.extend(match sql.dialect {
                    Dialect::Postgres => table.postgres_sorting(sql, column),
                    Dialect::Sqlite => Some(table.sqlite_sorting(column)),
                    Dialect::MySql => None,
                });
            }
        }
        (!parts.is_empty()).then(|| parts.join(" || ' ' || "))
    }

    fn sorts_as_before(&self, sql: &mut Statement) -> Option<String> {
        let question = self.sorting_question(sql)?;
        Some(format!("({question}) = {}", sql.bind(Param::Text(self.sorting.clone()))))
    }

    /// What ends the select list. Only MySQL has any: its SQL cannot ask for a type, but a result says which each cell has.
    pub(super) fn cells(&self, sql: &mut Statement, occasion: Occasion<'_>) -> Vec<String> {
        if sql.dialect != Dialect::MySql {
            return Vec::new();
        }
        let mut cells = Vec::new();
        let mut conditions = vec!["true".to_owned()];
        for table in &self.tables {
            for column in &table.columns {
                let null = table.null_of(column, occasion);
                conditions.extend(mysql_string(sql, column, &null));
                if column.kind == Kind::Json && column.native != "json" {
                    conditions.push(table.mariadb_json(sql, column));
                }
                cells.push(null);
            }
            // An enum is sorted by its number, which would make no sense of text even on a first page.
            let has_enum = table.ordering.iter().any(Column::is_mysql_enum_or_set);
            if has_enum || occasion.continues && !table.ordering.is_empty() {
                conditions.push(table.mysql_ordering(sql));
            }
            if occasion.continues && !table.page_key.is_empty() {
                conditions.push(table.mysql_unique(sql, &table.page_key));
            }
        }
        cells.push(format!("CAST({} AS SIGNED)", conditions.join(" AND ")));
        cells
    }

    /// The guard by itself, and what MySQL must say of its cells.
    pub(super) fn witness(&self, dialect: Dialect, continues: bool) -> Arc<Witness> {
        // With no table to read, PostgreSQL would not know when a prepared form had gone out of date.
        let mut alone = Statement { is_kept: dialect != Dialect::Postgres, ..Statement::new(dialect) };
        let occasion = Occasion { in_scope: None, continues };
        alone.text = match dialect {
            Dialect::MySql => format!("SELECT {}", self.cells(&mut alone, occasion).join(", ")),
            Dialect::Postgres | Dialect::Sqlite => {
                format!("SELECT 1 WHERE 1 = 0 LIMIT 1{}", self.offset(&mut alone, occasion))
            }
        };
        let columns = self.tables.iter().flat_map(|table| &table.columns);
        Arc::new(Witness { types: columns.map(|column| WireType::of_column(&column.native)).collect(), alone })
    }

    /// What joins the conditions. Only PostgreSQL has any: what its catalog must be asked, which is done once.
    pub(super) fn condition(&self, sql: &mut Statement, occasion: Occasion<'_>) -> Option<String> {
        if sql.dialect != Dialect::Postgres {
            return None;
        }
        let mut conditions = Vec::new();
        for table in &self.tables {
            conditions.extend(table.unique_keys(occasion).map(|key| table.postgres_unique(sql, key)));
            let never_null = table.ordering.iter().filter(|column| occasion.continues && !column.nullable);
            conditions.extend(never_null.map(|column| table.postgres_not_null(sql, column)));
        }
        if occasion.continues {
            conditions.extend(self.sorts_as_before(sql));
        }
        (!conditions.is_empty()).then(|| format!("{} = 0", postgres_zero_if(&conditions)))
    }

    /// What follows `LIMIT`. An offset is worked out once, before any row is read, and also where none will be.
    pub(super) fn offset(&self, sql: &mut Statement, occasion: Occasion<'_>) -> String {
        match sql.dialect {
            Dialect::Postgres => {
                let conditions: Vec<String> = self.tables.iter().flat_map(Assumed::postgres_types).collect();
                format!(" OFFSET {}", postgres_zero_if(&conditions))
            }
            // An offset of NULL is the error SQLITE_MISMATCH.
            Dialect::Sqlite => {
                let mut conditions = Vec::new();
                for table in &self.tables {
                    conditions.push(table.sqlite_types(sql));
                    conditions.extend(table.unique_keys(occasion).map(|key| table.sqlite_unique(sql, key)));
                }
                if occasion.continues {
                    conditions.extend(self.sorts_as_before(sql));
                }
                format!(" OFFSET (SELECT 0 WHERE {})", conditions.join(" AND "))
            }
            Dialect::MySql => String::new(),
        }
    }
}

impl Assumed {
    /// Each set of columns that must hold all those of some unique index.
    fn unique_keys(&self, occasion: Occasion<'_>) -> impl Iterator<Item = &[String]> {
        let page_key = (occasion.continues && !self.page_key.is_empty()).then_some(self.page_key.as_slice());
        self.keys.iter().map(std::slice::from_ref).chain(page_key)
    }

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

    fn mysql_unique(&self, sql: &mut Statement, key: &[String]) -> String {
        format!(
            "EXISTS (SELECT 1 FROM information_schema.statistics WHERE table_schema = {} AND table_name = {} \
             AND non_unique = 0 GROUP BY index_name HAVING sum(column_name IN ({})) = count(*))",
            sql.bind(Param::Text(self.schema.clone())),
            sql.bind(Param::Text(self.name.clone())),
            bind_all(sql, key)
        )
    }

    /// MariaDB's JSON is text with a check, of which a result says nothing.
    fn mariadb_json(&self, sql: &mut Statement, column: &Column) -> String {
        format!(
            "EXISTS (SELECT 1 FROM information_schema.check_constraints \
             WHERE constraint_schema = {} AND table_name = {} AND check_clause = {})",
            sql.bind(Param::Text(self.schema.clone())),
            sql.bind(Param::Text(self.name.clone())),
            sql.bind(Param::Text(mariadb_json_check(&column.name)))
        )
    }

    /// These are folded to constants when the statement is prepared, which it is again after any change to the table.
    fn postgres_types(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|column| {
            let name = Dialect::Postgres.quote(&column.name);
            format!("pg_typeof((NULL::{}).{name})::oid = {}", self.quoted, column.declared)
        })
    }

    /// A unique index says nothing of the rows of tables that inherit from this one.
    fn postgres_unique(&self, sql: &mut Statement, key: &[String]) -> String {
        let table = sql.bind(Param::Text(self.quoted.clone()));
        let names = bind_all(sql, key);
        format!(
            "EXISTS (SELECT FROM pg_catalog.pg_index i WHERE i.indrelid = {table}::regclass AND i.indisunique \
             AND i.indisvalid AND i.indpred IS NULL AND (i.indkey::int2[])[0:i.indnkeyatts - 1] <@ ARRAY(\
             SELECT a.attnum FROM pg_catalog.pg_attribute a WHERE a.attrelid = i.indrelid AND a.attname IN ({names}))) \
             AND NOT EXISTS (SELECT FROM pg_catalog.pg_inherits h JOIN pg_catalog.pg_class c ON c.oid = h.inhparent \
             WHERE h.inhparent = {table}::regclass AND c.relkind <> 'p')"
        )
    }

    /// The column's collation, and the labels in order of any enum within its domains and arrays.
    fn postgres_sorting(&self, sql: &mut Statement, column: &Column) -> Option<String> {
        let labels = match column.kind {
            Kind::Text => "''",
            Kind::Enum(_) | Kind::Array(_) => {
                "(WITH RECURSIVE types (oid) AS (SELECT a.atttypid UNION SELECT greatest(t.typbasetype, t.typelem) \
                 FROM types JOIN pg_catalog.pg_type t USING (oid)) \
                 SELECT json_agg(e.enumlabel ORDER BY e.enumsortorder) \
                 FROM types JOIN pg_catalog.pg_enum e ON e.enumtypid = types.oid)"
            }
            _ => return None,
        };
        let table = sql.bind(Param::Text(self.quoted.clone()));
        let name = sql.bind(Param::Text(column.name.to_string()));
        Some(format!(
            "(SELECT concat(a.attcollation, {labels}) FROM pg_catalog.pg_attribute a \
             WHERE a.attrelid = {table}::regclass AND a.attname = {name}::name)"
        ))
    }

    fn postgres_not_null(&self, sql: &mut Statement, column: &Column) -> String {
        let table = sql.bind(Param::Text(self.quoted.clone()));
        let name = sql.bind(Param::Text(column.name.to_string()));
        format!(
            "(SELECT a.attnotnull FROM pg_catalog.pg_attribute a \
             WHERE a.attrelid = {table}::regclass AND a.attname = {name}::name)"
        )
    }

    fn sqlite_types(&self, sql: &mut Statement) -> String {
        let lines: String =
            self.columns.iter().map(|column| format!("\n{} {}\n", column.name, column.declared)).collect();
        format!(
            "(SELECT count(*) FROM pragma_table_xinfo({}) c WHERE instr({}, \
             char(10) || c.name || ' ' || upper(c.type) || ' ' || c.\"notnull\" || ' ' || c.pk || char(10))) = {}",
            sql.bind(Param::Text(self.name.clone())),
            sql.bind(Param::Text(lines)),
            self.columns.len()
        )
    }

    /// A primary key that is the row id has no index.
    fn sqlite_unique(&self, sql: &mut Statement, key: &[String]) -> String {
        format!(
            "((SELECT min(c.name IN ({})) FROM pragma_table_xinfo({}) c WHERE c.pk) \
             OR EXISTS (SELECT 1 FROM pragma_index_list({}) l WHERE l.\"unique\" AND NOT l.partial \
             AND (SELECT min(coalesce(c.name IN ({}), 0)) FROM pragma_index_info(l.name) c)))",
            bind_all(sql, key),
            sql.bind(Param::Text(self.name.clone())),
            sql.bind(Param::Text(self.name.clone())),
            bind_all(sql, key)
        )
    }

    /// No pragma gives a column's collation. A value takes it on in a union, and then shows whether case and trailing
    /// spaces count, which is all that SQLite's own collations differ in.
    fn sqlite_sorting(&self, column: &Column) -> String {
        format!(
            "(SELECT (v = 'A') || (v = 'a ') FROM (SELECT w.{} AS v FROM {} AS w WHERE 0 UNION ALL SELECT 'a'))",
            Dialect::Sqlite.quote(&column.name),
            self.quoted
        )
    }
}

/// What tells apart the types that MySQL sends as strings. `null` is a NULL of the column's type.
fn mysql_string(sql: &mut Statement, column: &Column, null: &str) -> Option<String> {
    match (&column.collation, &column.kind) {
        (Some((_, collation)), _) => {
            Some(format!("COLLATION({null}) = {}", sql.bind(Param::Text(collation.to_string()))))
        }
        // MariaDB's UUIDs and addresses claim a collation, as numbers do.
        (None, Kind::Uuid | Kind::Other { ordered: true }) => Some(mysql_is_no_string(null)),
        (None, Kind::Bytes | Kind::Other { ordered: false }) => Some(format!("COLLATION({null}) = 'binary'")),
        (None, _) => None,
    }
}

fn bind_all(sql: &mut Statement, names: &[String]) -> String {
    names.iter().map(|name| sql.bind(Param::Text(name.clone()))).collect::<Vec<_>>().join(", ")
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
