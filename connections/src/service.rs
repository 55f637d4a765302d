//! The operations of the REST API.
//!
//! Each one that names a connection begins with `owned`, which is where one tenant is kept from another's.

use std::sync::Arc;

use connector_core::{
    Error, ErrorKind, Subject, TenantId, async_trait,
    catalog::{Definition, Manifest},
    connection::{
        Accepted, Approval, Authorization, Connection, ConnectionError, ConnectionQuery, ConnectionRow,
        ConnectionService, Insertion, NewConnection, OfferedTool, Scheme, Status,
    },
    random,
};
use futures_util::future::join_all;
use jiff::Timestamp;
use secrecy::ExposeSecret;

use crate::{
    connections::Connections,
    consent::backend,
    context::Context,
    inputs,
    state::{Held, Shared, Stage, State},
    vault::Record,
};

const NO_CONNECTION: ConnectionError = ConnectionError::NotFound("connection");
const NO_CONNECTOR: ConnectionError = ConnectionError::NotFound("connector");
/// Room for an 8,192-bit key in PEM, twice over.
const MAX_CREDENTIAL_BYTES: usize = 16 * 1024;

#[async_trait]
impl ConnectionService for Connections {
    fn schemes(&self) -> Vec<String> {
        self.context
            .schemes
            .iter()
            .map(|scheme| scheme.name().to_owned())
            .collect()
    }

    async fn create(&self, tenant: &TenantId, new: NewConnection) -> Result<Connection, ConnectionError> {
        let definition = self.definition(tenant, &new.connector_id).await?;
        if new
            .connector_version
            .is_some_and(|version| version != definition.version())
        {
            return Err(ConnectionError::Overtaken);
        }
        let manifest = definition.manifest;
        let scheme = self.scheme(&manifest, &new.scheme)?;
        let inputs = inputs::complete(&manifest, &new.inputs).map_err(ConnectionError::Invalid)?;
        let mut credentials = new.credentials.values();
        if credentials.any(|value| value.expose_secret().len() > MAX_CREDENTIAL_BYTES) {
            return Err(ConnectionError::Invalid(
                "credentials: each must be at most 16,384 bytes".into(),
            ));
        }
        let accepted = scheme
            .accept(&manifest, &new.credentials)
            .map_err(ConnectionError::Invalid)?;

        let now = self.context.now();
        let mut state = State::default();
        let status = match accepted {
            Accepted::Ready(grant) => {
                state.held = Some(Held::new(grant, now));
                Status::Connected
            }
            Accepted::Pending(given) => {
                state.given = given;
                Status::Pending
            }
        };
        let connection = Connection {
            id: new_id(now),
            tenant: tenant.clone(),
            subject: new.subject,
            connector_id: manifest.id,
            revision: manifest.revision,
            scheme: new.scheme,
            inputs,
            status,
            created_at: Timestamp::from_millisecond(now.as_millisecond()).map_err(Error::internal)?,
        };
        self.insert(Record { connection, state }).await
    }

    async fn list(&self, tenant: &TenantId, query: &ConnectionQuery) -> Result<Vec<Connection>, ConnectionError> {
        if query.connector_id.as_deref().is_some_and(|id| !Manifest::is_id(id)) {
            return Ok(Vec::new());
        }
        Ok(self.context.vault.store.connections(tenant, query).await?)
    }

    async fn get(&self, tenant: &TenantId, id: &str) -> Result<Connection, ConnectionError> {
        Ok(self.owned(tenant, id).await?.connection)
    }

    async fn delete(&self, tenant: &TenantId, id: &str) -> Result<(), ConnectionError> {
        let row = self.owned(tenant, id).await?;
        // A grant that does not open cannot be revoked, so its row stays until the key is back.
        let connection = self.context.vault.open(&row)?.connection;
        // The manifest is read first, because the connector may be deleted as soon as the connection is gone.
        let manifest = self.context.manifest(&connection).await.map_err(not_found_if_deleted)?;
        let erased = self
            .context
            .tasks
            .spawn(erase(self.context.clone(), connection, manifest));
        self.servers.forget(id);
        erased.await.map_err(Error::internal)?
    }

    async fn authorize(
        &self,
        tenant: &TenantId,
        id: &str,
        return_url: Option<&str>,
    ) -> Result<Authorization, ConnectionError> {
        let row = self.owned(tenant, id).await?;
        let opened = backend::open_attempt(&self.context, &row, return_url).await;
        opened.map_err(not_found_if_deleted)
    }

    async fn confirm(
        &self,
        tenant: &TenantId,
        id: &str,
        code: &str,
        subject: Option<&Subject>,
    ) -> Result<Connection, ConnectionError> {
        let row = self.owned(tenant, id).await?;
        let confirmed = backend::confirm(&self.context, &row.connection, code, subject).await;
        confirmed.map_err(not_found_if_deleted)
    }

    async fn unpin(&self, tenant: &TenantId, connector_id: &str) -> Result<(), ConnectionError> {
        self.connector(tenant, connector_id).await?;
        let unpin = |shared: &mut Shared| shared.pins.clear();
        Ok(self.context.vault.update_shared_of(tenant, connector_id, unpin).await?)
    }

    async fn tools(&self, tenant: &TenantId, id: &str) -> Result<Vec<OfferedTool>, ConnectionError> {
        let row = self.owned(tenant, id).await?;
        self.approvals.offered(&row).await.map_err(not_found_if_deleted)
    }

    async fn approvals(&self, tenant: &TenantId, connector_id: &str) -> Result<Vec<Approval>, ConnectionError> {
        let connector = self.connector(tenant, connector_id).await?;
        Ok(self.approvals.list(tenant, &connector).await?)
    }

    async fn approve(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        approved: Vec<Approval>,
    ) -> Result<Vec<Approval>, ConnectionError> {
        let connector = self.connector(tenant, connector_id).await?;
        self.approvals.replace(tenant, &connector, approved, None).await
    }

    async fn approve_after(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        approved: Vec<Approval>,
        version: &str,
    ) -> Result<Vec<Approval>, ConnectionError> {
        let connector = self.connector(tenant, connector_id).await?;
        self.approvals
            .replace(tenant, &connector, approved, Some(version))
            .await
    }
}

impl Connections {
    /// The connection with this id, if it is this tenant's. Another tenant's looks the same as a missing one.
    async fn owned(&self, tenant: &TenantId, id: &str) -> Result<ConnectionRow, ConnectionError> {
        match self.context.vault.row(id).await? {
            Some(row) if row.connection.tenant == *tenant => Ok(row),
            _ => Err(NO_CONNECTION),
        }
    }

    /// The newest revision of a built-in, or of one of the tenant's own connectors.
    async fn connector(&self, tenant: &TenantId, id: &str) -> Result<Manifest, ConnectionError> {
        Ok(self.definition(tenant, id).await?.manifest)
    }

    async fn definition(&self, tenant: &TenantId, id: &str) -> Result<Definition, ConnectionError> {
        if !Manifest::is_id(id) {
            return Err(NO_CONNECTOR);
        }
        let newest = self.context.catalog.newest(tenant, id).await?;
        newest.ok_or(NO_CONNECTOR)
    }

    /// The scheme with this name, if it is registered and the connector lists it.
    fn scheme(&self, manifest: &Manifest, name: &str) -> Result<&dyn Scheme, ConnectionError> {
        let is_listed = manifest.schemes.iter().any(|listed| listed == name);
        match self.context.scheme(name) {
            Some(scheme) if is_listed => Ok(scheme),
            _ => Err(ConnectionError::Invalid(format!(
                "scheme: must be one of {}",
                manifest.schemes.join(", ")
            ))),
        }
    }

    async fn insert(&self, record: Record) -> Result<Connection, ConnectionError> {
        let vault = &self.context.vault;
        let sealed = vault.seal(&record)?;
        let connection = record.connection;
        let max = self.context.settings.max_connections;
        let conflict = match vault.store.insert_connection(&connection, &sealed, max).await? {
            Insertion::Inserted => return Ok(connection),
            Insertion::NoConnector => return Err(NO_CONNECTOR),
            Insertion::Exists(id) => {
                let owner = if connection.subject.is_some() {
                    "subject"
                } else {
                    "tenant"
                };
                format!("{id} already connects this {owner} to this connector; use it, or delete it first")
            }
            Insertion::Full => format!("a tenant may have at most {max} connections"),
        };
        Err(ConnectionError::Conflict(conflict))
    }
}

/// The time and then 72 random bits, in hex, so that later connections have greater ids.
fn new_id(now: Timestamp) -> String {
    let random_bits = u128::from_le_bytes(random()) >> 56;
    format!("conn_{:014x}{random_bits:018x}", now.as_microsecond())
}

/// Deletes the row and then revokes its grants. In that order, calls stop however long the provider takes.
async fn erase(context: Arc<Context>, connection: Connection, manifest: Manifest) -> Result<(), ConnectionError> {
    let deleted = context
        .vault
        .store
        .delete_connection(&connection.tenant, &connection.id)
        .await?;
    let row = deleted.ok_or(NO_CONNECTION)?;
    let state = match context.vault.open(&row) {
        Ok(record) => record.state,
        // Another process has resealed the row since it was read, with a key that this one lacks.
        Err(error) => {
            tracing::warn!(
                cause = error.detail(),
                "a deleted connection's grant could not be revoked"
            );
            return Ok(());
        }
    };
    let unconfirmed = state.attempts.iter().filter_map(|attempt| match &attempt.stage {
        Stage::Granted(held) => Some(held),
        _ => None,
    });
    let grants = state.held.iter().chain(unconfirmed);
    join_all(grants.map(|held| context.revoke(&connection, &manifest, &held.grant))).await;
    Ok(())
}

/// A connection that is deleted half way through an operation is a 404 too.
fn not_found_if_deleted(error: impl Into<ConnectionError>) -> ConnectionError {
    match error.into() {
        ConnectionError::Unavailable(error) if error.kind() == ErrorKind::NotFound => NO_CONNECTION,
        error => error,
    }
}
