//! What the three engines have in common: connect, run statements, hand over cells.

#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod witness;

use std::{path::Path, sync::Arc, time::Duration};

use connector_core::{Error, async_trait};
use futures_util::{Stream, TryStreamExt};
use sqlx::{AssertSqlSafe, Database, Encode, Type, database::HasStatementCache, query::Query};
pub(crate) use witness::{WireType, Witness};

use crate::{
    InvalidDatabase,
    sql::{Dialect, Param, Statement},
};

#[async_trait]
pub(crate) trait Engine: Send + Sync {
    /// Opens a connection that is read-only at the engine.
    async fn connect(&self) -> Result<Box<dyn Link>, Error>;
}

#[async_trait]
pub(crate) trait Link: Send {
    /// Runs the statements in order, until the sink has had enough.
    async fn run(&mut self, job: Job, sink: Sink<'_>) -> Result<(), Fault>;

    /// Whether the URL leads somewhere else by now.
    fn is_outdated(&self) -> bool {
        false
    }

    /// Whether it is in the application's way for as long as it is open, even unused.
    fn is_in_the_way(&self) -> bool {
        false
    }

    async fn ping(&mut self) -> bool;

    /// Stops the query that a dropped `run` left behind. Gives the connection that it opened for that, if any.
    async fn abort(self: Box<Self>) -> Option<Box<dyn Link>>;

    async fn close(self: Box<Self>);
}

pub(crate) struct Job {
    pub(crate) statements: Vec<Statement>,
    #[cfg_attr(not(feature = "postgres"), expect(dead_code, reason = "only PostgreSQL has settings"))]
    pub(crate) session: Vec<(String, String)>,
    #[cfg_attr(not(any(feature = "postgres", feature = "mysql")), expect(dead_code, reason = "SQLite is interrupted"))]
    pub(crate) timeout: Duration,
    #[cfg_attr(
        not(any(feature = "postgres", feature = "mysql")),
        expect(dead_code, reason = "SQLite locks all or none")
    )]
    pub(crate) locks: Locks,
    /// A job that has one is held to it even if it has no statements.
    pub(crate) witness: Option<Arc<Witness>>,
}

/// What a job does about a table that a migration has locked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Locks {
    Wait,
    /// It fails as soon as the engine can, with [`Fault::Locked`].
    GiveUp,
}

impl Job {
    /// The statements, or else the guard alone.
    #[cfg_attr(not(any(feature = "postgres", feature = "sqlite")), expect(dead_code, reason = "MySQL checks its rows"))]
    fn take_statements(&mut self) -> Vec<Statement> {
        match &self.witness {
            Some(witness) if self.statements.is_empty() => vec![witness.alone.clone()],
            _ => std::mem::take(&mut self.statements),
        }
    }
}

/// How a job failed.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The engine refused a statement, and the connection is as good as before.
    Refused(Error),
    /// The same, because the schema is not what the statement was made for.
    Stale(String),
    /// The same, because someone else has locked a table.
    #[cfg_attr(
        not(any(feature = "postgres", feature = "mysql")),
        expect(dead_code, reason = "SQLite locks all or none")
    )]
    Locked,
    /// The connection is gone, or in a state that is not worth knowing.
    Lost(Error),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) | Fault::Lost(error) => error,
            Fault::Stale(cause) => Self::internal(cause),
            Fault::Locked => Self::unavailable("a table is locked"),
        }
    }
}

/// Takes a row and says whether it wants another.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(&dyn Row) -> Result<bool, Error> + Send);

pub(crate) trait Row {
    fn cell(&self, index: usize) -> Result<Cell<'_>, Error>;
}

/// A value as it leaves the engine. The servers are asked for text, so that no digit is lost in a driver's types.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "sqlite"), expect(dead_code, reason = "only SQLite has every kind"))]
pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

#[cfg_attr(not(feature = "postgres"), expect(unused_variables, reason = "only PostgreSQL has a standing timeout"))]
pub(crate) fn for_url(
    url: &str,
    folder: &Path,
    timeout: Duration,
) -> Result<(Dialect, Box<dyn Engine>), InvalidDatabase> {
    match url.split_once(':').map_or("", |(scheme, _)| scheme) {
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok((Dialect::Sqlite, Box::new(sqlite::Sqlite::new(url, folder)?))),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok((Dialect::Postgres, Box::new(postgres::Postgres::new(url, folder, timeout)?))),
        #[cfg(feature = "mysql")]
        "mysql" | "mariadb" => Ok((Dialect::MySql, Box::new(mysql::MySql::new(url, folder)?))),
        _ => Err(InvalidDatabase(
            "a database URL starts with sqlite:, postgres:// or mysql://, and needs that engine's cargo feature".into(),
        )),
    }
}

fn query<'q, DB: Database + HasStatementCache>(statement: Statement) -> Query<'q, DB, DB::Arguments>
where
    i64: Type<DB> + for<'e> Encode<'e, DB>,
    f64: Type<DB> + for<'e> Encode<'e, DB>,
    String: Type<DB> + for<'e> Encode<'e, DB>,
    Vec<u8>: Type<DB> + for<'e> Encode<'e, DB>,
{
    let query = sqlx::query(AssertSqlSafe(statement.text)).persistent(statement.is_kept);
    statement.params.into_iter().fold(query, |query, param| match param {
        Param::Int(number) => query.bind(number),
        Param::Real(number) => query.bind(number),
        Param::Text(text) => query.bind(text),
        Param::Blob(bytes) | Param::RawText(bytes) => query.bind(bytes),
    })
}

/// Gives rows to the sink while it wants them, and says whether it still does. The rest, which the statement's limit
/// bounds, are read and dropped, so that the connection is ready for the next call.
async fn feed<R: Row>(mut rows: impl Stream<Item = Result<R, Fault>> + Unpin, sink: Sink<'_>) -> Result<bool, Fault> {
    let mut wanted = true;
    while let Some(row) = rows.try_next().await? {
        wanted = wanted && sink(&row).map_err(Fault::Lost)?;
    }
    Ok(wanted)
}

#[cfg(any(feature = "mysql", feature = "postgres"))]
fn is_about_tls(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Tls(_))
}
