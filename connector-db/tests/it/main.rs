//! One suite for every engine, and the tests of what only one of them has.
#![cfg(test)]

/// Runs each `async fn(Fixture)` against every engine.
///
/// Here and elsewhere, exactly the tests that need MySQL's server or client have `mysql` in their names, and those that need
/// PostgreSQL 18 have `postgres18`. So a machine without one of them can leave those out.
macro_rules! on_every_engine {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_every_engine!(@ $test sqlite Sqlite);
            on_every_engine!(@servers $test);
        }
    )+};
    (@servers $test:ident) => {
        on_every_engine!(@ $test postgres Postgres ignore);
        on_every_engine!(@ $test postgres18 Postgres18 ignore);
        on_every_engine!(@ $test pgbouncer PgBouncer ignore);
        on_every_engine!(@ $test mariadb MariaDb ignore);
        on_every_engine!(@ $test mysql MySql ignore);
    };
    (@ $test:ident $name:ident $engine:ident $($ignore:ident)?) => {
        #[tokio::test]
        $(#[$ignore = "needs a server: run cargo xtask integration"])?
        async fn $name() {
            super::$test(crate::fixture::Fixture::new(crate::fixture::Engine::$engine).await).await;
        }
    };
}

/// Like [`on_every_engine`], for what SQLite does not have.
macro_rules! on_every_server {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            on_every_engine!(@servers $test);
        }
    )+};
}

mod accounts;
mod audiences;
mod bounds;
mod changes;
mod columns;
mod declarations;
mod desk;
mod filters;
mod fixture;
mod fuzz;
mod fuzz_queries;
mod golden;
mod indexes;
mod inspection;
mod oddities;
mod paging;
mod placement;
mod property;
mod proxies;
mod query;
mod review;
mod rules;
mod scoping;
mod servers;
mod setup;
mod sqlite;
mod tenants;
mod time;
mod totals;
mod urls;
mod values;
