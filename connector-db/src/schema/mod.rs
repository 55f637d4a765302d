//! What the live database says about its tables.

mod changes;
mod mysql;
mod postgres;
mod sqlite;

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::{Arc, Mutex},
};

pub use changes::Changes;
pub(crate) use changes::Doubts;
use changes::Stamps;
use connector_core::{Error, ErrorKind, Supplied, Tool, lock};
use tokio::{sync::OnceCell, time::timeout};

use crate::{
    Database, Select, SetupError, advice,
    engine::{Cell, Fault, Job, Locks, Row},
    plan,
    sql::{Dialect, Param, Statement},
};

/// The tables of a [`Database`]. Each is read when first asked for, and again once it has [changed](Self::changed).
pub struct Schema {
    pub(crate) database: Database,
    tables: Mutex<HashMap<String, Arc<Table>>>,
    stamps: Mutex<Stamps>,
    pub(crate) doubts: Arc<Doubts>,
    is_mariadb: OnceCell<bool>,
}

impl Schema {
    pub(crate) fn new(database: Database) -> Self {
        Self {
            database,
            tables: Mutex::default(),
            stamps: Mutex::default(),
            doubts: Arc::default(),
            is_mariadb: OnceCell::new(),
        }
    }

    /// Checks `select` and makes its tool.
    ///
    /// # Errors
    /// With every flaw of `select`, or if the database cannot be reached.
    pub async fn tool(&self, name: &str, description: &str, select: &Select) -> Result<Tool, SetupError> {
        let tool = plan::tool(self, name, description, select, Locks::Wait).await?;
        Ok(tool.ok_or(Error::from(Fault::Locked))?)
    }

    /// The same, but `None` instead of a wait while a migration has one of its tables locked.
    ///
    /// # Errors
    /// As [`tool`](Self::tool).
    pub async fn tool_unless_locked(
        &self,
        name: &str,
        description: &str,
        select: &Select,
    ) -> Result<Option<Tool>, SetupError> {
        plan::tool(self, name, description, select, Locks::GiveUp).await
    }

    /// What would make `select` faster or safer: a missing index, or row-level security without a `session`. Each
    /// comes with the SQL or the setting that mends it.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn advice(&self, select: &Select) -> Result<Vec<String>, Error> {
        advice::on(self, select).await
    }

    /// If our account can change a table that one of `selects` reads: the SQL that creates an account which can only
    /// read those tables. Characters of `name` and `password` that would need quoting become `_`.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn reader_sql(&self, selects: &[&Select], name: &str, password: &str) -> Result<Option<String>, Error> {
        advice::reader(self, selects, name, password).await
    }

    /// The names of the tables and views, as [`Select::new`] takes them. Partitions and system tables are left out.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn names(&self) -> Result<Vec<String>, Error> {
        let sql = match self.database.0.dialect {
            Dialect::Sqlite => sqlite::NAMES,
            Dialect::Postgres => postgres::NAMES,
            Dialect::MySql => mysql::NAMES,
        };
        let mut names: Vec<String> = self.rows(sql, &[]).await?.into_iter().map(|[name]| name).collect();
        names.sort();
        Ok(names)
    }

    /// The table or view with exactly this name, which may be `schema.table`.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn table(&self, name: &str) -> Result<Option<Arc<Table>>, Error> {
        if let Some(known) = lock(&self.tables).get(name) {
            return Ok(Some(known.clone()));
        }
        for (schema, table) in places(name) {
            self.stamp(schema, table).await?;
            let found = match self.database.0.dialect {
                Dialect::Sqlite => sqlite::table(self, schema, table).await?,
                Dialect::Postgres => postgres::table(self, schema, table).await?,
                Dialect::MySql => mysql::table(self, schema, table).await?,
            };
            if let Some(table) = found.map(Arc::new) {
                lock(&self.tables).insert(name.into(), table.clone());
                return Ok(Some(table));
            }
        }
        Ok(None)
    }

    /// A statement that is run on nobody's behalf.
    pub(crate) fn job(&self, statement: Statement) -> Job {
        let shared = &self.database.0;
        let constants = shared.session.iter().filter_map(|(name, value)| match value {
            Supplied::Constant(value) => Some((name.clone(), value.as_str().map_or(value.to_string(), Into::into))),
            Supplied::Caller(_) => None,
        });
        Job {
            statements: vec![statement],
            session: constants.collect(),
            timeout: shared.limits.timeout(),
            locks: Locks::Wait,
            witness: None,
        }
    }

    /// Gives the cells of a [`job`](Self::job) as text. NULL is empty.
    pub(crate) async fn run<const N: usize>(&self, job: Job) -> Result<Vec<[String; N]>, Fault> {
        let shared = &self.database.0;
        let mut rows = Vec::new();
        let mut keep = |row: &dyn Row| {
            let mut cells = [const { String::new() }; N];
            for (index, text) in cells.iter_mut().enumerate() {
                *text = match row.cell(index)? {
                    Cell::Text(bytes) | Cell::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                    Cell::Int(number) => number.to_string(),
                    Cell::Null | Cell::Real(_) => String::new(),
                };
            }
            rows.push(cells);
            Ok(true)
        };
        let late = |_| Fault::Lost(Error::from(ErrorKind::Timeout).with_cause("it did not answer in time"));
        timeout(shared.limits.timeout(), shared.pool.run(None, job, &mut keep)).await.map_err(late)??;
        Ok(rows)
    }

    async fn rows<const N: usize>(&self, sql: &str, params: &[&str]) -> Result<Vec<[String; N]>, Error> {
        let params = params.iter().map(|text| Param::Text((*text).into())).collect();
        let statement = Statement { text: sql.into(), params, ..Statement::new(self.database.0.dialect) };
        Ok(self.run(self.job(statement)).await?)
    }
}

/// The schemas and tables that `name` can mean, in order. The default schema is the empty one.
fn places(name: &str) -> impl Iterator<Item = (&str, &str)> {
    name.split_once('.').into_iter().chain([("", name)]).filter(move |_| !name.contains('\0'))
}

/// A name that the database itself gave. Nothing else is ever written into SQL as a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identifier(String);

impl Identifier {
    /// The name, unquoted.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name of the column at `position` in a subquery of ours.
    pub(crate) fn numbered(position: usize) -> Self {
        Self(format!("c{position}"))
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A table or a view.
#[derive(Debug)]
#[non_exhaustive]
pub struct Table {
    /// The schema that it is in.
    pub schema: Identifier,
    /// Its name there.
    pub name: Identifier,
    /// Whether it is a view that can have no index.
    pub is_view: bool,
    /// The schema's comment on it, or nothing.
    pub comment: String,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Its indexes on plain columns that cover all rows, with the primary key.
    pub indexes: Vec<Index>,
    /// Its foreign keys. The table that one points at may be one that our account cannot read.
    pub foreign_keys: Vec<ForeignKey>,
    /// Whether row-level security applies to our account.
    pub row_security: bool,
    /// Whether our account may change it.
    pub writable: bool,
}

impl Table {
    /// The column with exactly this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.as_str() == name)
    }

    /// The columns of the primary key, if there is one.
    pub fn primary_key(&self) -> &[String] {
        self.indexes.iter().find(|index| index.primary).map_or(&[], |index| &index.columns)
    }

    /// Whether no two rows can have the same value in this column.
    pub fn is_unique(&self, column: &str) -> bool {
        self.indexes.iter().any(|index| index.unique && index.columns == [column])
    }
}

/// A column.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Its name.
    pub name: Identifier,
    /// What it holds.
    pub kind: Kind,
    /// For text: the most characters that its type declares.
    pub length: Option<usize>,
    /// Whether it may be NULL.
    pub nullable: bool,
    /// The schema's comment on it, or nothing.
    pub comment: String,
    /// PostgreSQL: the quoted base type, without a length. MySQL: the type's name. SQLite: the affinity.
    pub(crate) native: String,
    /// What a plan's guard knows it by. PostgreSQL: its type's number. MySQL: its whole type. SQLite: its type and flags.
    pub(crate) declared: String,
    /// MySQL: the character set and collation.
    pub(crate) collation: Option<(Identifier, Identifier)>,
}

impl Column {
    pub(crate) fn is_mysql_enum_or_set(&self) -> bool {
        matches!(self.native.as_str(), "enum" | "set")
    }

    /// Whether it holds a search document or an embedding: long, and of no use to a reader.
    pub fn is_vector(&self) -> bool {
        matches!(self.native.rsplit('.').next(), Some("tsvector" | "vector" | "halfvec" | "sparsevec"))
            || matches!(&self.kind, Kind::Array(item) if matches!(**item, Kind::Float { .. }))
    }
}

/// What a column holds. A domain counts as its base type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Whole numbers.
    Integer {
        /// Whether they can pass ±(2^53 − 1), and so be strings in JSON.
        wide: bool,
    },
    /// Exact decimals.
    Decimal,
    /// Floating-point numbers.
    Float {
        /// Whether they have 32 bits.
        single: bool,
    },
    /// True or false.
    Boolean,
    /// Text.
    Text,
    /// One of these labels.
    Enum(Vec<String>),
    /// UUIDs.
    Uuid,
    /// Calendar dates.
    Date,
    /// Times of day.
    Time {
        /// Whether they have a zone.
        zoned: bool,
    },
    /// Dates with times.
    Timestamp {
        /// Whether they have a zone.
        zoned: bool,
    },
    /// JSON.
    Json,
    /// Bytes.
    Bytes,
    /// Arrays, of any number of dimensions.
    Array(Box<Kind>),
    /// A SQLite column without a type that we know.
    Any,
    /// Anything else, shown as the engine's text.
    Other {
        /// Whether the engine can sort it.
        ordered: bool,
    },
}

impl Kind {
    /// Whether a tenant's or a subject's id has exactly one spelling as such a value.
    pub fn holds_ids(&self) -> bool {
        matches!(
            self,
            Self::Integer { .. } | Self::Decimal | Self::Text | Self::Enum(_) | Self::Uuid | Self::Bytes | Self::Any
        )
    }
}

/// An index.
#[derive(Debug)]
#[non_exhaustive]
pub struct Index {
    /// Its columns, in order.
    pub columns: Vec<String>,
    /// Whether it is unique.
    pub unique: bool,
    /// Whether it is the primary key.
    pub primary: bool,
}

/// Columns that point at a row of another table.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ForeignKey {
    /// The column, or the first of several.
    pub column: String,
    /// The other table, as [`Schema::names`] has it.
    pub table: String,
    /// The column there.
    pub key: String,
    /// For a key of several columns: each further one, with its column there.
    pub rest: Vec<(String, String)>,
}

impl ForeignKey {
    /// Each column, with its column in the other table.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let rest = self.rest.iter().map(|(column, key)| (column.as_str(), key.as_str()));
        [(self.column.as_str(), self.key.as_str())].into_iter().chain(rest)
    }
}

/// Gathers rows of index name, column, unique and primary, which come in order. An index with an expression is left out.
fn indexes(rows: &[[String; 4]]) -> Vec<Index> {
    let plain = rows.chunk_by(|a, b| a[0] == b[0]).filter(|parts| parts.iter().all(|part| !part[1].is_empty()));
    let index = |parts: &[[String; 4]]| Index {
        columns: parts.iter().map(|part| part[1].clone()).collect(),
        unique: parts.iter().all(|part| is_true(&part[2])),
        primary: parts.iter().all(|part| is_true(&part[3])),
    };
    plain.map(index).collect()
}

/// Gathers rows of constraint, column, other table and column there, which come in order. Equal keys count once.
fn foreign_keys(rows: &[[String; 4]]) -> Vec<ForeignKey> {
    let keys = rows.chunk_by(|a, b| a[0] == b[0]).filter_map(|parts| {
        let [_, column, table, key] = parts.first()?.clone();
        let rest = parts.iter().skip(1).map(|part| (part[1].clone(), part[3].clone())).collect();
        Some(ForeignKey { column, table, key, rest })
    });
    keys.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The number in a type such as `varchar(40)`.
fn length(declared: &str) -> Option<usize> {
    declared.split(['(', ')']).nth(1)?.trim().parse().ok()
}

fn is_true(cell: &str) -> bool {
    matches!(cell, "1" | "true")
}
