//! The operation that lists a tenant's recent calls.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use connector_core::Caller;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{app::App, observe::RecentCall};

/// A tenant's recent calls.
#[derive(Serialize, ToSchema)]
pub(super) struct RecentCalls {
    /// Newest first.
    items: Vec<RecentCall>,
    /// Always false: the audit records have the rest.
    has_more: bool,
}

/// List recent calls
///
/// Up to 100 of the tenant's that this replica served, as far as it still has them in memory.
#[utoipa::path(get, path = "/v1/agents/calls", operation_id = "listRecentCalls", tag = "inspection",
    responses((status = OK, description = "The calls.", body = RecentCalls)))]
pub(super) async fn list_calls(State(app): State<Arc<App>>, Extension(caller): Extension<Caller>) -> Json<RecentCalls> {
    Json(RecentCalls {
        items: app.observer.recent(caller.tenant()),
        has_more: false,
    })
}
