//! The schema of MySQL and MariaDB.

use connector_core::Error;

use super::{Column, Identifier, Kind, Schema, Table, foreign_keys, indexes, length};
use crate::sql::mariadb_json_check;

pub(super) const NAMES: &str =
    "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'SEQUENCE'";
const TABLE: &str = "SELECT table_schema, table_name, table_type, table_comment FROM information_schema.tables \
    WHERE table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name = ?";
const COLUMNS: &str = "SELECT table_name, column_name, data_type, column_type, is_nullable, column_comment, \
    character_set_name, collation_name, privileges FROM information_schema.columns \
    WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";
const INDEXES: &str = "SELECT index_name, column_name, IF(non_unique, '0', '1'), IF(index_name = 'PRIMARY', '1', '0') \
    FROM information_schema.statistics WHERE table_schema = ? AND table_name = ? ORDER BY index_name, seq_in_index";
const FOREIGN_KEYS: &str = "SELECT constraint_name, column_name, IF(referenced_table_schema = DATABASE(), \
    referenced_table_name, CONCAT(referenced_table_schema, '.', referenced_table_name)), referenced_column_name \
    FROM information_schema.key_column_usage WHERE table_schema = ? AND table_name = ? \
    AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position";
/// MariaDB's JSON is text with such a check.
const CHECKS: &str =
    "SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = ? AND table_name = ?";

/// For each part of the catalog that a plan depends on: its table, its column for the schema, and what it says.
const FACTS: [[&str; 3]; 3] = [
    ["columns", "table_schema", "column_name, column_type, is_nullable, collation_name, privileges"],
    ["statistics", "table_schema", "index_name, non_unique, seq_in_index, column_name"],
    // This one is MariaDB's alone.
    ["check_constraints", "constraint_schema", "check_clause"],
];

/// Rows of a table's name and what is to be said of it.
pub(super) async fn facts(schema: &Schema, within: &str, tables: &[&str]) -> Result<Vec<[String; 2]>, Error> {
    let parts = if is_mariadb(schema).await? { &FACTS[..] } else { &FACTS[..2] };
    let names = vec!["?"; tables.len()].join(", ");
    let select = |[part, schema, facts]: &[&str; 3]| {
        format!(
            "SELECT CAST(table_name AS BINARY), CAST(CONCAT_WS(' ', {facts}) AS BINARY) FROM information_schema.{part} \
             WHERE {schema} = COALESCE(NULLIF(?, ''), DATABASE()) AND table_name IN ({names})"
        )
    };
    let sql = parts.iter().map(select).collect::<Vec<_>>().join(" UNION ALL ");
    schema.rows(&sql, &[&[within], tables].concat().repeat(parts.len())).await
}

async fn is_mariadb(schema: &Schema) -> Result<bool, Error> {
    let ask = async || {
        let versions: Vec<[String; 1]> = schema.rows("SELECT VERSION()", &[]).await?;
        Ok(versions.iter().any(|[version]| version.contains("MariaDB")))
    };
    schema.is_mariadb.get_or_try_init(ask).await.copied()
}

pub(super) async fn table(schema: &Schema, within: &str, name: &str) -> Result<Option<Table>, Error> {
    // These tables may compare names without regard to case.
    let found = schema.rows(TABLE, &[within, name]).await?.into_iter().find(|row: &[String; 4]| row[1] == name);
    let Some([within, _, kind, comment]) = found else { return Ok(None) };
    let names = [within.as_str(), name];
    let checks: Vec<[String; 1]> = if is_mariadb(schema).await? { schema.rows(CHECKS, &names).await? } else { vec![] };
    let mut rows: Vec<[String; 9]> = schema.rows(COLUMNS, &names).await?;
    rows.retain(|row| row[0] == name);
    let is_view = kind.contains("VIEW");
    Ok(Some(Table {
        name: Identifier(name.into()),
        is_view,
        comment: if is_view { String::new() } else { comment },
        writable: rows.iter().any(|row| row[8].contains("insert") || row[8].contains("update")),
        columns: rows.into_iter().map(|row| column(row, checks.as_flattened())).collect(),
        indexes: indexes(&schema.rows(INDEXES, &names).await?),
        foreign_keys: foreign_keys(&schema.rows(FOREIGN_KEYS, &names).await?),
        row_security: false,
        schema: Identifier(within),
    }))
}

fn column([_, name, native, full, nullable, comment, charset, collation, _]: [String; 9], checks: &[String]) -> Column {
    let name = Identifier(name);
    let kind = match native.as_str() {
        _ if checks.contains(&mariadb_json_check(&name)) => Kind::Json,
        "tinyint" | "smallint" | "mediumint" | "int" | "year" => Kind::Integer { wide: false },
        "bigint" | "bit" => Kind::Integer { wide: true },
        "decimal" => Kind::Decimal,
        "float" | "double" => Kind::Float { single: native == "float" },
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "set" => Kind::Text,
        // The schema shows `?` for a character outside the Basic Multilingual Plane.
        "enum" if full.contains('?') => Kind::Text,
        "enum" => Kind::Enum(labels(&full)),
        "uuid" => Kind::Uuid,
        "date" => Kind::Date,
        "time" => Kind::Time { zoned: false },
        "datetime" | "timestamp" => Kind::Timestamp { zoned: native == "timestamp" },
        "json" => Kind::Json,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector" => Kind::Bytes,
        // What is left is addresses and geometry.
        _ => Kind::Other { ordered: native.starts_with("inet") },
    };
    Column {
        name,
        kind,
        length: length(&full),
        nullable: nullable == "YES",
        comment,
        native: if full == "binary(16)" { full.clone() } else { native },
        declared: full,
        collation: (!charset.is_empty()).then_some((Identifier(charset), Identifier(collation))),
    }
}

/// Reads `enum('a','it''s')`.
fn labels(declared: &str) -> Vec<String> {
    let (mut labels, mut quoted) = (Vec::<String>::new(), false);
    let mut characters = declared.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, labels.last_mut().filter(|_| quoted)) {
            ('\'', None) => {
                quoted = true;
                labels.push(String::new());
            }
            ('\'', Some(label)) if characters.next_if_eq(&'\'').is_some() => label.push('\''),
            ('\'', Some(_)) => quoted = false,
            ('\\', Some(label)) => label.extend(characters.next().map(|c| if c == 'n' { '\n' } else { c })),
            (other, Some(label)) => label.push(other),
            (_, None) => {}
        }
    }
    labels
}
