//! What the engines have in common: connect, run statements, hand over cells. Each has a folder with the rest.

mod cell;
mod connection;
mod dialect;
mod driver;
mod guard;
mod job;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
mod quoting;
#[cfg(feature = "sqlite")]
mod sqlite;
mod url;

pub(crate) use cell::{Cell, MAX_CELL, Param, Row};
pub(crate) use connection::{Connection, Engine};
pub(crate) use dialect::{
    Catalog, Dialect, Division, Found, Grant, Guarding, IndexColumn, Nulls, Standalone, Subqueries, Syntax, Typed,
    Values,
};
pub(crate) use guard::{Blank, Guard, Guarded, Occasion};
pub(crate) use job::{Fault, Job, Locks, Sink, Statement, Traits, Witness};
pub(crate) use url::for_url;
