//! How a statement is written for the `sqlite3` shell.

use sea_query::{QueryBuilder, SqliteQueryBuilder, Value};

use super::{Sqlite, templates::Functions};
use crate::engine::{Dialect, Param, Standalone};

impl Standalone for Sqlite {
    fn standalone(&self) -> &'static dyn Dialect {
        &Self {
            functions: Functions::BuiltIn,
        }
    }

    fn literal(&self, value: &Param) -> String {
        let quoted = |value: Value| SqliteQueryBuilder.value_to_string(&value);
        match value {
            Param::Int(number) => number.to_string(),
            // SQLite has no word for infinity, and reads a number that is too large as that.
            Param::Real(number) if number.is_infinite() => format!("{}e999", number.signum()),
            Param::Real(number) => format!("{number:?}"),
            Param::Text(text) => quoted(text.as_str().into()),
            Param::Blob(bytes) => quoted(bytes.as_slice().into()),
            Param::RawText(bytes) => format!("CAST({} AS TEXT)", quoted(bytes.as_slice().into())),
        }
    }

    fn utc_setting(&self) -> Option<&'static str> {
        None
    }
}
