//! Where connections are kept.
//!
//! A store knows nothing of consent or refresh. Attempts, the refresh lease and their expiry all live in a row's
//! sealed bytes, which change by compare-and-swap, so a store needs no clock, lock or cleanup.

use std::{collections::BTreeMap, ops::Add};

use async_trait::async_trait;

use super::{Connection, ConnectionQuery, Status};
use crate::{Error, Subject, TenantId, catalog::ToolLimits, mcp::Definition};

/// Keeps connections, approvals and a sealed value for each tenant and connector.
///
/// Each method is atomic, also between processes, and a read sees every write that has returned. Text is compared
/// and ordered byte for byte, and holds no NUL. A failure of the database is [`Error::unavailable`].
///
/// Deleting a custom connector is refused while the tenant has a connection to it, also one that is being inserted.
/// Otherwise the same transaction deletes the tenant's [`ApprovedTool`]s and [`ConnectorState`] for that id.
#[async_trait]
pub trait ConnectionStore: Send + Sync + 'static {
    /// Adds a connection at version 1, unless [`Insertion`] gives a reason not to. `max` is how many the tenant may
    /// have; concurrent inserts must not pass it.
    async fn insert_connection(&self, connection: &Connection, sealed: &[u8], max: usize) -> Result<Insertion, Error>;

    /// The connection with this id, whoever's it is: a browser that comes back from a consent names no tenant.
    async fn connection(&self, id: &str) -> Result<Option<ConnectionRow>, Error>;

    /// One page of a tenant's connections.
    async fn connections(&self, tenant: &TenantId, query: &ConnectionQuery) -> Result<Vec<Connection>, Error>;

    /// The tenant's connections that have no subject or have this one, to one connector or to all, in any order.
    /// Every tool call asks this, so it must not read other subjects' rows.
    async fn visible_connections(
        &self,
        tenant: &TenantId,
        subject: Option<&Subject>,
        connector_id: Option<&str>,
    ) -> Result<Vec<Connection>, Error>;

    /// If the row exists and is at `version`, sets its status and sealed bytes, adds one to its version and gives
    /// `true`. Otherwise changes nothing.
    async fn swap_connection(&self, id: &str, version: i64, status: Status, sealed: &[u8]) -> Result<bool, Error>;

    /// Deletes the tenant's connection and gives the row as it was at that moment.
    async fn delete_connection(&self, tenant: &TenantId, id: &str) -> Result<Option<ConnectionRow>, Error>;

    /// Up to `limit` rows of all tenants with an id greater than `after`, by id. For resealing.
    async fn scan_connections(&self, after: &str, limit: usize) -> Result<Vec<ConnectionRow>, Error>;

    /// The tenant's approvals for one connector, by [`ApprovedTool::exposed_as`].
    async fn approvals(&self, tenant: &TenantId, connector_id: &str) -> Result<Vec<ApprovedTool>, Error>;

    /// The tenant's approval with this [`ApprovedTool::exposed_as`], which is unique within a tenant.
    async fn approval(&self, tenant: &TenantId, exposed_as: &str) -> Result<Option<ApprovedTool>, Error>;

    /// How much the tenant has approved of each connector that has approvals. It must not load the definitions.
    async fn approved_sizes(&self, tenant: &TenantId) -> Result<BTreeMap<String, ApprovedSize>, Error>;

    /// Replaces all of the tenant's approvals for one connector with `tools`, which are all for that connector, unless
    /// [`Replacement`] gives a reason not to. Of two concurrent calls one wins whole. `max` is what the tenant may have
    /// of all connectors together; concurrent calls must not pass it. `version` is the
    /// [version](super::Approval::version_of) that the stored ones must have, if that matters.
    async fn replace_approvals(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        tools: &[ApprovedTool],
        max: ApprovedSize,
        version: Option<&str>,
    ) -> Result<Replacement, Error>;

    /// The state for this tenant and connector.
    async fn connector_state(&self, tenant: &TenantId, connector_id: &str) -> Result<Option<ConnectorState>, Error>;

    /// If the stored state is at `state.version` (0: there is none), stores `state.sealed` at the next version and
    /// gives `true`. Otherwise changes nothing.
    async fn swap_connector_state(&self, state: &ConnectorState) -> Result<bool, Error>;

    /// Up to `limit` states whose tenant and connector id, as a pair, are greater than `after`, in that order. For
    /// resealing.
    async fn scan_connector_states(&self, after: (&str, &str), limit: usize) -> Result<Vec<ConnectorState>, Error>;
}

/// What came of an insert. Where several reasons hold, the first one here is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Insertion {
    /// The row is stored.
    Inserted,
    /// Neither a built-in nor a connector of the tenant has this id and revision any longer.
    NoConnector,
    /// The connection with this id has the same tenant, connector and subject. Two without a subject are the same too.
    Exists(String),
    /// The tenant already has as many connections as it may.
    Full,
}

/// What came of replacing approvals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    /// They are stored.
    Replaced,
    /// The tenant has no such connector.
    NoConnector,
    /// The stored approvals have another version than the one that was given.
    Overtaken,
    /// The tenant would have more than it may, and more than before. One that is over the limit can still withdraw.
    Full,
}

/// An amount of approved tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ApprovedSize {
    /// How many there are.
    pub tools: usize,
    /// The length of their definitions and digests as JSON.
    pub bytes: usize,
}

impl ApprovedSize {
    /// Whether it has more tools or more bytes than `max`.
    pub fn exceeds(self, max: Self) -> bool {
        self.tools > max.tools || self.bytes > max.bytes
    }
}

impl Add for ApprovedSize {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tools: self.tools + other.tools,
            bytes: self.bytes + other.bytes,
        }
    }
}

/// A stored connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionRow {
    /// What may be shown. Only the status ever changes.
    pub connection: Connection,
    /// Counts writes, from 1.
    pub version: i64,
    /// Credentials and consent attempts, encrypted.
    pub sealed: Vec<u8>,
}

/// What all of a tenant's connections to one connector share, such as registered OAuth clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectorState {
    /// The tenant.
    pub tenant: TenantId,
    /// The connector.
    pub connector_id: String,
    /// Counts writes, from 1.
    pub version: i64,
    /// The state, encrypted.
    pub sealed: Vec<u8>,
}

/// A tool that a tenant's backend has approved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApprovedTool {
    /// The name that agents see.
    pub exposed_as: String,
    /// The connector that offers it.
    pub connector_id: String,
    /// What was approved, without hints. Keep it as JSON text, not `jsonb`: it may hold `\u0000`, and must come back
    /// unchanged.
    pub definition: Definition,
    /// The [digest](Definition::digest) of the definition. It is stored, so that a call does not have to work it out.
    pub digest: String,
    /// The limits that the approval asked for.
    pub limits: ToolLimits,
}
