//! Connections to PostgreSQL, directly or through a pooler.
//!
//! A backend that was started for us alone is made read-only and given its timeout in the start-up packet, and then
//! a call is one round trip. Behind a pooler, and where a call needs settings of its own, the call is a read-only
//! transaction whose settings end with it.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use connector_core::{
    Error, ErrorKind, async_trait,
    database::{ConnectError, Protocol, Route, ServerUrl},
    random,
};
use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, PgConnection, Row as _,
    postgres::{PgConnectOptions, PgDatabaseError, PgRow},
    query, raw_sql,
};
use tokio::sync::OnceCell;

use crate::{
    InvalidDatabase,
    engine::{
        Connection, Engine, Fault, Job, Locks, Sink, Statement,
        driver::{self, feed, is_about_tls},
    },
};

/// Names a backend. The server's start time tells it from one with the same number on another server.
const BACKEND: &str = "pg_backend_pid(), pg_postmaster_start_time()::text";
/// What stands in for that on a server that speaks PostgreSQL's protocol and lacks its functions, as CockroachDB does.
const NO_BACKEND: &str = "NULL::int4, NULL::text";
const HAS_START_TIME: &str =
    "SELECT EXISTS (SELECT 1 FROM pg_catalog.pg_proc WHERE proname = 'pg_postmaster_start_time')";
const READ_ONLY: &str = "default_transaction_read_only";
/// A stricter level takes its snapshot before it waits for a table, and then finds one that was rewritten empty.
const ISOLATION: &str = "read committed";
/// How many statements a connection keeps prepared. Each takes some tens of kilobytes of its backend's memory.
const PREPARED: usize = 512;

#[derive(Clone)]
pub(crate) struct Server {
    url: Arc<ServerUrl>,
    /// The database to connect to in place of the URL's.
    database: Option<Arc<str>>,
    /// The timeout that a backend of our own is started with.
    timeout: Duration,
    /// Set once a login has worked only without start-up settings, as behind some poolers.
    refuses_options: Arc<AtomicBool>,
    /// [`BACKEND`] or [`NO_BACKEND`], as the first connection has found.
    backend_cells: Arc<OnceCell<&'static str>>,
}

impl Server {
    pub(crate) fn new(url: &str, folder: &Path, timeout: Duration) -> Result<Self, InvalidDatabase> {
        Ok(Self {
            url: Arc::new(ServerUrl::parse(Protocol::Postgres, url, folder)?),
            database: None,
            timeout,
            refuses_options: Arc::default(),
            backend_cells: Arc::default(),
        })
    }

    async fn open(&self) -> Result<OpenConnection, Error> {
        if !self.refuses_options.load(Ordering::Relaxed)
            && let Some(connection) = self.open_with_settings().await?
        {
            return Ok(connection);
        }
        let connection = self.log_in(&[]).await.map_err(Error::unavailable)?;
        self.refuses_options.store(true, Ordering::Relaxed);
        Ok(OpenConnection {
            engine: self.clone(),
            connection,
            has_own_backend: false,
            backend: None,
            plans_anew: false,
        })
    }

    /// Logs in with our settings in the start-up packet. `None` if the refusal may be that of a pooler which takes none.
    async fn open_with_settings(&self) -> Result<Option<OpenConnection>, Error> {
        let mark = u128::from_be_bytes(random()).to_string();
        let mut settings = vec![
            ("default_transaction_isolation", ISOLATION.into()),
            ("porthole.connection", mark.clone()),
        ];
        if !self.url.tests_read_only() {
            settings.push((READ_ONLY, "on".into()));
        }
        settings.extend(self.url.search_path().map(|path| ("search_path", path.to_owned())));
        settings.extend(guards(self.timeout));
        let connection = match self.log_in(&settings).await {
            Ok(connection) => connection,
            Err(error) if error.of_driver().any(may_be_a_pooler_s) => return Ok(None),
            Err(error) => return Err(Error::unavailable(error)),
        };
        match self.identify(connection, &mark).await {
            Ok(connection) => Ok(Some(connection)),
            Err(error) if may_be_a_pooler_s(&error) => Ok(None),
            Err(error) => Err(Error::unavailable(error)),
        }
    }

    async fn log_in(&self, settings: &[(&'static str, String)]) -> Result<PgConnection, ConnectError<sqlx::Error>> {
        let open = |route: Route| {
            let settings = settings.to_vec();
            async move {
                let mut options = PgConnectOptions::from_url(&route.url)?.extra_float_digits(None);
                if let Some(relay) = route.relay {
                    options = options.hostaddr(relay.address.ip()).port(relay.address.port());
                    options = options
                        .ssl_client_cert_from_pem(relay.certificate)
                        .ssl_client_key_from_pem(relay.key);
                }
                if let Some(database) = &self.database {
                    options = options.database(database);
                }
                if options.get_application_name().is_none() {
                    options = options.application_name("porthole");
                }
                if !settings.is_empty() {
                    options = options.options(settings);
                }
                let options = options.statement_cache_capacity(PREPARED).disable_statement_logging();
                let mut connection = options.connect().await?;
                if let Some(test) = route.test
                    && !raw_sql(test).fetch_one(&mut connection).await?.try_get::<bool, _>(0)?
                {
                    return connection.close().await.map(|()| None);
                }
                Ok(Some(connection))
            }
        };
        self.url.connect(open, is_about_tls).await
    }

    /// Finds out whether the backend is ours alone. A pooler may drop the start-up settings, or replay them with SET on
    /// a backend that others use too.
    async fn identify(&self, mut connection: PgConnection, mark: &str) -> Result<OpenConnection, sqlx::Error> {
        let cells = self.backend_cells(&mut connection).await?;
        let check = format!(
            "SELECT {cells}, current_setting('porthole.connection', true), \
             (SELECT source FROM pg_catalog.pg_settings WHERE name = 'default_transaction_isolation')"
        );
        let row = raw_sql(AssertSqlSafe(check)).fetch_one(&mut connection).await?;
        let has_our_mark = row.try_get::<Option<&str>, _>(2)? == Some(mark);
        let has_own_backend = has_our_mark && row.try_get::<Option<&str>, _>(3)? == Some("client");
        if has_own_backend && self.url.tests_read_only() {
            // The start-up packet left this out, so that the server's own default could be tested.
            let set = format!("SET {READ_ONLY} = on");
            raw_sql(AssertSqlSafe(set)).execute(&mut connection).await?;
        }
        let backend = Backend::of(&row)?;
        Ok(OpenConnection {
            engine: self.clone(),
            connection,
            has_own_backend,
            backend: backend.filter(|_| has_own_backend),
            plans_anew: false,
        })
    }

    /// The two cells that [`Backend::of`] reads.
    async fn backend_cells(&self, connection: &mut PgConnection) -> Result<&'static str, sqlx::Error> {
        let ask = async {
            let has_start_time = raw_sql(HAS_START_TIME).fetch_one(connection).await?.try_get(0)?;
            Ok(if has_start_time { BACKEND } else { NO_BACKEND })
        };
        self.backend_cells.get_or_try_init(|| ask).await.copied()
    }
}

/// Whether a pooler could mean by this that it takes no start-up settings. That is any refusal but a wrong password, a
/// missing database, or a server that is full or stopping.
fn may_be_a_pooler_s(error: &sqlx::Error) -> bool {
    let Some(refusal) = error.as_database_error() else {
        return false;
    };
    !matches!(
        refusal.code().unwrap_or_default().get(..2),
        Some("28" | "3D" | "53" | "57")
    )
}

#[async_trait]
impl Engine for Server {
    async fn connect(&self, database: Option<&str>) -> Result<Box<dyn Connection>, Error> {
        let server = Self {
            database: database.map(Into::into),
            ..self.clone()
        };
        Ok(Box::new(server.open().await?))
    }

    fn server(&self) -> String {
        self.url.server()
    }

    fn file(&self, _: Option<&str>) -> Option<PathBuf> {
        None
    }

    fn names_schema(&self) -> bool {
        self.url.search_path().is_some()
    }
}

/// A server's process, as [`BACKEND`] names it.
#[derive(Clone)]
struct Backend {
    pid: i32,
    server_started: String,
}

impl Backend {
    /// `None` where the server cannot name it. A query that is given up then ends with its timeout.
    fn of(row: &PgRow) -> Result<Option<Self>, sqlx::Error> {
        let Some(pid) = row.try_get(0)? else { return Ok(None) };
        Ok(Some(Self {
            pid,
            server_started: row.try_get(1)?,
        }))
    }
}

struct OpenConnection {
    engine: Server,
    connection: PgConnection,
    /// Whether the backend is ours for as long as the connection lasts. Behind a pooler it is ours only for a transaction.
    has_own_backend: bool,
    /// The backend, while it is certain to be ours.
    backend: Option<Backend>,
    /// Whether the backend is set to plan a prepared statement anew for each call.
    plans_anew: bool,
}

impl OpenConnection {
    async fn begin(&mut self, mut settings: Vec<(String, String)>, timeout: Duration) -> Result<(), sqlx::Error> {
        raw_sql(AssertSqlSafe(format!("BEGIN ISOLATION LEVEL {ISOLATION} READ ONLY")))
            .execute(&mut self.connection)
            .await?;
        // The URL's schema comes first, so that a `session` can name another.
        if let Some(path) = self.engine.url.search_path() {
            settings.insert(0, ("search_path".into(), path.into()));
        }
        // Ours come last, so that none of the application's can undo them.
        let formats = [
            ("TimeZone", "UTC".into()),
            ("DateStyle", "ISO".into()),
            ("transaction_read_only", "on".into()),
        ];
        for (name, value) in guards(timeout).into_iter().chain(formats) {
            settings.push((name.to_owned(), value));
        }
        let calls: String = (0..settings.len())
            .map(|place| format!(", set_config(${}, ${}, true)", 2 * place + 1, 2 * place + 2))
            .collect();
        let cells = self.engine.backend_cells(&mut self.connection).await?;
        let mut set = query(AssertSqlSafe(format!("SELECT {cells}{calls}"))).persistent(self.has_own_backend);
        for (name, value) in settings {
            set = set.bind(name).bind(value);
        }
        let row = set.fetch_one(&mut self.connection).await?;
        self.backend = Backend::of(&row)?;
        Ok(())
    }

    async fn read(&mut self, statements: Vec<Statement>, sink: Sink<'_>) -> Result<(), Fault> {
        for statement in statements {
            // A named statement behind a pooler could meet another client's of the same name.
            let query = driver::query(Statement {
                is_kept: statement.is_kept && self.has_own_backend,
                ..statement
            });
            if !feed(query.fetch(&mut self.connection).map_err(translate), sink).await? {
                break;
            }
        }
        Ok(())
    }

    async fn end(&mut self) -> Result<(), sqlx::Error> {
        if !self.has_own_backend {
            self.backend = None;
        }
        raw_sql("ROLLBACK").execute(&mut self.connection).await?;
        Ok(())
    }

    /// Sets whether the backend plans a prepared statement anew for each call.
    async fn set_plans_anew(&mut self, plans_anew: bool) -> Result<(), sqlx::Error> {
        // Behind a pooler nothing is kept prepared, so each call has a plan of its own anyway.
        if !self.has_own_backend || self.plans_anew == plans_anew {
            return Ok(());
        }
        let set = if plans_anew {
            "SET plan_cache_mode = force_custom_plan"
        } else {
            "RESET plan_cache_mode"
        };
        raw_sql(set).execute(&mut self.connection).await?;
        self.plans_anew = plans_anew;
        Ok(())
    }

    async fn read_in_transaction(&mut self, job: Job, sink: Sink<'_>) -> Result<(), Fault> {
        let outcome = match self.begin(job.session, job.timeout).await {
            Ok(()) => self.read(job.statements, sink).await,
            Err(error) => Err(translate(error)),
        };
        if outcome.as_ref().is_err_and(Fault::loses_connection) {
            return outcome;
        }
        self.end().await.map_err(lost)?;
        // Outside a transaction the driver prepares anew by itself. In one, the old statement would fail for good.
        if let Err(Fault::Stale(_)) = outcome {
            self.connection.clear_cached_statements().await.map_err(lost)?;
        }
        outcome
    }
}

#[async_trait]
impl Connection for OpenConnection {
    async fn run(&mut self, mut job: Job, sink: Sink<'_>) -> Result<(), Fault> {
        if let Some(traits) = job.traits {
            self.set_plans_anew(traits.is_skewed).await.map_err(lost)?;
        }
        if job.locks == Locks::GiveUp {
            job.session.push(("lock_timeout".into(), "10ms".into()));
        }
        let has_all_settings = self.has_own_backend && job.session.is_empty() && job.timeout == self.engine.timeout;
        if has_all_settings {
            self.read(job.statements, sink).await
        } else {
            self.read_in_transaction(job, sink).await
        }
    }

    async fn ping(&mut self) -> bool {
        self.connection.ping().await.is_ok()
    }

    async fn abort(self: Box<Self>) -> Option<Box<dyn Connection>> {
        // Our connection stays open until this is done, so the backend cannot pass to someone else.
        let backend = self.backend.clone()?;
        let mut other = self.engine.open().await.ok()?;
        other.begin(Vec::new(), self.engine.timeout).await.ok()?;
        let stop = query("SELECT pg_terminate_backend($1) WHERE pg_postmaster_start_time()::text = $2");
        stop.bind(backend.pid)
            .bind(backend.server_started)
            .persistent(false)
            .execute(&mut other.connection)
            .await
            .ok()?;
        other.end().await.ok()?;
        drop(self);
        Some(Box::new(other))
    }

    async fn close(self: Box<Self>) {
        let _ = self.connection.close().await;
    }
}

/// Settings that every query runs under, whatever the server's or the role's defaults are.
fn guards(timeout: Duration) -> [(&'static str, String); 4] {
    [
        ("statement_timeout", timeout.as_millis().to_string()),
        ("extra_float_digits", "3".into()),
        ("bytea_output", "hex".into()),
        // The planner overrates our looks at the catalog, and would compile them anew each second.
        ("jit", "off".into()),
    ]
}

fn lost(error: sqlx::Error) -> Fault {
    Fault::Lost(Error::unavailable(error))
}

/// Sorts a failure by its SQLSTATE, or by the class that the first two characters of that name.
fn translate(error: sqlx::Error) -> Fault {
    let sqlx::Error::Database(error) = error else {
        return lost(error);
    };
    let code = error.code().unwrap_or_default();
    let class = code.get(..2).unwrap_or_default();
    let has_position = error
        .try_downcast_ref::<PgDatabaseError>()
        .is_some_and(|error| error.position().is_some());
    match (&*code, class) {
        ("57014", _) => Fault::Refused(ErrorKind::Timeout.into()),
        // A table, schema, column or operator is gone, types no longer go together, or a result has another type.
        ("42P01" | "3F000" | "42703" | "42883" | "42804" | "42846" | "0A000", _) => {
            Fault::Stale(error.message().into())
        }
        ("55P03", _) => Fault::Locked,
        // A type that the statement names is gone. The other cause of this code, a setting that is missing, has no position.
        ("42704", _) if has_position => Fault::Stale(error.message().into()),
        ("42704", _) => Fault::Evaluation(Error::internal(format!("SQLSTATE {code}: {}", error.message()))),
        // The connection, the transaction or the server is in trouble.
        (_, "08" | "40" | "53" | "55" | "57" | "58") => Fault::Lost(Error::unavailable(error.message())),
        // The statement would write, or its syntax or our rights are wrong.
        (_, "25" | "42") => Fault::Refused(Error::internal(error.message())),
        // Other messages can quote a value, so only the code is kept.
        (_, "22") => Fault::Evaluation(Error::from(ErrorKind::InvalidInput).with_cause(format!("SQLSTATE {code}"))),
        _ => Fault::UnknownCode(Error::internal(format!("SQLSTATE {code}"))),
    }
}
