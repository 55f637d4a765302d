//! A database, and what can go wrong in setting it up.

use std::{num::NonZeroUsize, path::PathBuf, sync::Arc};

use connector_core::{Error, ErrorKind, Flaws, Keyring, Limits, Supplied, Tool};

use crate::{Schema, Select, engine, pool::Pool, sql::Dialect};

/// A pool of read-only connections. Clones share it.
#[derive(Clone)]
pub struct Database(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) dialect: Dialect,
    pub(crate) pool: Arc<Pool>,
    pub(crate) session: Vec<(String, Supplied)>,
    pub(crate) limits: Limits,
    pub(crate) cursor_keys: Keyring,
}

impl Database {
    /// Starts from `sqlite:FILE`, `postgres://...` or `mysql://...`.
    ///
    /// A server off this host gets verified TLS, unless the URL has an `sslmode` (`ssl-mode` for MySQL).
    pub fn builder(url: impl Into<String>) -> Builder {
        Builder {
            url: url.into(),
            folder: PathBuf::new(),
            session: Vec::new(),
            limits: Limits::default(),
            keys: None,
            max_connections: 17,
        }
    }

    /// Checks `select` against the live schema and makes its tool. To make many, use one [`Schema`].
    ///
    /// # Errors
    /// With every flaw of `select`, or if the database cannot be reached.
    pub async fn tool(&self, name: &str, description: &str, select: &Select) -> Result<Tool, SetupError> {
        self.schema().tool(name, description, select).await
    }

    /// A view of the schema that reads each table once.
    pub fn schema(&self) -> Schema {
        Schema::new(self.clone())
    }

    /// Refuses new calls, waits for those in flight, and closes the connections.
    pub async fn close(&self) {
        self.0.pool.close().await;
    }
}

/// Builds a [`Database`].
pub struct Builder {
    url: String,
    folder: PathBuf,
    session: Vec<(String, Supplied)>,
    limits: Limits,
    keys: Option<Keyring>,
    max_connections: usize,
}

impl Builder {
    /// Sets the folder that paths in the URL are relative to.
    pub fn relative_to(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = folder.into();
        self
    }

    /// Adds a PostgreSQL setting that lasts for one call, such as the one that a row-level security policy reads.
    pub fn session(mut self, setting: impl Into<String>, value: impl Into<Supplied>) -> Self {
        self.session.push((setting.into(), value.into()));
        self
    }

    /// Sets the limits of tools that have none of their own.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Seals cursors under keys derived from these, so that they outlive the process and work on every replica.
    pub fn keys(mut self, keys: &Keyring) -> Self {
        self.keys = Some(keys.derive("cursors"));
        self
    }

    /// Sets the size of the pool. The default is 17. Of more than 8, one is kept for reading the schema.
    pub fn max_connections(mut self, connections: NonZeroUsize) -> Self {
        self.max_connections = connections.get();
        self
    }

    /// Finishes the database without connecting to it.
    ///
    /// # Errors
    /// If the URL is wrong, or `session` is used with another engine than PostgreSQL.
    pub fn build(self) -> Result<Database, InvalidDatabase> {
        let (dialect, engine) = engine::for_url(self.url.trim(), &self.folder, self.limits.timeout())?;
        if dialect != Dialect::Postgres && !self.session.is_empty() {
            return Err(InvalidDatabase("`session` is for PostgreSQL only".into()));
        }
        Ok(Database(Arc::new(Shared {
            dialect,
            pool: Arc::new(Pool::new(engine, self.max_connections)),
            session: self.session,
            limits: self.limits,
            cursor_keys: self.keys.unwrap_or_else(Keyring::ephemeral),
        })))
    }
}

/// Why a database cannot be set up. It never repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidDatabase(pub(crate) String);

#[cfg(any(feature = "mysql", feature = "postgres"))]
impl From<connector_core::database::InvalidUrl> for InvalidDatabase {
    fn from(error: connector_core::database::InvalidUrl) -> Self {
        Self(error.to_string())
    }
}

/// Why a tool cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The database does not answer. Trying again later may work.
    #[error("the database cannot be reached: {}", .0.detail())]
    Unavailable(Error),
    /// The tool does not fit the database.
    #[error(transparent)]
    Invalid(Flaws),
}

impl From<Error> for SetupError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Timeout => Self::Unavailable(error),
            _ => Self::flawed("table", format!("the database refuses this: {}", error.detail())),
        }
    }
}

impl SetupError {
    pub(crate) fn flawed(key: &str, message: impl Into<String>) -> Self {
        let mut flaws = Flaws::default();
        flaws.add(key, message);
        Self::Invalid(flaws)
    }
}
