//! The REST API for connectors, connections and revocations, as a router that any axum app can mount.
//!
//! [`Api`] takes everything that the routes need as values. [`spec`] is the OpenAPI document, which is made from the
//! handlers and which in turn tells the middleware who may call what.
//!
//! `examples/mount.rs` is a whole app with a store and working connections. This adds an operation to such an app:
//!
//! ```
//! use axum::{Extension, Json, Router};
//! use catalog_api::Api;
//! use connector_core::Caller;
//! use utoipa_axum::{router::OpenApiRouter, routes};
//!
//! /// An operation of the application's own. Without the extension it would be for server tokens only.
//! #[utoipa::path(get, path = "/v1/agents/me", responses((status = OK, body = String)),
//!     extensions(("x-client-accessible" = json!(true))))]
//! async fn me(Extension(caller): Extension<Caller>) -> Json<String> {
//!     Json(caller.tenant().to_string())
//! }
//!
//! fn app(api: Api) -> Router {
//!     api.router_with(OpenApiRouter::default().routes(routes!(me))).fallback(catalog_api::not_found)
//! }
//!
//! let more: OpenApiRouter = OpenApiRouter::default().routes(routes!(me));
//! let spec = catalog_api::spec_with(more.into_openapi());
//! assert!(spec.paths.paths.contains_key("/v1/agents/me"));
//! assert!(spec.paths.paths.contains_key("/v1/agents/connectors"));
//! ```
//!
//! # Guarantees
//!
//! - No handler runs and no body is read before the caller is authenticated. An operation is for server tokens unless
//!   the spec marks it `x-client-accessible`; so is a route that the spec lacks.
//! - The tenant comes from the caller alone. What belongs to another tenant is the same 404 as what does not exist.
//! - Responses are built field by field. None holds an endpoint or a credential, and no error repeats a value.
//! - Every refusal of an endpoint has the same body, and each that needed the network takes [`REFUSAL_TIME`].
//! - A tenant has at most 256 requests under way in one router, and 1,000 a second after a burst of 10,000.
//! - Every error is `{"error": "..."}`, also one from an added operation's extractors.
//!
//! # Not guaranteed
//!
//! - An endpoint is checked when it is saved, and its name can resolve elsewhere later. Check it again at every dial.
//! - Nothing here limits requests without a valid token, or how slowly one may arrive.

mod access;
mod api;
mod connections;
mod connectors;
mod endpoint;
mod error;
mod extract;
mod operations;
mod paging;
mod precondition;
mod revocations;
mod router;
mod spec;
mod tools;
mod values;

pub use api::{Api, Authenticator};
pub use connector_core::http::EndpointCheck;
pub use endpoint::REFUSAL_TIME;
pub use error::{ApiError, not_found};
pub use extract::{JsonBody, MAX_BODY_BYTES, Params};
pub use spec::{spec, spec_with};
