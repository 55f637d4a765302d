//! The API operations with which an engineer looks behind the tools. All are for server tokens.

mod calls;
mod fixed;
mod session;
mod tables;
mod tools;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use catalog_api::ApiError;
use connector_core::Caller;
use http::{StatusCode, request::Parts};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::app::App;

/// Shows the config's tables, rules and SQL, which a tenant's backend has no need to know.
pub(crate) const INSPECT_SCOPE: &str = "porthole:inspect";

pub(super) fn operations() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::default()
        .routes(routes!(session::get_session))
        .routes(routes!(calls::list_calls))
        .routes(routes!(tools::list_tools))
        .routes(routes!(tools::inspect_call))
        .routes(routes!(fixed::draft_tool))
        .routes(routes!(tables::list_tables))
}

fn may_inspect(caller: &Caller) -> bool {
    caller.scopes().iter().any(|scope| scope == INSPECT_SCOPE)
}

/// The caller of a request, who has [`INSPECT_SCOPE`].
struct Inspector(Caller);

impl<S: Send + Sync> FromRequestParts<S> for Inspector {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        match parts.extensions.get::<Caller>() {
            Some(caller) if may_inspect(caller) => Ok(Self(caller.clone())),
            _ => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                format!("this operation needs the scope {INSPECT_SCOPE}"),
            )),
        }
    }
}
