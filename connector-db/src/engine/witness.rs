//! How an engine is held to the schema that a plan assumes, beyond the guard within each statement.

use crate::sql::Statement;

pub(crate) struct Witness {
    /// The guard by itself, for where a statement's own has said nothing: there was no statement, it could not be
    /// prepared, or on MySQL it gave no row. The driver shows types only with a row.
    pub(crate) alone: Statement,
    /// On MySQL, each row ends in a NULL of each of these types, and then in a cell that is 1 if all else is as assumed.
    #[cfg_attr(not(feature = "mysql"), expect(dead_code, reason = "the other engines check types themselves"))]
    pub(crate) types: Vec<WireType>,
}

/// Types that are matched and shown alike. They are coarse, since an expression need not keep its column's exact type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WireType {
    Integer,
    Decimal,
    Float,
    Double,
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
            "float" => Self::Float,
            "double" => Self::Double,
            "date" => Self::Date,
            "time" => Self::Time,
            "datetime" => Self::Datetime,
            "timestamp" => Self::Timestamp,
            "json" => Self::Json,
            _ => Self::String,
        }
    }
}
