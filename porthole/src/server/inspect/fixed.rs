//! The operation that writes one call of a query tool as a fixed tool.

use std::sync::Arc;

use axum::{Json, extract::State};
use catalog_api::{ApiError, JsonBody};
use connector_db::SetupError;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::Inspector;
use crate::{
    app::App,
    config,
    names::Names,
    saved_query::{Question, SavedQuery},
    sources,
};

/// A call of a query tool.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct QueryCall {
    /// The query tool's name.
    name: String,
    /// Its arguments, with a `select`.
    #[schema(value_type = Object)]
    arguments: Question,
}

/// A fixed tool that is not in the config yet.
#[derive(Serialize, ToSchema)]
pub(super) struct ToolDraft {
    /// A name that no tool of the config has.
    name: String,
    /// An entry for `tools` in `porthole.yaml`, indented as one.
    yaml: String,
    /// The arguments with which the tool gives the same rows as the call.
    #[schema(value_type = Object)]
    arguments: Map<String, Value>,
}

/// Draft a fixed tool from a query
///
/// The draft is held against the live schema, and nothing is changed. It needs the scope `porthole:inspect`.
#[utoipa::path(post, path = "/v1/agents/drafts", operation_id = "draftFixedTool", tag = "inspection",
    request_body = QueryCall,
    responses(
        (status = OK, description = "The tool.", body = ToolDraft),
        (status = FORBIDDEN, description = "The token is an agent's, or lacks the scope."),
        (status = NOT_FOUND, description = "The config has no such query tool."),
        (status = CONFLICT, description = "No fixed tool is the same. The error says why."),
    ))]
pub(super) async fn draft_tool(
    State(app): State<Arc<App>>,
    Inspector(caller): Inspector,
    JsonBody(call): JsonBody<QueryCall>,
) -> Result<Json<ToolDraft>, ApiError> {
    let _turn = app.reviews.take(caller.tenant(), 1).await;
    let loaded = app.loaded.load_full();
    let missing = || ApiError::new(StatusCode::NOT_FOUND, "there is no such query tool");
    let Some(config::Tool::Query(settings)) = loaded.config.tools.get(&call.name) else {
        return Err(missing());
    };
    let loader = loaded.loader_of(&call.name).ok_or_else(missing)?;
    let query = loader.query_of(&call.name).ok_or_else(missing)?;
    let added = app.added_tools.iter().map(|tool| tool.name());
    let mut names = Names::besides(loaded.tools.keys().map(String::as_str).chain(added));
    let saved = SavedQuery::of(&call.arguments, settings, &mut names).map_err(none_is_the_same)?;
    let schema = loader.database.schema();
    schema
        .check_fixable(query, &caller, &call.arguments.arguments())
        .await
        .map_err(failed_trial)?;
    let tool = sources::try_fixed_tool(&loaded.config, loader, &saved.name, &saved.keys)
        .await
        .map_err(failed_trial)?;
    Ok(Json(ToolDraft {
        arguments: saved.arguments_for(&tool).map_err(none_is_the_same)?,
        yaml: saved.entry(),
        name: saved.name,
    }))
}

fn failed_trial(error: SetupError) -> ApiError {
    match error {
        SetupError::Invalid(flaws) => none_is_the_same(flaws),
        SetupError::Unavailable(error) => {
            tracing::warn!(cause = error.detail(), "a drafted tool could not be tried");
            let why = "the database cannot be reached, so the tool cannot be tried";
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, why)
        }
    }
}

fn none_is_the_same(why: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, format!("no fixed tool is the same: {why}"))
}
