//! Legal names for tools and arguments, made of other people's.

use std::collections::HashSet;

use connector_db::draft::words;

/// Leaves room for a number within the 64 characters of a tool's or an argument's name.
const MAX_STEM: usize = 58;

/// Hands out names that are legal for tools and for arguments, each once.
#[derive(Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    /// Hands out none of these.
    pub(crate) fn besides<'a>(taken: impl IntoIterator<Item = &'a str>) -> Self {
        Self(taken.into_iter().map(Into::into).collect())
    }

    /// `name` in snake case, or `fallback` if nothing of it is ASCII.
    pub(crate) fn give(&mut self, name: &str, fallback: &str) -> String {
        self.give_with_ending(name, fallback, "")
    }

    /// The same with `ending` after it, which is kept however long `name` is.
    pub(crate) fn give_with_ending(&mut self, name: &str, fallback: &str, ending: &str) -> String {
        let mut words = words(name);
        for word in &mut words {
            word.retain(|c| c.is_ascii_alphanumeric());
        }
        words.retain(|word| !word.is_empty());
        let stem = if words.is_empty() {
            fallback.into()
        } else {
            let room = MAX_STEM - ending.len();
            format!("{:.room$}", words.join("_"))
        };
        let stem = format!("{}{ending}", stem.trim_end_matches('_'));
        let mut given = stem.clone();
        let mut number = 1;
        while !self.0.insert(given.clone()) {
            number += 1;
            given = format!("{stem}_{number}");
        }
        given
    }
}
