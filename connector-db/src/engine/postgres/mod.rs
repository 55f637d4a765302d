//! PostgreSQL.

mod binary;
mod catalog;
pub(super) mod connection;
mod guard;
mod standalone;
mod syntax;
mod values;

use sea_query::Expr;

use super::Dialect;
use crate::sql::{Marks, fill};

pub(super) struct Postgres;

impl Dialect for Postgres {}

/// SQL in which `$1` and so on stand for `operands`.
fn sql(template: &str, operands: &[&Expr]) -> Expr {
    fill(Marks::Numbered, template, operands)
}
