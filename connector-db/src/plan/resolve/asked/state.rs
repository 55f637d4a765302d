//! What is gathered while a call of a query tool is being planned, beyond what a fixed tool needs.

use crate::{
    model::Comparison,
    plan::{
        View,
        blanks::Blank,
        resolve::{Resolved, Unresolved},
    },
};

/// Finding what a wrong name may have meant takes time, so a call is not read on after so many mistakes.
const MAX_MISTAKES: usize = 5;

#[derive(Default)]
pub(in crate::plan::resolve) struct Asked<'a> {
    pub(in crate::plan::resolve) view: Option<View<'a>>,
    /// How many mistakes have been met, those that repeat included.
    pub(in crate::plan::resolve) mistakes: usize,
    /// What the call has given names to.
    pub(super) named: Vec<Named<'a>>,
    /// All filters of the call.
    pub(super) comparisons: Vec<&'a Comparison>,
    pub(super) blanks: Vec<Blank>,
    pub(super) numbers: Vec<String>,
    /// Whether some filter looks for a text that a model may have spelled otherwise than the rows do.
    pub(super) has_exact_text: bool,
    /// Whether `count` alone was taken for a column of that name.
    pub(super) has_count_column: bool,
}

impl Asked<'_> {
    pub(super) fn may_go_on(&self) -> Resolved<()> {
        if self.mistakes < MAX_MISTAKES {
            Ok(())
        } else {
            Err(Unresolved::Noted)
        }
    }
}

/// An expression that the call has named, with `as` or in `totals`.
#[derive(Clone)]
pub(super) struct Named<'a> {
    pub(super) name: &'a str,
    /// The key of the argument that defines it.
    pub(super) key: String,
    pub(super) text: &'a str,
    /// Only an entry of `totals` has filters.
    pub(super) filters: Option<&'a [Comparison]>,
    pub(super) is_used: bool,
}
