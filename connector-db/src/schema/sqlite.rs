//! SQLite's schema.

use connector_core::Error;

use super::{Column, Identifier, Index, Kind, Schema, Table, foreign_keys, indexes, is_true, length};

pub(super) const NAMES: &str = "SELECT name FROM pragma_table_list \
    WHERE schema = 'main' AND type <> 'shadow' AND substr(name, 1, 7) <> 'sqlite_'";
const TABLE: &str = "SELECT type FROM sqlite_schema WHERE name = ? AND type IN ('table', 'view')";
const COLUMNS: &str =
    "SELECT name, upper(type), \"notnull\", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid";
const INDEXES: &str = "SELECT l.name, c.name, l.\"unique\", l.origin = 'pk' \
    FROM pragma_index_list(?) l, pragma_index_info(l.name) c WHERE NOT l.partial ORDER BY l.name, c.seqno";
/// A key may spell names in another case than their definitions do, and may leave out the primary key's.
const FOREIGN_KEYS: &str = "SELECT f.id, f.\"from\", coalesce(s.name, f.\"table\"), k.name \
    FROM pragma_foreign_key_list(?) f \
    LEFT JOIN sqlite_schema s ON s.type = 'table' AND s.name = f.\"table\" COLLATE NOCASE \
    LEFT JOIN pragma_table_info(s.name) k ON k.name = f.\"to\" COLLATE NOCASE OR (f.\"to\" IS NULL AND k.pk = f.seq + 1) \
    ORDER BY f.id, f.seq";

/// A view changes with the tables that it reads, so it gets the version of the whole schema.
const FACTS: &str = "SELECT s.tbl_name, iif(s.type = 'view', v.schema_version || s.sql, s.sql) \
    FROM sqlite_schema s, pragma_schema_version v WHERE s.tbl_name IN (SELECT value FROM json_each(?))";

/// Rows of a table's name and what is to be said of it.
pub(super) async fn facts(schema: &Schema, tables: &[&str]) -> Result<Vec<[String; 2]>, Error> {
    schema.rows(FACTS, &[&serde_json::json!(tables).to_string()]).await
}

pub(super) async fn table(schema: &Schema, within: &str, name: &str) -> Result<Option<Table>, Error> {
    let found = schema.rows(TABLE, &[name]).await?.pop().filter(|_| matches!(within, "" | "main"));
    let Some([kind]) = found else { return Ok(None) };
    let rows: Vec<[String; 4]> = schema.rows(COLUMNS, &[name]).await?;
    let mut indexes = indexes(&schema.rows(INDEXES, &[name]).await?);
    // An INTEGER PRIMARY KEY is the row id: it has no index, and is never NULL.
    let row_id = rows.iter().find(|row| row[3] == "1").filter(|_| !indexes.iter().any(|index| index.primary));
    indexes.extend(row_id.map(|row| Index { columns: vec![row[0].clone()], unique: true, primary: true }));
    let column = |row @ [name, declared, not_null, in_key]: &[String; 4]| Column {
        name: Identifier(name.clone()),
        kind: kind_of(declared),
        length: length(declared),
        nullable: !is_true(not_null) && row_id != Some(row),
        comment: String::new(),
        native: if converts(declared) { "typed" } else { "none" }.into(),
        declared: format!("{declared} {not_null} {in_key}"),
        collation: None,
    };
    Ok(Some(Table {
        schema: Identifier("main".into()),
        name: Identifier(name.into()),
        is_view: kind == "view",
        comment: String::new(),
        columns: rows.iter().map(column).collect(),
        indexes,
        foreign_keys: foreign_keys(&schema.rows(FOREIGN_KEYS, &[name]).await?),
        row_security: false,
        writable: false,
    }))
}

/// Whether SQLite converts between numbers and text before comparing with such a column.
fn converts(declared: &str) -> bool {
    !(declared.is_empty() || declared == "ANY" || declared.contains("BLOB"))
}

/// A declared type is free text, of which SQLite too only looks at parts.
fn kind_of(declared: &str) -> Kind {
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["BOOL"]) => Kind::Boolean,
        () if has(&["DATETIME", "TIMESTAMP"]) => Kind::Timestamp { zoned: false },
        () if has(&["DATE"]) => Kind::Date,
        () if has(&["TIME"]) => Kind::Time { zoned: false },
        () if has(&["JSON"]) => Kind::Json,
        () if has(&["INT"]) && !has(&["POINT", "INTERVAL"]) => Kind::Integer { wide: true },
        () if has(&["CHAR", "CLOB", "TEXT", "STRING", "UUID"]) => Kind::Text,
        () if has(&["BLOB", "BINARY", "BYTEA"]) => Kind::Bytes,
        () if has(&["REAL", "FLOA", "DOUB"]) => Kind::Float { single: false },
        () if has(&["NUM", "DEC", "MONEY"]) => Kind::Decimal,
        () => Kind::Any,
    }
}
