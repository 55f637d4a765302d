//! The operations on connections. The rules are the [`ConnectionService`]'s; this is their form on the wire.
//!
//! [`ConnectionService`]: connector_core::connection::ConnectionService

use std::{collections::BTreeMap, sync::Arc};

use axum::{Extension, Json, extract::State, http::StatusCode};
use connector_core::{
    Caller, Subject,
    catalog::{Manifest, Page},
    connection::{self, ConnectionQuery},
};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Api, ApiError, JsonBody, Params,
    api::Operations,
    extract::Id,
    paging::{self, List, Pager},
    precondition::Precondition,
    values::{self, Status},
};

const CONNECTIONS: Pager<String> = Pager {
    kind: "connections",
    is_key: |id| !id.contains('\0'),
};

pub(crate) fn operations() -> Operations {
    Operations::default()
        .routes(routes!(list, create))
        .routes(routes!(get, delete))
        .routes(routes!(authorize))
        .routes(routes!(confirm))
        .routes(routes!(unpin))
}

/// One account at one connector. Its credentials are never shown.
#[derive(Serialize, ToSchema)]
struct Connection {
    id: String,
    connector_id: String,
    /// The connector's revision that it was made with, and keeps.
    revision: u32,
    /// The end user whose it is, or `null` for the whole tenant's.
    #[schema(value_type = Option<String>, required)]
    subject: Option<Subject>,
    scheme: String,
    /// A value for each of the connector's inputs.
    inputs: BTreeMap<String, String>,
    status: Status,
    #[schema(format = DateTime)]
    created_at: String,
}

impl From<connection::Connection> for Connection {
    fn from(connection: connection::Connection) -> Self {
        Self {
            id: connection.id,
            connector_id: connection.connector_id,
            revision: connection.revision,
            subject: connection.subject,
            scheme: connection.scheme,
            inputs: connection.inputs,
            status: connection.status.into(),
            created_at: values::time(connection.created_at),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filters {
    /// Only those to this connector.
    #[param(pattern = "^[a-z][a-z0-9_]{0,63}$")]
    connector_id: Option<String>,
    /// Only this end user's own.
    #[param(value_type = Option<String>, min_length = 1, max_length = 256)]
    subject: Option<Subject>,
    /// Only those with this status.
    #[param(inline)]
    status: Option<Status>,
    /// The most items to give.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 200, default = 25)]
    limit: Option<String>,
    /// The `next_cursor` of the page before.
    #[param(pattern = "^[A-Za-z0-9_-]*$")]
    cursor: Option<String>,
}

/// List connections
///
/// Oldest first.
#[utoipa::path(get, path = "/v1/agents/connections", operation_id = "listConnections", tag = "connections",
    params(Filters),
    responses((status = OK, description = "One page.", body = List<Connection>)))]
async fn list(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Params(filters): Params<Filters>,
) -> Result<Json<List<Connection>>, ApiError> {
    if filters.connector_id.as_deref().is_some_and(|id| !Manifest::is_id(id)) {
        return Err(ApiError::invalid("connector_id", "must be a connector's id"));
    }
    let limit = paging::limit(filters.limit.as_deref())?;
    let query = ConnectionQuery {
        connector_id: filters.connector_id,
        subject: filters.subject,
        status: filters.status.map(Into::into),
        after: CONNECTIONS.after(filters.cursor.as_deref())?,
        limit: limit as usize + 1,
    };
    let page = Page::from_extra_row(api.connections.list(caller.tenant(), &query).await?, limit);
    Ok(Json(CONNECTIONS.list(page, |last| last.id.clone())))
}

/// What to connect, for whom and how.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({ "connector_id": "github", "scheme": "bearer", "credentials": { "token": "TOKEN" } })))]
struct NewConnection {
    connector_id: String,
    /// One of the connector's `schemes`.
    scheme: String,
    /// The end user. Left out, the connection is the whole tenant's.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    subject: Option<Subject>,
    /// Values for the connector's `inputs`.
    inputs: Option<BTreeMap<String, String>>,
    /// `token` for `bearer`. For `oauth2_code` with the tenant's own client, `client_id` and `client_secret` or
    /// `private_key`.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    credentials: Option<BTreeMap<String, SecretString>>,
}

/// Create a connection
///
/// It is `connected` at once, unless its scheme needs a consent.
#[utoipa::path(post, path = "/v1/agents/connections", operation_id = "createConnection", tag = "connections",
    params(("If-Match" = Option<String>, Header, nullable = false, pattern = r#"^"[0-9]+\.[0-9]+"$"#,
        description = "The `ETag` of the connector that the credentials are meant for.")),
    request_body = NewConnection,
    responses(
        (status = CREATED, description = "The connection.", body = Connection),
        (status = NOT_FOUND, description = "The tenant has no such connector."),
        (status = CONFLICT, description = "This owner is already connected, or the tenant has all that it may."),
        (status = PRECONDITION_FAILED, description = "The connector has changed since `If-Match` was read.")))]
async fn create(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    precondition: Precondition,
    JsonBody(new): JsonBody<NewConnection>,
) -> Result<(StatusCode, Json<Connection>), ApiError> {
    let new = connection::NewConnection {
        connector_id: new.connector_id,
        connector_version: precondition.version()?,
        scheme: new.scheme,
        subject: new.subject,
        inputs: new.inputs.unwrap_or_default(),
        credentials: new.credentials.unwrap_or_default(),
    };
    let created = api.connections.create(caller.tenant(), new).await?;
    Ok((StatusCode::CREATED, Json(created.into())))
}

/// Read a connection
#[utoipa::path(get, path = "/v1/agents/connections/{id}", operation_id = "getConnection", tag = "connections",
    params(("id" = String, Path, description = "The connection.")),
    responses(
        (status = OK, description = "The connection.", body = Connection),
        (status = NOT_FOUND, description = "The tenant has no such connection.")))]
async fn get(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<Json<Connection>, ApiError> {
    Ok(Json(api.connections.get(caller.tenant(), &id).await?.into()))
}

/// Delete a connection
///
/// Stops its calls, erases its credentials, and revokes them at the provider where that is offered.
#[utoipa::path(delete, path = "/v1/agents/connections/{id}", operation_id = "deleteConnection", tag = "connections",
    params(("id" = String, Path, description = "The connection.")),
    responses(
        (status = NO_CONTENT, description = "It is gone."),
        (status = NOT_FOUND, description = "The tenant has no such connection.")))]
async fn delete(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<StatusCode, ApiError> {
    api.connections.delete(caller.tenant(), &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Where a consent ends.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAuthorization {
    /// Gets `connection_id` and `code` in its query. Left out, a page shows the code.
    return_url: Option<String>,
}

/// An open consent attempt.
#[derive(Serialize, ToSchema)]
struct Authorization {
    /// Where to send the user's browser. It works once.
    launch_url: String,
    #[schema(format = DateTime)]
    expires_at: String,
}

/// Begin a consent
#[utoipa::path(post, path = "/v1/agents/connections/{id}/authorizations", operation_id = "authorizeConnection",
    tag = "connections",
    params(("id" = String, Path, description = "The connection.")),
    request_body = Option<NewAuthorization>,
    responses(
        (status = CREATED, description = "The attempt.", body = Authorization),
        (status = NOT_FOUND, description = "The tenant has no such connection."),
        (status = CONFLICT, description = "The scheme has no consent, or the policy leaves no OAuth client."),
        (status = BAD_GATEWAY, description = "The provider's discovery or registration failed.")))]
async fn authorize(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    body: Option<JsonBody<NewAuthorization>>,
) -> Result<(StatusCode, Json<Authorization>), ApiError> {
    let return_url = body.and_then(|JsonBody(body)| body.return_url);
    let attempt = api
        .connections
        .authorize(caller.tenant(), &id, return_url.as_deref())
        .await?;
    let attempt = Authorization {
        launch_url: attempt.launch_url,
        expires_at: values::time(attempt.expires_at),
    };
    Ok((StatusCode::CREATED, Json(attempt)))
}

/// The end of a consent.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Confirmation {
    /// The one-time code that the browser brought back.
    code: String,
    /// The end user whom the backend has signed in, in that browser. Required for a subject's connection.
    #[schema(value_type = Option<String>, min_length = 1, max_length = 256)]
    subject: Option<Subject>,
}

/// Confirm a consent
///
/// Puts the grant to use. Until then it has no effect.
#[utoipa::path(post, path = "/v1/agents/connections/{id}/confirmations", operation_id = "confirmConnection",
    tag = "connections",
    params(("id" = String, Path, description = "The connection.")),
    request_body = Confirmation,
    responses(
        (status = OK, description = "The connection, now connected.", body = Connection),
        (status = NOT_FOUND, description = "The tenant has no such connection."),
        (status = CONFLICT, description = "The consent was given as another account than before.")))]
async fn confirm(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    JsonBody(Confirmation { code, subject }): JsonBody<Confirmation>,
) -> Result<Json<Connection>, ApiError> {
    let confirmed = api.connections.confirm(caller.tenant(), &id, &code, subject.as_ref());
    Ok(Json(confirmed.await?.into()))
}

/// Delete a connector's pins
///
/// Each of the tenant's own OAuth clients is pinned to the provider of its first consent. After this, the next consent
/// pins it anew, to whichever provider the server then names.
#[utoipa::path(delete, path = "/v1/agents/connectors/{id}/pins", operation_id = "deleteConnectorPins",
    tag = "connections",
    params(("id" = String, Path, description = "The connector.", example = "github")),
    responses(
        (status = NO_CONTENT, description = "No client is pinned."),
        (status = NOT_FOUND, description = "The tenant has no such connector.")))]
async fn unpin(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<StatusCode, ApiError> {
    api.connections.unpin(caller.tenant(), &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
