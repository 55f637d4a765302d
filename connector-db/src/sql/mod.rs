//! Turns a plan and the shape of a call into statements, with sea-query.
//!
//! `scoped.rs` alone may name a table, and what it gives already carries that table's rules. The other files can only
//! narrow that, compute with it and sort it. Clippy refuses sea-query's ways to name a table anywhere else.

mod builder;
mod census;
mod guard;
mod joined;
mod pages;
mod pieces;
mod rollups;
mod scoped;
mod spelled;
mod totals;
mod values;
mod writer;

pub(crate) use builder::Builder;
pub(crate) use census::{Count, counts, shared_places};
pub(crate) use pages::Prepared;
pub(crate) use pieces::{Marks, all, any, comparison, constant, fill, name, slot, subquery};
pub(crate) use spelled::Spelled;
pub(crate) use writer::{Tail, Template, Writer};
