//! The operations on connectors.

mod new;
mod shown;

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use connector_core::{
    Caller,
    catalog::{Definition, Deleted, Listing, Manifest, Saved},
};
use new::NewConnector;
use serde::Deserialize;
use shown::Connector;
use utoipa::IntoParams;
use utoipa_axum::routes;

use crate::{
    Api, ApiError, JsonBody, Params,
    api::Operations,
    endpoint,
    extract::Id,
    paging::{self, List, Pager},
    precondition::{Precondition, etag},
};

const MAX_SEARCH: usize = 120;
const CONNECTORS: Pager<String> = Pager {
    kind: "connectors",
    is_key: |id| Manifest::is_id(id),
};
const REVISIONS: Pager<u32> = Pager {
    kind: "revisions",
    is_key: |revision| *revision != 0,
};

pub(crate) fn operations() -> Operations {
    Operations::default()
        .routes(routes!(list, create))
        .routes(routes!(get, delete))
        .routes(routes!(revisions))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Search {
    /// Text that the id, name, category or description must contain, in any case.
    #[param(max_length = 120, pattern = r"^[^\x00]*$")]
    q: Option<String>,
    /// The most items to give.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 200, default = 25)]
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    #[param(pattern = "^[A-Za-z0-9_-]*$")]
    cursor: Option<String>,
}

/// List connectors
///
/// The newest revision of each: built-ins first, then the tenant's own, each by id in byte order.
#[utoipa::path(get, path = "/v1/agents/connectors", operation_id = "listConnectors", tag = "connectors",
    params(Search),
    responses((status = OK, description = "One page.", body = List<Connector>)))]
async fn list(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Params(params): Params<Search>,
) -> Result<Json<List<Connector>>, ApiError> {
    let search = params.q.unwrap_or_default();
    if search.chars().count() > MAX_SEARCH || search.contains('\0') {
        return Err(ApiError::invalid(
            "q",
            format_args!("must be at most {MAX_SEARCH} characters, without a NUL"),
        ));
    }
    let limit = paging::limit(params.limit.as_deref())?;
    let after = CONNECTORS.after(params.cursor.as_deref())?;
    let listing = Listing {
        search: &search,
        after: after.as_deref(),
        limit,
    };
    let page = api.store.list(caller.tenant(), &listing).await?;
    Ok(Json(CONNECTORS.list(page, |last| last.manifest.id.clone())))
}

/// Add or change a custom connector
///
/// Stores the next revision, unless the newest one already says the same.
#[utoipa::path(post, path = "/v1/agents/connectors", operation_id = "createConnector", tag = "connectors",
    params(
        ("If-None-Match" = Option<String>, Header, nullable = false, pattern = r"^\*$",
            description = "With `*`, it only adds, and never changes a connector."),
        ("If-Match" = Option<String>, Header, nullable = false, pattern = r#"^"[0-9]+\.[0-9]+"$"#,
            description = "The `ETag` of the revision to change. It must still be the newest.")),
    request_body = NewConnector,
    responses(
        (status = OK, description = "The connector as stored.", body = Connector,
            headers(("Revision-Created" = bool, description = "Whether this request made the revision."))),
        (status = CONFLICT, description = "The tenant has as many connectors or revisions as it may."),
        (status = PRECONDITION_FAILED, description = "The id is taken, or the revision is not the newest.")))]
async fn create(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    precondition: Precondition,
    JsonBody(new): JsonBody<NewConnector>,
) -> Result<Response, ApiError> {
    let mut manifest = new.into_manifest(&api.schemes)?;
    manifest.endpoints.mcp = endpoint::vet(&manifest.endpoints.mcp, &*api.endpoints).await?;
    let tenant = caller.tenant();
    let outcome = match &precondition {
        Precondition::None => api.store.save(tenant, &manifest).await?,
        Precondition::Absent => api.store.save_after(tenant, &manifest, None).await?,
        Precondition::Version(version) => api.store.save_after(tenant, &manifest, Some(version)).await?,
    };
    let conflict = match outcome {
        Saved::Overtaken => return Err(overtaken(&precondition)),
        Saved::Created(definition) => return Ok(saved(definition, "true")),
        Saved::Unchanged(definition) => return Ok(saved(definition, "false")),
        Saved::Full { max } => format!("a tenant may have {max} custom connectors; delete one first"),
        Saved::TooManyRevisions { max } => {
            format!("a connector may have {max} revisions; delete it first, or use another id")
        }
        Saved::TooLarge { max_bytes } => {
            format!("a tenant's revisions may take {max_bytes} bytes in all; delete a connector first")
        }
    };
    Err(ApiError::new(StatusCode::CONFLICT, conflict))
}

fn overtaken(precondition: &Precondition) -> ApiError {
    let message = match precondition {
        Precondition::Absent => "id: another connector has it; choose another one",
        _ => "the connector has been changed or deleted since that revision; read it again",
    };
    ApiError::new(StatusCode::PRECONDITION_FAILED, message)
}

fn saved(definition: Definition, revision_created: &'static str) -> Response {
    let headers = [("revision-created", revision_created)];
    (headers, Json(Connector::from(definition))).into_response()
}

/// Read a connector
#[utoipa::path(get, path = "/v1/agents/connectors/{id}", operation_id = "getConnector", tag = "connectors",
    params(("id" = String, Path, description = "The connector.", example = "github")),
    responses(
        (status = OK, description = "Its newest revision.", body = Connector,
            headers(("ETag" = String, description = "The version of that revision, for `If-Match`."))),
        (status = NOT_FOUND, description = "The tenant has no such connector.")))]
async fn get(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<Response, ApiError> {
    let newest = api.store.newest(caller.tenant(), &id).await?.ok_or_else(missing)?;
    Ok((etag(newest.version()), Json(Connector::from(newest))).into_response())
}

/// Delete a custom connector
///
/// Its revisions, tool approvals and registered OAuth clients go with it.
#[utoipa::path(delete, path = "/v1/agents/connectors/{id}", operation_id = "deleteConnector", tag = "connectors",
    params(("id" = String, Path, description = "The connector.")),
    responses(
        (status = NO_CONTENT, description = "It is gone."),
        (status = FORBIDDEN, description = "The connector is a built-in, or the token is an agent's."),
        (status = NOT_FOUND, description = "The tenant has no such connector."),
        (status = CONFLICT, description = "A connection uses it.")))]
async fn delete(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<StatusCode, ApiError> {
    match api.store.delete(caller.tenant(), &id).await? {
        Deleted::Done => Ok(StatusCode::NO_CONTENT),
        Deleted::InUse => Err(ApiError::new(
            StatusCode::CONFLICT,
            "the connector has connections; delete them first",
        )),
        Deleted::Missing => match api.store.newest(caller.tenant(), &id).await? {
            Some(found) if found.owner.is_none() => Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "a built-in connector cannot be deleted",
            )),
            _ => Err(missing()),
        },
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct History {
    /// The most items to give.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 200, default = 25)]
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    #[param(pattern = "^[A-Za-z0-9_-]*$")]
    cursor: Option<String>,
}

/// List a connector's revisions
///
/// Newest first.
#[utoipa::path(get, path = "/v1/agents/connectors/{id}/revisions", operation_id = "listConnectorRevisions",
    tag = "connectors",
    params(("id" = String, Path, description = "The connector.", example = "github"), History),
    responses(
        (status = OK, description = "One page.", body = List<Connector>),
        (status = NOT_FOUND, description = "The tenant has no such connector.")))]
async fn revisions(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    Params(params): Params<History>,
) -> Result<Json<List<Connector>>, ApiError> {
    let limit = paging::limit(params.limit.as_deref())?;
    let before = REVISIONS.after(params.cursor.as_deref())?;
    let page = api.store.revisions(caller.tenant(), &id, before, limit).await?;
    // An empty page may also be the end of the history of a connector that exists.
    if page.items.is_empty() && api.store.newest(caller.tenant(), &id).await?.is_none() {
        return Err(missing());
    }
    Ok(Json(REVISIONS.list(page, |last| last.manifest.revision)))
}

fn missing() -> ApiError {
    ApiError::missing("connector")
}
