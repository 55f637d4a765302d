//! How MySQL is held to the types that a plan assumes.
#![cfg_attr(not(feature = "mysql"), expect(dead_code, reason = "only MySQL needs a witness"))]

use crate::sql::Statement;

/// Each row ends in one NULL for each of `types`, and then in a cell that is 1 if all else is as the plan assumes.
pub(crate) struct Witness {
    pub(crate) types: Vec<WireType>,
    /// Gives just those cells. The driver shows types only with a row, so this follows a statement that gave none.
    pub(crate) alone: Statement,
}

/// Types that are matched and shown alike. They are coarse, since an expression need not keep its column's exact type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WireType {
    Integer,
    Decimal,
    Float,
    Date,
    Time,
    Datetime,
    Timestamp,
    Json,
    /// Text, bytes, and all that is sent as one of them. Their collations tell those apart.
    String,
}

impl WireType {
    /// From a type's name, as the schema or the driver spells it.
    pub(crate) fn of_column(name: &str) -> Self {
        match name.to_ascii_lowercase().trim_end_matches(" unsigned") {
            "boolean" | "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => Self::Integer,
            "decimal" => Self::Decimal,
            "float" | "double" => Self::Float,
            "date" => Self::Date,
            "time" => Self::Time,
            "datetime" => Self::Datetime,
            "timestamp" => Self::Timestamp,
            "json" => Self::Json,
            _ => Self::String,
        }
    }
}
