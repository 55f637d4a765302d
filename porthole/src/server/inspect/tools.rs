//! The operations that show what a tool reads, in outline and for one call.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use catalog_api::{ApiError, JsonBody};
use connector_core::{Inspection, Trace};
use http::StatusCode;
use mcp_server::RequestId;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Inspector;
use crate::app::App;

/// What the caller's tools read.
#[derive(Serialize, ToSchema)]
pub(super) struct ToolSummaries {
    /// In the order of `tools/list`.
    items: Vec<ToolSummary>,
    /// Always false.
    has_more: bool,
}

/// What one tool reads.
#[derive(Serialize, ToSchema)]
struct ToolSummary {
    /// Its name at `/mcp`.
    name: String,
    /// The SQL, the request or the upstream tool that it stands for, without hosts or secrets.
    reads: String,
}

/// List what tools read
///
/// For the tools that this token sees. It needs the scope `porthole:inspect`.
#[utoipa::path(get, path = "/v1/agents/tools", operation_id = "listToolSummaries", tag = "inspection",
    responses(
        (status = OK, description = "The tools.", body = ToolSummaries),
        (status = FORBIDDEN, description = "The token is an agent's, or lacks the scope."),
    ))]
pub(super) async fn list_tools(
    State(app): State<Arc<App>>,
    Inspector(caller): Inspector,
) -> Result<Json<ToolSummaries>, ApiError> {
    let tools = app
        .toolbox
        .list(&caller)
        .await
        .map_err(|error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    let items = tools
        .iter()
        .map(|tool| ToolSummary {
            name: tool.name().into(),
            reads: tool.summary().into(),
        })
        .collect();
    Ok(Json(ToolSummaries { items, has_more: false }))
}

/// A call, as in MCP's `tools/call`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewCall {
    /// The tool's name.
    name: String,
    /// The text is kept as it came, so that no number is rounded.
    #[schema(value_type = Option<Object>)]
    arguments: Option<Box<RawValue>>,
}

/// What a call gave, and what it ran.
#[derive(Serialize, ToSchema)]
pub(super) struct InspectedCall {
    /// What an agent would get: the result and any note beside it, or the error.
    texts: Vec<String>,
    /// Whether the call failed.
    is_error: bool,
    /// The SQL that gives the same rows, or `null` if the tool reads no database or the call was refused.
    #[schema(required)]
    sql: Option<String>,
}

/// Call a tool and see its SQL
///
/// It is a call like any other, with its limits and its audit record. It needs the scope `porthole:inspect`.
#[utoipa::path(post, path = "/v1/agents/inspections", operation_id = "inspectCall", tag = "inspection",
    request_body = NewCall,
    responses(
        (status = OK, description = "The call's result or error.", body = InspectedCall),
        (status = FORBIDDEN, description = "The token is an agent's, or lacks the scope."),
    ))]
pub(super) async fn inspect_call(
    State(app): State<Arc<App>>,
    Inspector(caller): Inspector,
    Extension(RequestId(request_id)): Extension<RequestId>,
    JsonBody(call): JsonBody<NewCall>,
) -> Result<Json<InspectedCall>, ApiError> {
    let arguments = call.arguments.as_deref().map_or("{}", RawValue::get);
    if !arguments.starts_with('{') {
        return Err(ApiError::invalid("arguments", "expected an object"));
    }
    let config = app.loaded.load().config.clone();
    let inspection = Inspection::new(move |text| config.spells_out(text));
    let trace = Trace {
        request_id: Some(request_id),
        traceparent: None,
    };
    let outcome = app
        .toolbox
        .call_inspected(&caller, &call.name, arguments.into(), &trace, &inspection)
        .await;
    Ok(Json(InspectedCall {
        is_error: outcome.is_err(),
        texts: match outcome {
            Ok(answer) => [Some(answer.text), answer.note].into_iter().flatten().collect(),
            Err(error) => vec![error.to_string()],
        },
        sql: inspection.statement().map(Into::into),
    }))
}
