//! The operations by which a backend reviews and approves a connector's tools.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    response::{IntoResponse, Response},
};
use connector_core::{
    Caller, TenantId, catalog,
    connection::{self, ConnectionError, OfferedTool},
    mcp::Definition,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Api, ApiError, JsonBody,
    api::Operations,
    extract::{Id, Object},
    paging::List,
    precondition::{Precondition, etag},
};

pub(crate) fn operations() -> Operations {
    Operations::default()
        .routes(routes!(list))
        .routes(routes!(approvals, approve))
}

/// A tool that a connection's server offers now.
#[derive(Serialize, ToSchema)]
struct ConnectionTool {
    #[serde(flatten)]
    definition: ToolDefinition,
    /// The name under which agents see it once it is approved.
    exposed_as: String,
    /// Whether exactly this definition is approved.
    approved: bool,
    /// The server's own claim that the tool changes nothing. It is not part of what is approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    read_only_hint: Option<bool>,
    /// The server's own claim that the tool may delete or overwrite.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    destructive_hint: Option<bool>,
    /// The approved definition, if the tool has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    previous: Option<ToolDefinition>,
}

/// A tool as its server defines it.
#[derive(Serialize, ToSchema)]
struct ToolDefinition {
    name: String,
    /// What the model reads.
    description: String,
    /// The JSON Schema of its arguments.
    input_schema: Value,
    /// Changes whenever the definition does.
    digest: String,
}

impl ToolDefinition {
    fn new(definition: Definition, digest: String) -> Self {
        Self {
            name: definition.name,
            description: definition.description,
            input_schema: definition.input_schema,
            digest,
        }
    }
}

impl From<OfferedTool> for ConnectionTool {
    fn from(tool: OfferedTool) -> Self {
        Self {
            read_only_hint: tool.definition.read_only_hint,
            destructive_hint: tool.definition.destructive_hint,
            definition: ToolDefinition::new(tool.definition, tool.digest),
            exposed_as: tool.exposed_as,
            approved: tool.approved,
            previous: tool
                .previous
                .map(|previous| ToolDefinition::new(previous.definition, previous.digest)),
        }
    }
}

/// List a connection's tools
///
/// Asks the connector's server. The list always comes whole, by name.
#[utoipa::path(get, path = "/v1/agents/connections/{id}/tools", operation_id = "listConnectionTools", tag = "tools",
    params(("id" = String, Path, description = "The connection.")),
    responses(
        (status = OK, description = "The tools.", body = List<ConnectionTool>),
        (status = NOT_FOUND, description = "The tenant has no such connection."),
        (status = CONFLICT, description = "The connection is not connected."),
        (status = BAD_GATEWAY, description = "The connector's server gave no list.")))]
async fn list(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<Json<List<ConnectionTool>>, ApiError> {
    Ok(Json(List::whole(api.connections.tools(caller.tenant(), &id).await?)))
}

/// All of a tenant's approvals for one connector.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approvals {
    #[schema(value_type = Vec<Approval>)]
    approved: Vec<Object<Approval>>,
}

/// One reviewed definition.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// The server's name for the tool.
    name: String,
    /// The digest that `listConnectionTools` gave.
    digest: String,
    /// Left out, the tool has its connector's limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<ToolLimits>)]
    limits: Option<Object<ToolLimits>>,
}

/// The limits of one tool's calls. Neither may be above the operator's cap.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToolLimits {
    /// How large a result may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1_000_000)]
    max_bytes: Option<usize>,
    /// How long a call may take, with its unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(examples("30s"))]
    timeout: Option<String>,
}

impl Approval {
    /// The approval at this `index` of a request, as the service takes it.
    fn read(self, index: usize) -> Result<connection::Approval, ApiError> {
        let mut approval = connection::Approval::new(self.name, self.digest);
        let Some(Object(limits)) = self.limits else {
            return Ok(approval);
        };
        approval.limits.max_bytes = limits.max_bytes;
        if let Some(text) = limits.timeout {
            let invalid = |flaw| ApiError::invalid(&format!("approved[{index}].limits.timeout"), flaw);
            approval.limits.timeout = Some(catalog::ToolLimits::parse_timeout(&text).map_err(invalid)?);
        }
        Ok(approval)
    }
}

impl From<connection::Approval> for Approval {
    fn from(approval: connection::Approval) -> Self {
        let limits = ToolLimits {
            max_bytes: approval.limits.max_bytes,
            timeout: approval.limits.timeout_text(),
        };
        Self {
            name: approval.name,
            digest: approval.digest,
            limits: if approval.limits.is_empty() {
                None
            } else {
                Some(Object(limits))
            },
        }
    }
}

/// How the `ETag` of a connector's approvals begins. It names the connector's version, because one that is deleted and
/// added again can have the same approvals for another server.
async fn tag_prefix(api: &Api, tenant: &TenantId, id: &str) -> Result<String, ApiError> {
    let connector = api.store.newest(tenant, id).await?;
    Ok(format!(
        "{}.",
        connector.ok_or_else(|| ApiError::missing("connector"))?.version()
    ))
}

/// The answer that gives these approvals, with their version.
fn with_version(prefix: &str, stored: Vec<connection::Approval>) -> Response {
    let version = format!("{prefix}{}", connection::Approval::version_of(&stored));
    let approved = stored.into_iter().map(|approval| Object(approval.into())).collect();
    (etag(version), Json(Approvals { approved })).into_response()
}

/// List a connector's approvals
///
/// All of the tenant's, by name, also those of tools that only some connections are offered. No server is asked.
#[utoipa::path(get, path = "/v1/agents/connectors/{id}/tools", operation_id = "listConnectorApprovals", tag = "tools",
    params(("id" = String, Path, description = "The connector.", example = "github")),
    responses(
        (status = OK, description = "The approvals.", body = Approvals,
            headers(("ETag" = String, description = "Their version, for `If-Match`."))),
        (status = NOT_FOUND, description = "The tenant has no such connector.")))]
async fn approvals(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
) -> Result<Response, ApiError> {
    let prefix = tag_prefix(&api, caller.tenant(), &id).await?;
    let stored = api.connections.approvals(caller.tenant(), &id).await?;
    Ok(with_version(&prefix, stored))
}

/// Approve a connector's tools
///
/// Replaces the approvals and their limits for all of the tenant's connections to it. An empty list withdraws them all.
#[utoipa::path(put, path = "/v1/agents/connectors/{id}/tools", operation_id = "approveConnectorTools", tag = "tools",
    params(("id" = String, Path, description = "The connector.", example = "github"),
        ("If-Match" = Option<String>, Header, nullable = false, pattern = r#"^"[0-9]+\.[0-9]+\.[0-9a-f]{32}"$"#,
            description = "The `ETag` of the approvals that these were made from.")),
    request_body = Approvals,
    responses(
        (status = OK, description = "The approvals as they now stand.", body = Approvals,
            headers(("ETag" = String, description = "Their version, for `If-Match`."))),
        (status = NOT_FOUND, description = "The tenant has no such connector."),
        (status = CONFLICT, description = "No connection is offered such a tool, or the tenant has all that it may."),
        (status = PRECONDITION_FAILED, description = "The connector or its approvals have changed since then."),
        (status = BAD_GATEWAY, description = "The connector's server could not be asked.")))]
async fn approve(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    precondition: Precondition,
    JsonBody(Approvals { approved }): JsonBody<Approvals>,
) -> Result<Response, ApiError> {
    let mut wanted = Vec::new();
    for (index, Object(approval)) in approved.into_iter().enumerate() {
        wanted.push(approval.read(index)?);
    }
    let tenant = caller.tenant();
    let expected = precondition.version()?;
    let prefix = tag_prefix(&api, tenant, &id).await?;
    let stored = match expected {
        None => api.connections.approve(tenant, &id, wanted).await?,
        Some(tag) => {
            let version = tag.strip_prefix(&prefix).ok_or(ConnectionError::Overtaken)?;
            api.connections.approve_after(tenant, &id, wanted, version).await?
        }
    };
    Ok(with_version(&prefix, stored))
}
