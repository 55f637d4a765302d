//! How a statement is written for the clients of MySQL and MariaDB.

use sea_query::{MysqlQueryBuilder, QueryBuilder, Value};

use super::MySql;
use crate::engine::{Dialect, Param, Standalone};

impl Standalone for MySql {
    fn standalone(&self) -> &'static dyn Dialect {
        &Self
    }

    fn literal(&self, value: &Param) -> String {
        let quoted = |value: Value| MysqlQueryBuilder.value_to_string(&value);
        match value {
            Param::Int(number) => number.to_string(),
            // Without an exponent it would be a decimal.
            Param::Real(number) => format!("{number:e}"),
            Param::Text(text) => quoted(text.as_str().into()),
            Param::Blob(bytes) | Param::RawText(bytes) => quoted(bytes.as_slice().into()),
        }
    }

    fn utc_setting(&self) -> Option<&'static str> {
        Some("SET time_zone = '+00:00';")
    }
}
