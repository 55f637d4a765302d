//! What can be wrong with a [`Select`] whatever the database holds.

use connector_core::{Flaws, Limits, schema::is_argument_name};

use crate::{Group, Select};

impl Select {
    /// What is wrong with it in itself, so that no schema could fit it. This contacts nothing.
    pub fn flaws(&self) -> Flaws {
        let mut flaws = Flaws::default();
        if !(1..=Self::MAX_LIMIT).contains(&self.limit) {
            flaws.add("limit", "must be between 1 and 1,000");
        }
        self.review_filters(&mut flaws);
        let shown = if self.totals.is_empty() { self.review_rows(&mut flaws) } else { self.review_totals(&mut flaws) };
        for (place, name) in shown.iter().enumerate() {
            if shown[..place].contains(name) {
                flaws.add("columns", format!("{name} is shown twice"));
            }
        }
        for (name, characters) in &self.truncate {
            let key = format!("truncate.{name}");
            if !shown.contains(name) {
                flaws.add(&key, format!("{name} is not shown; {}", hint(name, &shown)));
            }
            if !(1..=Limits::DEFAULT_BYTES).contains(characters) {
                flaws.add(&key, "must be between 1 and 32,000 characters");
            }
        }
        flaws
    }

    fn review_filters(&self, flaws: &mut Flaws) {
        for filter in &self.filters {
            let key = format!("filters.{}", filter.name);
            if !is_argument_name(&filter.name) {
                flaws.add(&key, "a filter's name must be 1 to 64 letters, digits, `_`, `.` or `-`");
            } else if matches!(filter.name.as_str(), "limit" | "cursor") {
                flaws.add(&key, "`limit` and `cursor` are the tool's own arguments; choose another name");
            } else if self.filters.iter().filter(|other| other.name == filter.name).count() > 1 {
                flaws.add(&key, "two filters have this name");
            }
        }
    }

    /// Gives the names in a row of the result.
    fn review_rows(&self, flaws: &mut Flaws) -> Vec<String> {
        if self.columns.is_empty() && self.lookups.is_empty() {
            flaws.add("columns", "name the columns to show");
        }
        if !self.groups.is_empty() {
            flaws.add("group_by", "needs `totals`");
        }
        self.columns.iter().chain(self.lookups.iter().map(|lookup| &lookup.name)).cloned().collect()
    }

    /// Gives the names in a row of the result.
    fn review_totals(&self, flaws: &mut Flaws) -> Vec<String> {
        for (key, given) in [("columns", &self.columns), ("key", &self.key)] {
            if !given.is_empty() {
                flaws.add(key, "does not go with `totals`; a column that is to be shown goes in `group_by`");
            }
        }
        for lookup in self.lookups.iter().filter(|lookup| !self.groups.iter().any(|by| by.column == lookup.name)) {
            flaws.add(&format!("lookups.{}", lookup.name), "with `totals`, a lookup must be in `group_by`");
        }
        let totals = self.totals.iter().map(|(name, _)| name.clone());
        let shown: Vec<String> = self.groups.iter().map(Group::name).chain(totals).collect();
        for (place, by) in self.order.iter().enumerate() {
            let name = Group::from(by.column.as_str()).name();
            if !shown.contains(&name) {
                let message = format!("{name} is neither a total nor a group; {}", hint(&name, &shown));
                flaws.add(&format!("order_by.{place}"), message);
            }
        }
        shown
    }
}

fn hint(name: &str, shown: &[String]) -> String {
    Flaws::hint(name, shown.iter().map(String::as_str))
}
