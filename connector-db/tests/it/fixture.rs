//! A schema of one test's own, on any engine.

use std::num::NonZeroU32;

use connector_core::{Caller, Claims, Error, Quota, Record, Tool, Toolbox, Tools};
use connector_db::{Builder, Database, Select, TableRules, Tables, Tenant, Warning};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row, SqliteConnection, raw_sql};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Engine {
    Sqlite,
    Postgres,
    Postgres18,
    PgBouncer,
    MariaDb,
    MySql,
}

pub(crate) struct Fixture {
    pub(crate) engine: Engine,
    pub(crate) url: String,
    pub(crate) schema: String,
    pub(crate) database: Database,
    pub(crate) admin_url: String,
    pub(crate) folder: TempDir,
    /// What removes the test's schema and database from the server: an administrator's URL, and a statement.
    removals: Vec<(String, String)>,
}

fn variable(name: &str) -> String {
    std::env::var(format!("PORTHOLE_TEST_{name}_URL")).expect("run cargo xtask integration")
}

fn with_database(url: &str, database: &str) -> String {
    let (server, _) = url.rsplit_once('/').unwrap();
    format!("{server}/{database}")
}

impl Fixture {
    pub(crate) async fn new(engine: Engine) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = match engine {
            Engine::Sqlite => format!("sqlite:{}", folder.path().join("test.db").display()),
            Engine::Postgres => variable("POSTGRES"),
            Engine::Postgres18 => variable("POSTGRES18"),
            Engine::PgBouncer => variable("PGBOUNCER"),
            Engine::MariaDb => variable("MARIADB"),
            Engine::MySql => variable("MYSQL"),
        };
        let admin_url = if engine == Engine::PgBouncer {
            variable("POSTGRES")
        } else {
            url.clone()
        };
        let schema = if engine == Engine::Sqlite {
            "main".into()
        } else {
            format!("Test_{:x}", fastrand::u64(..))
        };
        let mut removals = Vec::new();
        if engine != Engine::Sqlite {
            let (charset, cascade) = if url.starts_with("mysql") {
                ("CHARACTER SET utf8mb4", "")
            } else {
                ("", "CASCADE")
            };
            admin(&admin_url, &format!("CREATE SCHEMA \"{schema}\" {charset}")).await;
            removals.push((admin_url.clone(), format!("DROP SCHEMA \"{schema}\" {cascade}")));
        }
        let database = Database::builder(&url).build().unwrap();
        Self {
            engine,
            url,
            schema,
            database,
            admin_url,
            folder,
            removals,
        }
    }

    /// Moves the test to a new PostgreSQL database, which is created with `options`.
    ///
    /// Tests run side by side, so one that changes more than its schema needs this. A grant on the database is such a
    /// change: of two at the same moment, PostgreSQL refuses one.
    pub(crate) async fn move_to_own_database(&mut self, options: &str) {
        let name = self.schema.to_lowercase();
        admin(&self.admin_url, &format!("CREATE DATABASE {name} {options}")).await;
        let removal = format!("DROP DATABASE {name} WITH (FORCE)");
        self.removals.push((self.admin_url.clone(), removal));
        self.url = with_database(&self.url, &name);
        self.admin_url = with_database(&self.admin_url, &name);
        admin(&self.admin_url, &format!("CREATE SCHEMA \"{}\"", self.schema)).await;
        self.rebuild(|builder| builder);
    }

    /// The one of three things that goes with this engine.
    pub(crate) fn pick<T>(&self, sqlite: T, postgres: T, mysql: T) -> T {
        match self.engine {
            Engine::Sqlite => sqlite,
            Engine::Postgres | Engine::Postgres18 | Engine::PgBouncer => postgres,
            Engine::MariaDb | Engine::MySql => mysql,
        }
    }

    /// Runs SQL as the administrator, and gives the first cell of each row, which must be text.
    pub(crate) async fn sql(&self, sql: &str) -> Vec<String> {
        let enter = self.pick("--", "SET search_path =", "USE");
        admin(&self.admin_url, &format!("{enter} \"{}\";\n{sql}", self.schema)).await
    }

    /// The URL of another database on the same server.
    pub(crate) fn url_of(&self, database: &str) -> String {
        with_database(&self.url, database)
    }

    pub(crate) fn table(&self, name: &str) -> String {
        format!("{}.{name}", self.schema)
    }

    pub(crate) fn select(&self, table: &str, tenant: &str, columns: &[&str]) -> Select {
        Select::new(self.table(table), tenant).columns(columns.iter().copied())
    }

    /// The rules of a table in this test's schema, to be declared under its own name.
    pub(crate) fn rules(&self, table: &str, tenant: impl Into<Tenant>) -> TableRules {
        TableRules::new(tenant).table(self.table(table))
    }

    pub(crate) fn declare(&mut self, tables: Tables) {
        self.rebuild(|builder| builder.tables(tables));
    }

    pub(crate) fn rebuild(&mut self, change: impl FnOnce(Builder) -> Builder) {
        self.database = change(Database::builder(&self.url)).build().unwrap();
    }

    pub(crate) async fn tool(&self, select: Select) -> Reader {
        Reader::new(&self.database, select).await
    }

    pub(crate) async fn flaws(&self, select: Select) -> String {
        self.database.tool("read", "", &select).await.unwrap_err().to_string()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        for (url, sql) in self.removals.drain(..) {
            let runtime = || {
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()
                    .unwrap()
            };
            let _ = std::thread::spawn(move || runtime().block_on(admin(&url, &sql))).join();
        }
    }
}

pub(crate) async fn admin(url: &str, sql: &str) -> Vec<String> {
    macro_rules! run {
        ($connection:ty, $url:expr, $first:expr) => {{
            let mut connection = <$connection>::connect($url).await.unwrap();
            raw_sql($first).execute(&mut connection).await.unwrap();
            let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
            connection.close().await.unwrap();
            rows.iter().map(|row| row.try_get_unchecked(0).unwrap()).collect()
        }};
    }
    let (scheme, _) = url.split_once(':').unwrap();
    match scheme {
        "sqlite" => run!(SqliteConnection, &format!("{url}?mode=rwc"), "PRAGMA synchronous = OFF"),
        "mysql" => run!(
            MySqlConnection,
            url,
            "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'"
        ),
        _ => run!(PgConnection, url, "SET lock_timeout = '20s'"),
    }
}

/// A toolbox without a limit on the rate, which a test that calls in a loop would reach on a fast machine.
pub(crate) fn toolbox_of(tools: impl IntoIterator<Item = Tool>) -> Toolbox {
    let toolbox = Toolbox::new(Tools::new(tools).unwrap(), |_: &Record<'_>| {});
    toolbox.set_quota(Quota {
        calls_per_second: NonZeroU32::MAX,
        ..Quota::default()
    });
    toolbox
}

/// A toolbox with one tool.
pub(crate) struct Reader {
    pub(crate) toolbox: Toolbox,
}

pub(crate) fn caller(tenant: &str) -> Caller {
    Caller::new(tenant.parse().unwrap())
}

pub(crate) fn user(tenant: &str, subject: &str) -> Caller {
    caller(tenant).with_subject(Some(subject.parse().unwrap()))
}

pub(crate) fn claims(object: Value) -> Claims {
    object.as_object().unwrap().clone().into_iter().collect()
}

impl Reader {
    pub(crate) async fn new(database: &Database, select: Select) -> Self {
        Self::of(database.tool("read", "Reads.", &select).await.unwrap())
    }

    pub(crate) fn of(tool: Tool) -> Self {
        Self {
            toolbox: toolbox_of([tool]),
        }
    }

    pub(crate) async fn text(&self, tenant: &str, arguments: Value) -> Result<String, Error> {
        self.toolbox.call(&caller(tenant), "read", arguments).await
    }

    pub(crate) async fn page(&self, tenant: &str, arguments: Value) -> Value {
        let text = self
            .text(tenant, arguments.clone())
            .await
            .unwrap_or_else(|error| panic!("{arguments}: {error:?}"));
        assert!(text.len() <= 32_000);
        serde_json::from_str(&text).unwrap()
    }

    /// The rows of every page.
    pub(crate) async fn rows(&self, tenant: &str, arguments: Value) -> Vec<Value> {
        self.try_rows(&caller(tenant), arguments.clone())
            .await
            .unwrap_or_else(|error| panic!("{arguments}: {error:?}"))
    }

    pub(crate) async fn try_rows(&self, caller: &Caller, mut arguments: Value) -> Result<Vec<Value>, Error> {
        let mut rows = Vec::new();
        loop {
            let text = self.toolbox.call(caller, "read", arguments.clone()).await?;
            assert!(text.len() <= 32_000);
            let page: Value = serde_json::from_str(&text).unwrap();
            rows.extend(page["rows"].as_array().unwrap().iter().cloned());
            if page["has_more"] == false {
                return Ok(rows);
            }
            assert!(rows.len() < 5_000, "the pages go round in a circle");
            arguments["cursor"] = json!(page["next_cursor"].as_str().unwrap());
        }
    }

    /// One value of every row.
    pub(crate) async fn each(&self, caller: &Caller, name: &str, arguments: Value) -> Value {
        self.try_rows(caller, arguments)
            .await
            .unwrap()
            .into_iter()
            .map(|mut row| row[name].take())
            .collect()
    }

    pub(crate) async fn ids(&self, tenant: &str, arguments: Value) -> Vec<i64> {
        self.rows(tenant, arguments)
            .await
            .iter()
            .map(|row| row["id"].as_i64().unwrap())
            .collect()
    }
}

pub(crate) fn texts(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}
