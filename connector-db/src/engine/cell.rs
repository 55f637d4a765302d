//! Single values, on their way into an engine and out of it.

use connector_core::Error;

use crate::Kind;

/// No cell is read past this many characters. It is twice a result's size, since JSON may shrink when compacted.
pub(crate) const MAX_CELL: usize = 64_000;

/// A value that is bound to a statement.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Param {
    Int(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
    /// SQLite text that is not UTF-8.
    RawText(Vec<u8>),
}

pub(crate) trait Row {
    fn cell(&self, index: usize) -> Result<Cell<'_>, Error>;
}

/// A value as it leaves the engine. The servers are asked for text, so that no digit is lost in a driver's types, or else for
/// a form that the engine's own code reads.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

/// The value that compares as equal to a server's cell, which is text. NULL has none.
pub(super) fn rebound_from_server(kind: &Kind, cell: Cell<'_>) -> Option<Param> {
    Some(match (cell, kind) {
        (Cell::Null, _) => return None,
        (Cell::Int(number), _) => Param::Int(number),
        (Cell::Real(number), _) => Param::Real(number),
        (Cell::Blob(bytes), _) | (Cell::Text(bytes), Kind::Bytes) => Param::Blob(bytes.into()),
        (Cell::Text(bytes), _) => {
            let text = String::from_utf8_lossy(bytes);
            match text.parse() {
                Ok(number) if matches!(kind, Kind::Integer { .. }) => Param::Int(number),
                _ => Param::Text(text.into_owned()),
            }
        }
    })
}
