//! A warning or a piece of advice, with the table that it is about.

use std::{collections::HashSet, fmt, hash::Hash};

/// Something about one table that an engineer should look at. It displays as its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Warning {
    /// The name that the table is declared under, in the source or in a tool.
    pub table: String,
    /// What is the matter. Further lines have the SQL or the setting that mends it.
    pub text: String,
}

impl Warning {
    pub(super) fn new(table: &str, text: String) -> Self {
        Self {
            table: table.into(),
            text,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(super) fn each_once<T: Clone + Eq + Hash>(mut items: Vec<T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}
