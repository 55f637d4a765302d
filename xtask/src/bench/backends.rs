//! The PostgreSQL and nginx that every contender reads from, and the data in them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;
use xtask::{Outcome, Server, install, read, root};

use super::options::Pace;

pub(super) const SECRET: &str = "the benchmark's secret of thirty-two bytes or more";

/// The table `orders` has this many tenants, and this many customers for each.
pub(super) const TENANTS: usize = 100;
pub(super) const CUSTOMERS: usize = 500;
/// The entries in nginx's `item.json`, which come to 2 KB.
pub(super) const ITEM_ENTRIES: usize = 22;

/// Every table fits in the buffers, so that one contender's turn does not evict another's rows. Nothing runs in the
/// background, because a vacuum or a checkpoint would fall into one contender's turn.
const POSTGRES_SETTINGS: [&str; 5] = [
    "shared_buffers=2GB",
    "autovacuum=off",
    "checkpoint_timeout=1d",
    "max_wal_size=10GB",
    "maintenance_work_mem=512MB",
];

/// The backends, and what every part of the benchmark needs.
pub(super) struct Bench {
    /// The Porthole that is measured.
    pub(super) binary: PathBuf,
    pub(super) pace: Pace,
    pub(super) postgres: Server,
    /// The web server that has `item.json`.
    pub(super) api: Server,
    folder: TempDir,
    /// A token for each of the tenants 1 to 10,000.
    pub(super) tokens: Vec<String>,
}

impl Bench {
    /// Starts PostgreSQL with the table `orders`, and nginx.
    pub(super) fn start(binary: PathBuf, pace: Pace) -> Outcome<Self> {
        install::debian()?;
        let nginx = Server::nginx("open_file_cache max=8;", "root .; default_type application/json;")?;
        fs::write(nginx.folder().join("item.json"), item_json())?;
        let bench = Self::with(binary, pace, Server::plain_postgres(&POSTGRES_SETTINGS)?, nginx)?;
        bench.sql("CREATE EXTENSION pg_prewarm")?;
        bench.create_orders("orders", TENANTS, CUSTOMERS)?;
        bench.prewarm("orders")?;
        Ok(bench)
    }

    /// A bench on these servers, with no tables yet.
    pub(super) fn with(binary: PathBuf, pace: Pace, postgres: Server, api: Server) -> Outcome<Self> {
        let mut mint = Command::new("python3");
        let tokens = read(mint.arg(root().join("bench/tokens.py")).args([SECRET, "10000"]))?;
        Ok(Self {
            binary,
            pace,
            postgres,
            api,
            folder: tempfile::tempdir()?,
            tokens: tokens.lines().map(Into::into).collect(),
        })
    }

    pub(super) fn create_orders(&self, table: &str, tenants: usize, customers: usize) -> Outcome {
        self.create_orders_in("postgres", table, tenants, customers)
    }

    /// Creates a table with 20 orders for each customer of each tenant. One customer's orders lie far apart on disk.
    pub(super) fn create_orders_in(&self, database: &str, table: &str, tenants: usize, customers: usize) -> Outcome {
        let create = format!(
            "CREATE UNLOGGED TABLE {table} AS
               SELECT n::bigint AS id, 1 + n % {tenants} AS tenant_id, 1 + n / {tenants} % {customers} AS customer_id,
                 (ARRAY['open', 'paid', 'shipped'])[1 + n % 3] AS status, (n % 50000 / 100.0)::numeric(12, 2) AS total,
                 timestamptz '2026-01-01 00:00Z' + n * interval '1 second' AS created_at
               FROM generate_series(1, {}) AS n;
             ALTER TABLE {table} ADD PRIMARY KEY (id);
             CREATE INDEX {table}_by_customer ON {table} (tenant_id, customer_id, id)",
            tenants * customers * 20
        );
        self.sql_in(database, &[create, format!("VACUUM ANALYZE {table}")])
    }

    /// Reads a table of orders and its index into PostgreSQL's buffers, which creating them does not do.
    pub(super) fn prewarm(&self, table: &str) -> Outcome {
        self.sql(&format!(
            "SELECT pg_prewarm('{table}'), pg_prewarm('{table}_by_customer')"
        ))
    }

    /// Writes out what waits to be written. The kernel would otherwise do that half a minute later, during a measurement.
    pub(super) fn flush_files(&self) -> Outcome {
        read(Command::new("sync").arg("--file-system").arg(self.folder()))?;
        Ok(())
    }

    pub(super) fn sql(&self, statements: &str) -> Outcome {
        self.sql_in("postgres", &[statements.into()])
    }

    /// Runs each item of `statements` in a transaction of its own.
    pub(super) fn sql_in(&self, database: &str, statements: &[String]) -> Outcome {
        let mut psql = Command::new(install::program("psql")?);
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]);
        for statement in statements {
            psql.arg(format!("--command={statement}"));
        }
        read(psql.arg(self.database_named(database)))?;
        Ok(())
    }

    pub(super) fn postgres_pid(&self) -> Outcome<u32> {
        Ok(self.postgres.pid().ok_or("PostgreSQL is not running")?)
    }

    /// PostgreSQL's URL. It turns TLS off, because the contenders would otherwise differ in whether they use it.
    pub(super) fn database(&self) -> String {
        format!("{}?sslmode=disable", self.postgres.url())
    }

    /// The URL of another database on the same server.
    pub(super) fn database_named(&self, name: &str) -> String {
        self.database().replace("/postgres?", &format!("/{name}?"))
    }

    /// Writes a file into the benchmark's folder.
    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Outcome<PathBuf> {
        let file = self.folder().join(name);
        fs::write(&file, content)?;
        Ok(file)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }
}

pub(super) fn item_json() -> String {
    let entry = |n| {
        format!(
            r#"{{"sku":"SKU-{n:04}","name":"Brass porthole, {n:03} mm","quantity":{n},"price":"189.00","stock":true}}"#
        )
    };
    let entries: Vec<String> = (1..=ITEM_ENTRIES).map(entry).collect();
    format!("[{}]", entries.join(","))
}
