//! The connection operations of the REST API.

use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{ApprovedTool, Connection, ConnectionQuery};
use crate::{Error, Subject, TenantId, catalog::ToolLimits, mcp::Definition};

/// What a tenant's backend can do with connections, one method for each route.
///
/// Every argument but the tenant and the query is checked here, so pass ids and text on as they came, NULs included.
/// What belongs to another tenant is [`ConnectionError::NotFound`]. Any method can be `Unavailable`.
#[async_trait]
pub trait ConnectionService: Send + Sync + 'static {
    /// The names of the schemes that it can make connections with, and so those that a custom connector may list.
    fn schemes(&self) -> Vec<String> {
        Vec::new()
    }

    /// `createConnection`, with the connector's newest revision. Contacts no upstream server.
    ///
    /// # Errors
    /// `NotFound` for the connector, `Invalid` for the scheme, inputs or credentials, `Conflict` if this owner
    /// already has a connection to the connector or the tenant has all that it may, and `Overtaken` if the connector has
    /// another version than the one that is given.
    async fn create(&self, tenant: &TenantId, new: NewConnection) -> Result<Connection, ConnectionError>;

    /// `listConnections`.
    async fn list(&self, tenant: &TenantId, query: &ConnectionQuery) -> Result<Vec<Connection>, ConnectionError>;

    /// `getConnection`.
    async fn get(&self, tenant: &TenantId, id: &str) -> Result<Connection, ConnectionError>;

    /// `deleteConnection`. Succeeds whether or not the provider takes the revocation, but not if the
    /// credentials do not open.
    async fn delete(&self, tenant: &TenantId, id: &str) -> Result<(), ConnectionError>;

    /// `authorizeConnection`: finds the provider and a client, and opens a consent attempt.
    ///
    /// # Errors
    /// `Invalid` for `return_url`, `Conflict` if the scheme has no consent or the policy leaves no client, and
    /// `Upstream` if discovery or registration fails.
    async fn authorize(
        &self,
        tenant: &TenantId,
        id: &str,
        return_url: Option<&str>,
    ) -> Result<Authorization, ConnectionError>;

    /// `confirmConnection`: puts the grant of a finished consent to use. `subject` is whom the backend has signed in.
    ///
    /// # Errors
    /// `Invalid` for a code that is wrong, spent or expired, or a subject that is not the connection's, and `Conflict`
    /// if the consent was given as another account than before.
    async fn confirm(
        &self,
        tenant: &TenantId,
        id: &str,
        code: &str,
        subject: Option<&Subject>,
    ) -> Result<Connection, ConnectionError>;

    /// `deleteConnectorPins`: forgets which provider each of the tenant's own clients for the connector belongs to.
    ///
    /// # Errors
    /// `NotFound` for the connector.
    async fn unpin(&self, tenant: &TenantId, connector_id: &str) -> Result<(), ConnectionError>;

    /// `listConnectionTools`: all that the upstream server offers this connection now, by name.
    ///
    /// # Errors
    /// `Conflict` unless the connection is connected, and `Upstream` if the server gives no list.
    async fn tools(&self, tenant: &TenantId, id: &str) -> Result<Vec<OfferedTool>, ConnectionError>;

    /// `listConnectorApprovals`: the tenant's approvals for the connector, by name. No server is asked.
    ///
    /// # Errors
    /// `NotFound` for the connector.
    async fn approvals(&self, tenant: &TenantId, connector_id: &str) -> Result<Vec<Approval>, ConnectionError>;

    /// `approveConnectorTools`: replaces all of the tenant's approvals for the connector, or changes nothing.
    /// Gives them as they now stand, by name.
    ///
    /// # Errors
    /// `NotFound` for the connector, `Invalid` for a repeat, too many, limits over the cap or a tool that cannot be
    /// offered to a model, `Conflict` for a name and digest that no connection is offered, and `Upstream` if none could
    /// be asked.
    async fn approve(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        approved: Vec<Approval>,
    ) -> Result<Vec<Approval>, ConnectionError>;

    /// `approveConnectorTools` with `If-Match`: the same, but only while the approvals have this
    /// [version](Approval::version_of).
    ///
    /// # Errors
    /// As [`approve`](Self::approve), and `Overtaken` if they have another one.
    async fn approve_after(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        approved: Vec<Approval>,
        version: &str,
    ) -> Result<Vec<Approval>, ConnectionError>;
}

/// The body of `createConnection`.
#[derive(Debug, Default)]
pub struct NewConnection {
    /// The connector.
    pub connector_id: String,
    /// The [version](crate::catalog::Definition::version) that the connector must still have, if that matters. With it,
    /// credentials cannot go to an endpoint that was changed after they were asked for.
    pub connector_version: Option<String>,
    /// One of the connector's schemes.
    pub scheme: String,
    /// The end user, or `None` for the whole tenant.
    pub subject: Option<Subject>,
    /// Values for the manifest's inputs.
    pub inputs: BTreeMap<String, String>,
    /// What the scheme takes, such as `token`, or `client_id` with `client_secret` or `private_key`.
    pub credentials: BTreeMap<String, SecretString>,
}

/// An open consent attempt.
#[derive(Clone, Debug)]
pub struct Authorization {
    /// Where to send the user's browser.
    pub launch_url: String,
    /// When the attempt ends.
    pub expires_at: Timestamp,
}

/// An item of `listConnectionTools`.
#[derive(Clone, Debug)]
pub struct OfferedTool {
    /// What the server offers now.
    pub definition: Definition,
    /// Its [digest](Definition::digest), by which an [`Approval`] names it.
    pub digest: String,
    /// The name under which agents see it once it is approved.
    pub exposed_as: String,
    /// Whether exactly this definition is approved.
    pub approved: bool,
    /// The approved tool of this name, if its definition is another one.
    pub previous: Option<ApprovedTool>,
}

/// One reviewed definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    /// The upstream server's name for the tool.
    pub name: String,
    /// The digest that `listConnectionTools` gave.
    pub digest: String,
    /// Limits for this tool, in place of the manifest's and the defaults.
    pub limits: ToolLimits,
}

impl Approval {
    /// An approval without limits of its own.
    pub fn new(name: impl Into<String>, digest: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            digest: digest.into(),
            limits: ToolLimits::default(),
        }
    }

    /// Sets the tool's limits.
    pub fn with_limits(mut self, limits: ToolLimits) -> Self {
        self.limits = limits;
        self
    }

    /// A text that differs between any two sets of approvals, whatever their order.
    pub fn version_of(approvals: &[Self]) -> String {
        let line = |approval: &Self| json!([approval.name, approval.digest, approval.limits]).to_string();
        let mut lines: Vec<String> = approvals.iter().map(line).collect();
        lines.sort();
        let digest = Sha256::digest(lines.concat());
        hex::encode(&digest[..16])
    }
}

impl From<&ApprovedTool> for Approval {
    fn from(tool: &ApprovedTool) -> Self {
        Self::new(&tool.definition.name, &tool.digest).with_limits(tool.limits)
    }
}

/// Why an operation failed. What it displays is safe to show to the tenant's backend.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConnectionError {
    /// 400. The text names the field.
    #[error("{0}")]
    Invalid(String),
    /// 404, for a `"connection"` or a `"connector"`.
    #[error("there is no such {0}")]
    NotFound(&'static str),
    /// 409.
    #[error("{0}")]
    Conflict(String),
    /// 412: someone else has changed the connector or its approvals.
    #[error("the connector or its approvals have changed since they were read; read them again")]
    Overtaken,
    /// 502: the connector's own servers failed. Any cause has been logged.
    #[error("{0}")]
    Upstream(String),
    /// 503: the store failed or a vault key is missing. Log the error's [`detail`](Error::detail).
    #[error("the service cannot do this right now; the operator's log says why")]
    Unavailable(Error),
}

impl From<Error> for ConnectionError {
    fn from(error: Error) -> Self {
        Self::Unavailable(error)
    }
}
