//! Shows the statements of one call, and how the engine would run them.

use connector_core::{Caller, Error};
use serde_json::{Map, Value};

use crate::{
    Query, Schema, Select, SetupError,
    engine::{Job, Locks, Statement},
    tool::{Reader, query::Asker},
};

/// One statement of a call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Explained {
    /// Its text, just as it is sent.
    pub sql: String,
    /// How the engine would run it with the call's values.
    pub plan: String,
}

impl Schema {
    /// The statements of one call to the tool of `select`, with the engine's plan for each. None of them is run.
    ///
    /// # Errors
    /// As [`tool`](Self::tool), and if the arguments are wrong.
    pub async fn explain(
        &self,
        name: &str,
        select: &Select,
        caller: &Caller,
        arguments: Map<String, Value>,
    ) -> Result<Vec<Explained>, SetupError> {
        let reader = Reader::of_select(self, name, select, Locks::Wait)
            .await?
            .ok_or_else(SetupError::locked)?;
        self.explain_with(&reader, caller, arguments).await
    }

    /// Like [`explain`](Self::explain), for one call to the tool of `query`. The arguments must fit that tool's schema.
    ///
    /// # Errors
    /// As [`query_tool`](Self::query_tool), and if the arguments are wrong.
    pub async fn explain_query(
        &self,
        name: &str,
        query: &Query,
        caller: &Caller,
        arguments: &Map<String, Value>,
    ) -> Result<Vec<Explained>, SetupError> {
        let asker = Asker::new(self, name, "", query, Locks::Wait)
            .await?
            .ok_or_else(SetupError::locked)?;
        let (reader, arguments) = asker.reader(caller, arguments)?;
        self.explain_with(&reader, caller, arguments).await
    }

    async fn explain_with(
        &self,
        reader: &Reader,
        caller: &Caller,
        arguments: Map<String, Value>,
    ) -> Result<Vec<Explained>, SetupError> {
        let place = reader.place_of(caller).await?;
        let job = reader.start(&place, caller, arguments, self.source.limits, None)?.job;
        let inspector = self.source.inspector(place);
        let prefix = self.source.dialect.explain_prefix();
        let cell = self.source.dialect.explain_cell();
        let mut explained = Vec::new();
        for statement in job.statements {
            let sql = statement.text.to_string();
            let question = Statement {
                text: format!("{prefix} {sql}").into(),
                is_kept: false,
                ..statement
            };
            let explaining = Job {
                session: job.session.clone(),
                traits: job.traits,
                ..inspector.job(vec![question])
            };
            let rows = inspector
                .all_cells(explaining, cell..cell + 1)
                .await
                .map_err(Error::from)?;
            explained.push(Explained {
                sql,
                plan: rows.concat().join("\n"),
            });
        }
        Ok(explained)
    }
}
