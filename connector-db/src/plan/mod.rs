//! A read whose names have all been found in the schema. It is typed data, with no SQL in it.
//!
//! [`resolve`] makes one. For each call, `bind` turns its checks into tests with values, and `sql` turns it into text.

mod assumed;
pub(crate) mod blanks;
mod graph;
mod ids;
mod offer;
mod read;
mod resolve;
mod summary;
mod value;

pub(crate) use assumed::{Assumed, Assumptions, Sortings};
pub(crate) use graph::{Check, Graph, Link, LinkColumn, Match, MatchStep, Operand, Owner, Ruled, Rules, Way};
pub(crate) use ids::{CheckId, LinkId, ScopeId, TableId};
pub(crate) use offer::{Item, Offer, OfferedTable, Seen, Target, View};
pub(crate) use read::{Argument, Grouping, Key, Output, Plan, Related, Search, SearchField, Selected, Total};
pub(crate) use resolve::{Live, Piece, Resolver};
pub(crate) use value::{Form, Labels, Node, Path, Value};
