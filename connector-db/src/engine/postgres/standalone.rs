//! How a statement is written for psql.

use sea_query::{PostgresQueryBuilder, QueryBuilder, Value};

use super::Postgres;
use crate::engine::{Dialect, Param, Standalone};

impl Standalone for Postgres {
    fn standalone(&self) -> &'static dyn Dialect {
        &Self
    }

    /// A text has the type that its placeholder has, or the engine would choose other operators for it.
    fn literal(&self, value: &Param) -> String {
        let quoted = |value: Value| PostgresQueryBuilder.value_to_string(&value);
        match value {
            Param::Int(number) if *number < 0 => format!("({number})"),
            Param::Int(number) => number.to_string(),
            Param::Real(number) => format!("'{number:?}'::float8"),
            Param::Text(text) => format!("{}::text", quoted(text.as_str().into())),
            Param::Blob(bytes) | Param::RawText(bytes) => format!("{}::bytea", quoted(bytes.as_slice().into())),
        }
    }

    fn utc_setting(&self) -> Option<&'static str> {
        Some("SET TimeZone = 'UTC';")
    }
}
