//! Tools that read rows of SQLite, PostgreSQL and MySQL or MariaDB, as one tenant.
//!
//! [`Tables`] say once whose each row is and who sees it. A [`Select`] fixes the table, the columns, the filters and the
//! order of one tool, and may declare its table in place. The model only fills in values.
//! A [`Query`] lets the model put its own questions to the declared tables, under the same rules.
//! Each engine is a cargo feature: `sqlite`, `postgres` and `mysql`, all on by default.
//!
//! ```
//! use connector_core::{Caller, Record, Toolbox, Tools};
//! use connector_db::{Database, Filter, Operator, Select};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let url = format!("sqlite:{}", folder.path().join("shop.db").display());
//! # let mut setup = <sqlx::SqliteConnection as sqlx::Connection>::connect(&format!("{url}?mode=rwc")).await?;
//! # sqlx::raw_sql("CREATE TABLE orders (id INTEGER PRIMARY KEY, shop TEXT, total INT);
//! #     INSERT INTO orders VALUES (1, 'acme', 5), (2, 'acme', 50), (3, 'globex', 70)").execute(&mut setup).await?;
//! let database = Database::builder(url).build()?;
//! let select = Select::new("orders", "shop")
//!     .columns(["id", "total"])
//!     .filter(Filter::new("at_least", "total", Operator::GreaterOrEqual));
//! let tool = database.tool("list_orders", "The shop's orders.", &select).await?;
//! let toolbox = Toolbox::new(Tools::new([tool])?, |_: &Record<'_>| {});
//!
//! let page = toolbox.call(&Caller::new("acme".parse()?), "list_orders", r#"{"at_least": 10}"#).await?;
//! assert_eq!(page, r#"{"rows":[{"id":2,"total":50}],"has_more":false}"#);
//! # Ok(()) }
//! ```
//!
//! # Guarantees
//!
//! - Every query has the tenant predicate and a row limit. The tenant matches byte for byte, whatever the column's
//!   collation or type would let through, and the column's index still serves it.
//! - Every use of a table carries its rules: as the start, in a path, a total, a filter or a search. A row that the caller
//!   cannot see changes no answer and no error.
//! - Only names that the live schema has reach the SQL, quoted. Every value is bound. A fixed tool takes nothing but values
//!   from the model, and a query tool looks up its names among those that the caller may use.
//! - Connections are read-only at the engine. Nothing is created, not even a missing SQLite file.
//! - A result is at most 32,000 bytes, and a huge cell is cut or measured before it reaches this process.
//! - Following `next_cursor` gives every row once. A cursor is encrypted, and good only for its tool, caller and filters.
//! - A query stops on the server at the deadline and on cancellation. One tenant holds at most half of the connections.
//! - After a change of the schema, a tool gives the right answer or an error.
//!
//! # Not guaranteed
//!
//! - That the rules or a view's definition are right. Those are yours to review.
//! - A snapshot across pages: a row whose order columns change between two calls may be missed or seen twice.
//! - That a tool keeps answering after a migration. [`Schema::changed`] says when to make it again.

#![cfg_attr(
    not(all(feature = "mysql", feature = "postgres", feature = "sqlite")),
    allow(
        dead_code,
        unused_imports,
        reason = "some of what engines share is used by only one of them"
    )
)]

mod bind;
mod cursor;
mod database;
mod directory;
pub mod draft;
mod engine;
mod error;
mod model;
mod page;
mod place;
mod placement;
mod plan;
mod pool;
mod render;
mod review;
mod schema;
mod source;
mod sql;
mod time;
mod tool;

pub use database::{Builder, Database};
pub use error::{InvalidDatabase, SetupError};
pub use model::{
    Aggregate, Condition, Directory, Field, Filter, Group, InvalidTerm, JsonType, Lookup, LookupTenant, Operator,
    Order, Parent, Placement, Query, Relation, Rule, Select, Stored, TableRules, Tables, Tenancy, Tenant,
};
pub use review::{
    Audience, Explained, FieldReport, Finding, QueryReport, RelationReport, Report, TableReport, Warning,
};
pub use schema::{Changes, Column, ForeignKey, Identifier, Index, Kind, Schema, Table};
pub use tool::ToolKind;
