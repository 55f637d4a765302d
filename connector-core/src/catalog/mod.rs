//! The connectors that a tenant can offer: what describes one, and where descriptions are kept.

mod account_ids;
mod manifest;
mod rules;
mod tool_limits;

pub use account_ids::AccountId;
use async_trait::async_trait;
pub use jiff::Timestamp;
pub use manifest::{Alg, AuthMethod, Client, ClientOwner, Endpoints, Input, Manifest, Scopes};
pub use tool_limits::ToolLimits;

use crate::{Error, Subject, TenantId};

/// Keeps connector definitions. The `catalog-store` crate has the implementation.
///
/// Every method sees the built-in definitions and those of `tenant`, and nothing of any other tenant. An `Err` is a
/// fault of the store, `unavailable` or `internal`, and never an answer about the data.
#[async_trait]
pub trait CatalogStore: Send + Sync + 'static {
    /// The newest revision of each id: built-ins first, then the tenant's own, each by id in byte order.
    async fn list(&self, tenant: &TenantId, query: &Listing<'_>) -> Result<Page<Definition>, Error>;

    /// The newest revision.
    async fn newest(&self, tenant: &TenantId, id: &str) -> Result<Option<Definition>, Error>;

    /// One exact revision.
    ///
    /// A custom connector that is deleted and saved again starts anew at revision 1, so tenant, id and revision name
    /// the same content only for as long as a connection keeps the connector from being deleted.
    async fn revision(&self, tenant: &TenantId, id: &str, revision: u32) -> Result<Option<Definition>, Error>;

    /// Up to `limit` revisions older than `before`, newest first.
    async fn revisions(
        &self,
        tenant: &TenantId,
        id: &str,
        before: Option<u32>,
        limit: u32,
    ) -> Result<Page<Definition>, Error>;

    /// Stores `manifest` as the next revision of the tenant's own connector, unless the newest one already says the
    /// same. The manifest's own `revision` is ignored.
    async fn save(&self, tenant: &TenantId, manifest: &Manifest) -> Result<Saved, Error>;

    /// Like [`save`](Self::save), but only while the newest revision has this [version](Definition::version). With `None`,
    /// only if there is no such connector.
    async fn save_after(&self, tenant: &TenantId, manifest: &Manifest, version: Option<&str>) -> Result<Saved, Error>;

    /// Removes the tenant's own connector with all its revisions, tool approvals and registered clients.
    async fn delete(&self, tenant: &TenantId, id: &str) -> Result<Deleted, Error>;
}

/// One stored revision of a connector. It never changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The tenant whose custom connector this is, or `None` for a built-in.
    pub owner: Option<TenantId>,
    /// What it says, with its id and revision.
    pub manifest: Manifest,
    /// When this revision was stored.
    pub created_at: Timestamp,
}

impl Definition {
    /// Tells this revision from the connector's others. The number alone would not, since a connector that is deleted and
    /// added again counts from 1.
    pub fn version(&self) -> String {
        format!("{}.{}", self.manifest.revision, self.created_at.as_millisecond())
    }
}

/// Which connectors to list.
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    /// Text that the id, name, category or description must contain, in any case. Empty matches all.
    pub search: &'a str,
    /// The id with which the page before ended.
    pub after: Option<&'a str>,
    /// The most items to give.
    pub limit: u32,
}

/// Part of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    /// The items, in order.
    pub items: Vec<T>,
    /// Whether more follow.
    pub has_more: bool,
}

impl<T> Page<T> {
    /// The page for a query that asked for one row more than `limit`.
    pub fn from_extra_row(mut items: Vec<T>, limit: u32) -> Self {
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Self { items, has_more }
    }
}

/// What [`CatalogStore::save`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Saved {
    /// This revision was added.
    Created(Definition),
    /// The newest revision, this one, already said the same.
    Unchanged(Definition),
    /// The newest revision is not the one that [`CatalogStore::save_after`] was given.
    Overtaken,
    /// The id is new, and the tenant already has as many connectors as it may.
    Full {
        /// How many that is.
        max: u32,
    },
    /// The connector already has as many revisions as it may.
    TooManyRevisions {
        /// How many that is.
        max: u32,
    },
    /// The revisions of all the tenant's connectors would take more room than they may.
    TooLarge {
        /// How much that is.
        max_bytes: u32,
    },
}

/// What [`CatalogStore::delete`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deleted {
    /// The connector is gone.
    Done,
    /// The tenant has no connector of its own with this id.
    Missing,
    /// A connection uses it, so it stays.
    InUse,
}

/// Withdraws tokens.
#[async_trait]
pub trait Revoker: Send + Sync + 'static {
    /// Refuses every token of the subject, or with none of the whole tenant, that was issued up to and including the
    /// present second. Gives that second.
    ///
    /// # Errors
    /// `too_large`, with a message for the tenant, if it has revoked as many subjects as it may. Revoking the whole
    /// tenant always works, and makes room.
    async fn revoke(&self, tenant: &TenantId, subject: Option<&Subject>) -> Result<Timestamp, Error>;
}
