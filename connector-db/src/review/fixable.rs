//! Says whether a fixed tool with the same names would answer a query tool's call in the same way.

use connector_core::{Caller, ErrorKind};
use serde_json::{Map, Value};

use crate::{Query, Schema, SetupError, engine::Locks, tool::query::Asker};

impl Schema {
    /// Plans one call to the tool of `query`, and does not run it. The arguments must fit that tool's schema.
    ///
    /// # Errors
    /// If the query tool refuses the call, or leaves out a field that a fixed tool's `search` looks in. Otherwise as
    /// [`query_tool`](Self::query_tool).
    pub async fn check_fixable(
        &self,
        query: &Query,
        caller: &Caller,
        arguments: &Map<String, Value>,
    ) -> Result<(), SetupError> {
        let asker = Asker::new(self, "", "", query, Locks::Wait)
            .await?
            .ok_or_else(SetupError::locked)?;
        let (reader, _) = asker.reader(caller, arguments).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => SetupError::flawed("", format!("the query tool refuses this call\n{error}")),
            _ => error.into(),
        })?;
        let plan = &reader.plan;
        let Some(place) = plan.graph[plan.root].declared else {
            return Ok(());
        };
        let declared = &self.source.tables.rules_at(place).search;
        if plan.searches.iter().any(|search| search.fields.len() < declared.len()) {
            let why = format!(
                "a fixed tool searches all of {}, and the query tool only those that it offers to this caller",
                declared.join(", ")
            );
            return Err(SetupError::flawed("search", why));
        }
        Ok(())
    }
}
