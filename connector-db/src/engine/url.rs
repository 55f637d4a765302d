//! Picks the engine that a database URL names.

use std::{path::Path, sync::Arc, time::Duration};

use connector_core::database::{Protocol, Scheme};

#[cfg(feature = "mysql")]
use super::mysql;
#[cfg(feature = "postgres")]
use super::postgres;
#[cfg(feature = "sqlite")]
use super::sqlite;
use super::{Dialect, Engine};
use crate::InvalidDatabase;

#[cfg_attr(
    not(feature = "postgres"),
    expect(unused_variables, reason = "only PostgreSQL has a standing timeout")
)]
pub(crate) fn for_url(
    url: &str,
    folder: &Path,
    timeout: Duration,
) -> Result<(&'static dyn Dialect, Arc<dyn Engine>), InvalidDatabase> {
    let Some(scheme) = Scheme::of(url) else {
        return Err(InvalidDatabase(
            "a database URL starts with sqlite:, postgres:// or mysql://, or with a framework's name for one of them"
                .into(),
        ));
    };
    match scheme {
        #[cfg(feature = "sqlite")]
        Scheme::Sqlite => Ok((&sqlite::SQLITE, Arc::new(sqlite::connection::Files::new(url, folder)?))),
        #[cfg(not(feature = "sqlite"))]
        Scheme::Sqlite => Err(InvalidDatabase("this URL needs the cargo feature sqlite".into())),
        #[cfg(feature = "postgres")]
        Scheme::Server(Protocol::Postgres) => {
            let server = postgres::connection::Server::new(url, folder, timeout)?;
            Ok((&postgres::Postgres, Arc::new(server)))
        }
        #[cfg(not(feature = "postgres"))]
        Scheme::Server(Protocol::Postgres) => Err(InvalidDatabase("this URL needs the cargo feature postgres".into())),
        #[cfg(feature = "mysql")]
        Scheme::Server(Protocol::MySql) => Ok((&mysql::MySql, Arc::new(mysql::connection::Server::new(url, folder)?))),
        #[cfg(not(feature = "mysql"))]
        Scheme::Server(Protocol::MySql) => Err(InvalidDatabase("this URL needs the cargo feature mysql".into())),
    }
}
