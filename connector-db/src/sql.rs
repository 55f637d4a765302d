//! How each engine spells a column's value, a bound value and an exact match.
//!
//! Everything here returns a piece of SQL. Values go through [`Statement::bind`] alone, and since two engines number
//! their parameters by position, pieces must be made in the order in which they stand in the statement.

use crate::{Column, Identifier, Kind, Table, select::Period};

/// No cell is read past this many characters. It is twice a result's size, since JSON may shrink when compacted.
pub(crate) const MAX_CELL: usize = 64_000;
/// SQLite cannot read a part of a value, so it is not let to load one over this many bytes.
pub(crate) const SQLITE_MAX_VALUE: i32 = 2_000_000;
/// A SQLite function of ours: what a date means, as UTC text that sorts by time, or NULL for anything else. With a second
/// argument, the text also keeps whether there was a time and a zone.
pub(crate) const INSTANT: &str = "porthole_instant";
/// How programs spell booleans in SQLite, besides 1 and 0.
pub(crate) const SQLITE_BOOLEANS: [(&str, bool); 4] = [("t", true), ("true", true), ("f", false), ("false", false)];
pub(crate) const NEVER: &str = "1 = 0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    not(all(feature = "mysql", feature = "postgres", feature = "sqlite")),
    allow(dead_code, reason = "engines are optional")
)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
    MySql,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Param {
    Int(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
    /// SQLite text that is not UTF-8.
    RawText(Vec<u8>),
}

/// A column under a table's alias. SQLite would read an unqualified name that has gone missing as a string.
#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) sql: String,
    pub(crate) column: Column,
}

impl Field {
    fn computed(&self, sql: String, kind: Kind) -> Self {
        Self { sql, column: Column { kind, native: "text".into(), ..self.column.clone() } }
    }
}

impl Dialect {
    pub(crate) fn quote(self, name: &Identifier) -> String {
        let mark = if self == Self::MySql { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.as_str().replace(mark, &mark.repeat(2)))
    }

    pub(crate) fn table(self, table: &Table) -> String {
        format!("{}.{}", self.quote(&table.schema), self.quote(&table.name))
    }

    pub(crate) fn field(self, alias: &str, column: &Column) -> Field {
        Field { sql: format!("{alias}.{}", self.quote(&column.name)), column: column.clone() }
    }

    /// The value for a result, of which at most `characters` and one more leave the engine.
    pub(crate) fn shown(self, field: &Field, characters: Option<usize>) -> String {
        let (sql, most) = (&field.sql, characters.unwrap_or(MAX_CELL) + 1);
        match (self, &field.column.kind) {
            (Self::Sqlite, _) => {
                let (bytes, value) = match characters {
                    Some(_) => (SQLITE_MAX_VALUE as usize - 1_000, format!("substr({sql}, 1, {most})")),
                    None => (MAX_CELL, sql.clone()),
                };
                // `octet_length` reads no content. The blob stands for "too long".
                format!("CASE WHEN octet_length({sql}) > {bytes} THEN zeroblob({}) ELSE {value} END", MAX_CELL + 1)
            }
            (Self::Postgres, Kind::Bytes) => format!("substr({sql}, 1, {most})"),
            (Self::Postgres, Kind::Time { zoned: true }) => format!("({sql} AT TIME ZONE 'UTC')::text"),
            (Self::Postgres, Kind::Text | Kind::Json | Kind::Array(_)) => format!("substr({sql}::text, 1, {most})"),
            // For some types a cast says more than the engine's own text does.
            (Self::Postgres, Kind::Other { .. }) => {
                format!("CASE WHEN num_nulls({sql}) = 0 THEN substr(concat({sql}), 1, {most}) END")
            }
            (Self::Postgres, _) => format!("{sql}::text"),
            (Self::MySql, Kind::Float { .. }) => sql.clone(),
            (Self::MySql, Kind::Integer { .. }) => format!("CAST({sql} + 0 AS CHAR)"),
            (Self::MySql, Kind::Other { ordered: false }) => format!("LEFT(ST_AsText({sql}), {most})"),
            (Self::MySql, Kind::Text | Kind::Json | Kind::Bytes) => format!("LEFT({sql}, {most})"),
            (Self::MySql, _) => format!("CAST({sql} AS CHAR)"),
        }
    }

    /// What to sort by and compare with a cursor, in place of a column.
    pub(crate) fn sortable(self, field: &Field) -> Vec<Field> {
        let sql = &field.sql;
        match (self, &field.column.kind) {
            // MySQL sorts these by position, yet compares them with text by spelling.
            (Self::MySql, _) if field.column.is_mysql_enum_or_set() => {
                vec![field.computed(format!("({sql} + 0)"), Kind::Integer { wide: true })]
            }
            // By meaning, and then by spelling, which may be all that tells two keys apart.
            (Self::Sqlite, Kind::Date | Kind::Timestamp { .. }) => {
                vec![field.computed(format!("coalesce({INSTANT}({sql}), {sql})"), Kind::Any), field.clone()]
            }
            _ => vec![field.clone()],
        }
    }

    /// What tells apart values that sort as equal, such as `a` and `A` or `1.0` and `1.00`, if a column can have them.
    pub(crate) fn spelling(self, field: &Field) -> Option<Field> {
        let kind = if self == Self::MySql { Kind::Bytes } else { Kind::Text };
        let spelled = field.computed(format!("({})", self.exactly(&field.sql)), kind);
        matches!(field.column.kind, Kind::Text | Kind::Decimal | Kind::Any).then_some(spelled)
    }

    /// The value for a cursor: one that compares as equal when it is bound again.
    pub(crate) fn position(self, field: &Field) -> String {
        match (self, &field.column.kind) {
            (Self::Postgres, Kind::Time { zoned: true }) => format!("{}::text", field.sql),
            _ => self.shown(field, None),
        }
    }

    /// The value as text that equals only the very same bytes.
    pub(crate) fn exactly(self, sql: &str) -> String {
        match self {
            Self::Sqlite => format!("CAST({sql} AS TEXT) COLLATE BINARY"),
            Self::Postgres => format!("{sql}::text COLLATE \"C\""),
            Self::MySql => format!("CAST(CONVERT({sql} USING utf8mb4) AS BINARY)"),
        }
    }

    /// Whether equality between two keys could hold for values that are not the same.
    pub(crate) fn is_loose(self, a: &Kind, b: &Kind) -> bool {
        let number =
            |kind: &Kind| matches!(kind, Kind::Integer { .. }) || *kind == Kind::Decimal && self != Self::Sqlite;
        !(number(a) && number(b) || a == b && matches!(a, Kind::Uuid | Kind::Bytes) && self != Self::Sqlite)
    }

    pub(crate) fn period(self, field: &Field, period: Period) -> String {
        let (percent, letters) = match period {
            Period::Day => ("%Y-%m-%d", "YYYY-MM-DD"),
            Period::Month => ("%Y-%m", "YYYY-MM"),
            Period::Year => ("%Y", "YYYY"),
        };
        match self {
            Self::Sqlite => format!("substr({INSTANT}({}), 1, {})", field.sql, letters.len()),
            Self::Postgres => format!("to_char({}, '{letters}')", field.sql),
            Self::MySql => format!("DATE_FORMAT({}, '{percent}')", field.sql),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Statement {
    pub(crate) dialect: Dialect,
    pub(crate) text: String,
    pub(crate) params: Vec<Param>,
    /// Whether a connection keeps it prepared.
    pub(crate) is_kept: bool,
}

impl Statement {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self { dialect, text: String::new(), params: Vec::new(), is_kept: true }
    }

    /// A placeholder for `param`.
    pub(crate) fn bind(&mut self, param: Param) -> String {
        let kind = match &param {
            Param::Int(_) => "int8",
            Param::Real(_) => "float8",
            Param::Text(_) => "text",
            Param::Blob(_) => "bytea",
            Param::RawText(_) => {
                self.params.push(param);
                return "CAST(? AS TEXT)".into();
            }
        };
        self.params.push(param);
        // Prepared statements are found by their text, so the text has to tell the types apart.
        if self.dialect == Dialect::Postgres { format!("${}::{kind}", self.params.len()) } else { "?".into() }
    }

    /// A placeholder for `param` as a value of `column`. No cast has a length, so none cuts a value to fit.
    pub(crate) fn value(&mut self, column: &Column, param: Param) -> String {
        let Param::Text(text) = &param else { return self.bind(param) };
        let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(30));
        let (dialect, value) = (self.dialect, self.bind(param));
        match (dialect, &column.kind) {
            (Dialect::Sqlite, _) => value,
            (Dialect::Postgres, Kind::Text) if column.native == "pg_catalog.name" => value,
            (Dialect::Postgres, Kind::Integer { .. }) => format!("{value}::numeric"),
            (Dialect::Postgres, _) => format!("{value}::{}", column.native),
            (Dialect::MySql, Kind::Integer { .. } | Kind::Decimal) => format!("CAST({value} AS DECIMAL(65, {scale}))"),
            (Dialect::MySql, Kind::Date | Kind::Timestamp { .. }) => format!("CAST({value} AS DATETIME(6))"),
            // Cast directly, MySQL takes a parameter such as 09:00:00 for a date, and gives NULL.
            (Dialect::MySql, Kind::Time { .. }) => format!("CAST(CONCAT({value}) AS TIME(6))"),
            (Dialect::MySql, _) => match &column.collation {
                // Left to itself, the server fails on a character that the column's set lacks.
                Some((charset, collation)) => {
                    format!(
                        "CONVERT(CONVERT({value} USING utf8mb4) USING {}) COLLATE {}",
                        dialect.quote(charset),
                        dialect.quote(collation)
                    )
                }
                None => value,
            },
        }
    }

    /// The condition that `field` is this tenant's or subject's id and no other spelling of it. `None` if no value of
    /// the column can be. The first half of a condition is there for the index, and the second for exactness.
    pub(crate) fn is_id(&mut self, field: &Field, id: &str) -> Option<String> {
        let (dialect, sql, column) = (self.dialect, &field.sql, &field.column);
        let text = || Param::Text(id.into());
        let whole = id.parse::<i128>().ok().filter(|number| number.to_string() == id);
        let small = whole.and_then(|number| i64::try_from(number).ok()).map(Param::Int);
        let indexed = match (dialect, &column.kind) {
            (Dialect::Sqlite, _) if column.native == "none" => {
                format!("{sql} IN ({}, {})", self.bind(text()), self.bind(small.unwrap_or(Param::Blob(id.into()))))
            }
            (Dialect::Sqlite, _) => format!("{sql} = {}", self.bind(text())),
            // MySQL would compare text with a number as numbers, should the column become text.
            (Dialect::MySql, Kind::Integer { .. }) if column.native.ends_with("int") && small.is_some() => {
                let indexed = format!("{sql} = {}", self.bind(small?));
                // Adding zero takes away the padding of ZEROFILL.
                let spelled = dialect.exactly(&format!("IF({}, {sql} + 0, {sql})", mysql_is_no_string(sql)));
                return Some(format!("{indexed} AND {spelled} = {}", dialect.exactly(&self.bind(text()))));
            }
            (_, Kind::Integer { .. } | Kind::Decimal) if small.is_some() && column.native != "year" => {
                return Some(format!("{sql} = {}", self.bind(small?)));
            }
            // MySQL would take 2 for the year 2002.
            (_, Kind::Integer { .. }) if column.native == "year" => {
                return Some(format!("{sql} + 0 = {}", self.bind(small?)));
            }
            (_, Kind::Integer { .. } | Kind::Decimal) => {
                let whole = whole.filter(|_| dialect == Dialect::MySql || column.kind == Kind::Decimal);
                return whole.map(|_| format!("{sql} = {}", self.value(column, text())));
            }
            (Dialect::MySql, Kind::Uuid) => uuid(id).map(|_| format!("{sql} = {}", self.value(column, text())))?,
            (_, Kind::Uuid) => return uuid(id).map(|_| format!("{sql} = {}", self.value(column, text()))),
            (_, Kind::Bytes) => {
                let bytes = if column.native == "binary(16)" { uuid(id)?.to_vec() } else { id.into() };
                let bytes = self.bind(Param::Blob(bytes));
                // Without the cast, MySQL would go by the collation of a column that has become text.
                let bytes = if dialect == Dialect::MySql { format!("CAST({bytes} AS BINARY)") } else { bytes };
                return Some(format!("{sql} = {bytes}"));
            }
            // A label that was added since the tool was made cannot be cast safely, and still has its rows.
            (Dialect::Postgres, Kind::Enum(labels)) if !labels.iter().any(|label| label == id) => "true".into(),
            (_, Kind::Text | Kind::Enum(_)) => format!("{sql} = {}", self.value(column, text())),
            _ => return None,
        };
        let same = format!("{} = {}", dialect.exactly(sql), dialect.exactly(&self.bind(text())));
        Some(match dialect {
            // Spelled so that the planner does not count the same condition twice.
            Dialect::Postgres => format!("{indexed} AND CASE WHEN {same} THEN 1 END IS NOT NULL"),
            _ => format!("{indexed} AND {same}"),
        })
    }
}

/// The check that makes a text column JSON on MariaDB, as its catalog spells it.
pub(crate) fn mariadb_json_check(column: &Identifier) -> String {
    format!("json_valid({})", Dialect::MySql.quote(column))
}

/// Whether a value's type is neither text nor bytes. The collation of such a value yields to that of any string.
pub(crate) fn mysql_is_no_string(sql: &str) -> String {
    format!("COERCIBILITY({sql}) > 4")
}

/// The bytes of a UUID that is written in lower case with hyphens.
pub(crate) fn uuid(text: &str) -> Option<[u8; 16]> {
    let shaped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let lower = text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f' | b'-'));
    u128::from_str_radix(&text.replace('-', ""), 16).ok().filter(|_| shaped && lower).map(u128::to_be_bytes)
}

/// Whether `text` is digits, with an optional minus sign and fraction.
pub(crate) fn is_decimal(text: &str) -> bool {
    let mut parts = text.strip_prefix('-').unwrap_or(text).splitn(2, '.');
    parts.all(|digits| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()))
}
