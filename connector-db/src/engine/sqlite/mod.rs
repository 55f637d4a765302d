//! SQLite, which runs inside this process.

mod catalog;
pub(super) mod connection;
mod dormant;
mod ffi;
mod file;
mod functions;
mod guard;
mod log;
mod standalone;
mod syntax;
mod templates;
mod turns;
mod values;

use sea_query::Expr;
use templates::Functions;

use super::Dialect;
use crate::sql::{Marks, fill};

pub(super) struct Sqlite {
    functions: Functions,
}

/// The dialect of our own connections.
pub(super) const SQLITE: Sqlite = Sqlite {
    functions: Functions::Ours,
};

impl Dialect for Sqlite {}

/// SQL in which `$1` and so on stand for `operands`.
fn sql(template: &str, operands: &[&Expr]) -> Expr {
    fill(Marks::InOrder, template, operands)
}

/// SQLite cannot read just a part of a value, so it is not allowed to load one of more than this many bytes.
const MAX_VALUE: i32 = 2_000_000;
