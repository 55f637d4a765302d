//! The query tool and the tool that describes its tables.

mod answers;
mod mistakes;
mod sight;

use connector_core::{Caller, Error, Toolbox};
use connector_db::Query;
use serde_json::Value;

use crate::fixture::{Fixture, toolbox_of, user};

/// The tools `query` and `describe`.
pub(crate) struct Asking {
    pub(crate) toolbox: Toolbox,
}

pub(crate) fn admin() -> Caller {
    user("1", "8").with_scopes(["admin", "pii"])
}

impl Asking {
    pub(crate) async fn new(db: &Fixture, query: Query) -> Self {
        let tools = [
            db.database.query_tool("query", "", &query).await,
            db.database.describe_tool("describe", "", &query).await,
        ];
        let toolbox = toolbox_of(tools.map(Result::unwrap));
        Self { toolbox }
    }

    async fn call(&self, who: &Caller, tool: &str, arguments: Value) -> Result<Value, Error> {
        Ok(self.toolbox.call(who, tool, arguments).await?.parse().unwrap())
    }

    pub(crate) async fn page(&self, who: &Caller, arguments: Value) -> Value {
        self.call(who, "query", arguments.clone())
            .await
            .unwrap_or_else(|error| panic!("{arguments}: {error:?}"))
    }

    async fn rows(&self, who: &Caller, arguments: Value) -> Value {
        self.page(who, arguments).await["rows"].take()
    }

    async fn refusal(&self, who: &Caller, arguments: Value) -> String {
        let error = self.call(who, "query", arguments.clone()).await.err();
        error.unwrap_or_else(|| panic!("{arguments} is answered")).to_string()
    }

    /// All that a listing tells this caller.
    async fn listing(&self, who: &Caller) -> String {
        self.toolbox
            .list(who)
            .await
            .unwrap()
            .iter()
            .map(|tool| tool.definition())
            .collect()
    }
}
