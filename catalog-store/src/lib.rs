//! Keeps connector definitions, connections and token revocations in SQLite or PostgreSQL.
//!
//! A [`Store`] is a [`CatalogStore`](connector_core::catalog::CatalogStore) and a
//! [`ConnectionStore`](connector_core::connection::ConnectionStore). [`Builtins`] are the manifests that it starts
//! with, and [`Revocations`] is a copy in memory of the tokens that it refuses.
//!
//! ```
//! use catalog_store::{Builtins, Location, Revocations, Store};
//! use connector_core::catalog::{CatalogStore, Revoker, Timestamp};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let builtins = Builtins::load(None, &["none", "bearer", "oauth2_code"])?;
//! let store = Store::new(Location::parse("sqlite:store.db", folder.path())?, builtins);
//! store.open().await?;
//!
//! let acme = "acme".parse()?;
//! assert!(store.newest(&acme, "github").await?.is_some());
//!
//! let revocations = Revocations::follow(&store);
//! revocations.loaded().await;
//! let issued_at = Timestamp::now().as_second();
//! assert!(!revocations.is_revoked(&acme, None, issued_at));
//! revocations.revoke(&acme, None).await?;
//! assert!(revocations.is_revoked(&acme, None, issued_at));
//! # Ok(()) }
//! ```
//!
//! # Guarantees
//!
//! - A write that has returned is committed, and on SQLite synced to disk. Any number of processes may share a store,
//!   and may create or migrate it at the same time.
//! - A call ends within five seconds, also when the database is down or frozen, and the next one connects anew.
//! - One tenant holds at most half of the connections to the database, and what it can store is bounded.
//! - A store with a newer schema is refused and not written to. A stored revision never changes.
//! - A SQLite file is readable by its owner alone. PostgreSQL on another host gets verified TLS unless the URL has an
//!   `sslmode`. No error or `Debug` output shows the URL.
//!
//! # Not guaranteed
//!
//! - A write that fails with `unavailable` may still have been committed.
//! - While the store is down, [`Revocations`] keeps what it last knew and learns nothing from other replicas.
//! - A custom connector's endpoint is stored in clear. Credentials arrive here already sealed.

#[cfg(test)]
#[macro_use]
#[path = "../tests/it/place.rs"]
mod place;

mod builtins;
mod connections;
#[cfg(test)]
mod cost;
mod database;
mod definitions;
mod location;
mod pool;
mod revocations;
mod setup;

use std::sync::Arc;

pub use builtins::{Builtins, InvalidBuiltins};
use connector_core::{Error, TenantId};
use database::{Database, Lock, Row, Session};
pub use location::{InvalidLocation, Location};
pub use revocations::Revocations;
pub use setup::OpenError;
use setup::Setup;
use tokio::{sync::watch, time::Instant};

/// A handle to the store. Clones share their database connections.
#[derive(Clone, Debug)]
pub struct Store {
    database: Arc<Database>,
    setup: Arc<Setup>,
    max_connectors: u32,
    /// Kept by the follower of [`Revocations`].
    is_down: watch::Sender<bool>,
}

impl Store {
    /// How many custom connectors a tenant may have, unless [`Store::with_max_connectors`] says otherwise.
    pub const MAX_CONNECTORS: u32 = 1000;

    /// A store that has not been contacted yet. The first call that reaches it migrates and seeds it.
    pub fn new(location: Location, builtins: Builtins) -> Self {
        Self {
            database: Arc::new(Database::new(location)),
            setup: Arc::new(Setup::new(builtins)),
            max_connectors: Self::MAX_CONNECTORS,
            is_down: watch::Sender::new(false),
        }
    }

    /// Sets how many custom connectors a tenant may have.
    pub fn with_max_connectors(mut self, max: u32) -> Self {
        self.max_connectors = max;
        self
    }

    /// Migrates and seeds the store now, if that has not happened, so that a program can stop at its start.
    ///
    /// # Errors
    /// [`OpenError::Unavailable`] is worth trying again. The others need the operator.
    pub async fn open(&self) -> Result<(), OpenError> {
        self.setup.ensure(&self.database).await
    }

    /// Completes once the store is known to be frozen or gone, for work that would rather do without it than wait.
    ///
    /// The polls of [`Revocations`] tell, within about two seconds. While nothing follows the store, this never completes.
    pub async fn until_down(&self) {
        // `self` holds a sender, so the channel stays open.
        let _ = self.is_down.subscribe().wait_for(|is_down| *is_down).await;
    }

    /// Runs one statement that only reads, within the share of `tenant` if that is known.
    async fn read(&self, tenant: Option<&TenantId>, sql: &str, args: &[database::Arg<'_>]) -> Result<Vec<Row>, Error> {
        let mut session = self.database.read(tenant, self.opened().await?).await?;
        let rows = session.query(sql, args).await?;
        session.finish(rows).await
    }

    /// Begins a transaction that holds `lock`.
    async fn write(&self, lock: Lock<'_>) -> Result<Session<'_>, Error> {
        self.database.write(lock, self.opened().await?).await
    }

    /// Opens the store for a call, and gives the call's deadline, of which opening has used its share.
    async fn opened(&self) -> Result<Instant, Error> {
        let deadline = database::deadline();
        match self.open().await {
            Ok(()) => Ok(deadline),
            Err(error) => Err(Error::unavailable(error)),
        }
    }
}
