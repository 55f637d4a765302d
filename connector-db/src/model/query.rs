//! Which tables a query tool reads, as its author writes that down.

use connector_core::{Flaws, Limits};

use super::{Select, Tables};

/// A tool with which the model puts its own questions to [declared](Tables) tables, under all their rules.
///
/// The model chooses among the declared names and a closed list of functions. Names are looked up and values are bound, so no
/// text of the model's is in a statement.
#[derive(Clone, Debug)]
pub struct Query {
    /// `None` stands for every declared table that lists columns.
    pub(crate) tables: Option<Vec<String>>,
    pub(crate) max_rows: usize,
    pub(crate) limits: Option<Limits>,
    pub(crate) describer: Option<String>,
    pub(crate) asker: Option<String>,
}

impl Query {
    /// Reads every declared table that lists columns.
    pub fn all() -> Self {
        Self {
            tables: None,
            max_rows: Select::MAX_LIMIT,
            limits: None,
            describer: None,
            asker: None,
        }
    }

    /// Reads these declared tables. Relations lead only among them.
    pub fn of(tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            tables: Some(tables.into_iter().map(Into::into).collect()),
            ..Self::all()
        }
    }

    /// Sets the most rows that a call may ask for in a page. The default is 1,000. A call that does not ask gets at most 100.
    pub fn limit(mut self, rows: usize) -> Self {
        self.max_rows = rows;
        self
    }

    /// Sets the deadline and the result size, in place of the database's. The size can only be lowered.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = Some(limits);
        self
    }

    /// Names the tool that describes its tables, to which its description then points.
    pub fn described_by(mut self, tool: impl Into<String>) -> Self {
        self.describer = Some(tool.into());
        self
    }

    /// Names the query tool, for the description of the tool that describes its tables.
    pub fn asked_with(mut self, tool: impl Into<String>) -> Self {
        self.asker = Some(tool.into());
        self
    }

    /// What is wrong with it beside these tables, whatever the database holds. This contacts nothing.
    pub fn flaws(&self, tables: &Tables) -> Flaws {
        let mut flaws = Flaws::default();
        if !(1..=Select::MAX_LIMIT).contains(&self.max_rows) {
            flaws.add("limit", "must be between 1 and 1,000");
        }
        for (place, name) in self.tables.iter().flatten().enumerate() {
            let message = match tables.get(name) {
                None => format!(
                    "{name} is not among the source's `tables`; {}",
                    Flaws::hint(name, tables.names())
                ),
                Some(table) if table.columns.is_empty() => {
                    format!("{name} lists no `columns`, so it serves rules and cannot be read")
                }
                Some(_) => continue,
            };
            flaws.add(&format!("query.{place}"), message);
        }
        if flaws.is_empty() && self.places(tables).is_empty() {
            flaws.add(
                "query",
                "it has no table to read; declare some with `columns` in the source's `tables`",
            );
        }
        flaws
    }

    /// Where its tables stand among the declared ones.
    pub(crate) fn places(&self, tables: &Tables) -> Vec<usize> {
        let mut places = Vec::new();
        for (place, (name, table)) in tables.iter().enumerate() {
            let is_named = self
                .tables
                .as_ref()
                .is_none_or(|named| named.iter().any(|named| named == name));
            if is_named && !table.columns.is_empty() {
                places.push(place);
            }
        }
        places
    }
}
