//! Compares the query tool's latency with hand-written SQL and SLayer, for a big tenant and one of a thousand small ones.
//!
//! The data, the config and the queries are in `bench/queries`. `BENCH_ONLY` keeps the lines whose `ENGINE QUERY TENANT`
//! has all of its words, as in `BENCH_ONLY="sqlite median big"`.

mod contenders;
mod desk;
mod files;
mod rows;
mod sql_client;
mod twelve;

use std::{env, time::Instant};

use xtask::Outcome;

use self::{
    contenders::{Contender, Porthole, Slayer, ask_in_sql},
    desk::{Desk, Engine, Tenant},
    sql_client::SqlClient,
    twelve::Query,
};
use crate::bench::{
    backends::Bench,
    report::{median, table},
};

/// PostgreSQL may change a prepared statement's plan at its sixth run, so Porthole is timed after that.
const WARM_UP: usize = 6;
/// Contenders take turns for this long, but for no fewer than `MIN_ROUNDS`.
const SECONDS: f64 = 1.5;
const MIN_ROUNDS: usize = 5;
/// A turn is as many calls as fill this time.
const TURN_MS: f64 = 10.0;

/// One line of the table.
#[derive(Clone, Copy)]
struct Case<'a> {
    query: &'a Query,
    tenant: Tenant,
}

pub(in crate::bench) fn measure(bench: &Bench) -> Outcome {
    let queries = twelve::read()?;
    for engine in [Engine::Postgres, Engine::Sqlite] {
        let cases = chosen_cases(&queries, engine);
        if !cases.is_empty() {
            compare(bench, &Desk::load(bench, engine)?, &cases)?;
        }
    }
    Ok(())
}

/// Each query for each tenant, as far as `BENCH_ONLY` allows.
fn chosen_cases(queries: &[Query], engine: Engine) -> Vec<Case<'_>> {
    let only = env::var("BENCH_ONLY").unwrap_or_default().to_lowercase();
    let mut cases = Vec::new();
    for query in queries {
        for tenant in Tenant::BOTH {
            let line = format!("{} {} {}", engine.key(), query.name.to_lowercase(), tenant.size);
            if only.split_whitespace().all(|word| line.contains(word)) {
                cases.push(Case { query, tenant });
            }
        }
    }
    cases
}

fn compare(bench: &Bench, desk: &Desk, cases: &[Case<'_>]) -> Outcome {
    let sql = SqlClient::connect(&desk.location)?;
    let porthole = Porthole::start(bench, desk)?;
    let slayer = Slayer::start(bench, desk)?;
    println!("\n{}", desk.versions()?);
    table(&["Query", "Tenant", "SQL ms", "Porthole ms", "SLayer ms"]);
    for &Case { query, tenant } in cases {
        let mut contenders = vec![porthole.ask(query, tenant)?, slayer.ask(query, tenant)?];
        for statement in query.statements(desk.engine) {
            contenders.push(ask_in_sql(&sql, statement, tenant));
        }
        let timed = check(&mut contenders).and_then(|()| in_turn(&mut contenders, tenant));
        let times = timed.map_err(|failure| format!("{}, for the {} tenant: {failure}", query.name, tenant.size))?;
        let [ours, theirs, by_hand @ ..] = times.as_slice() else {
            return Err("a contender is missing".into());
        };
        // If the query can be written in several ways, the fastest counts.
        let by_hand = by_hand.iter().copied().fold(f64::INFINITY, f64::min);
        println!(
            "| {} | {} | {by_hand:.2} | {ours:.2} | {theirs:.2} |",
            query.name, tenant.size
        );
    }
    Ok(())
}

/// Fails unless all give the rows of the last contender, which is SQL.
fn check(contenders: &mut [Contender<'_>]) -> Outcome {
    let (reference, others) = contenders.split_last_mut().ok_or("there are no contenders")?;
    let expected = (reference.call)()?.rows;
    if expected.is_empty() {
        return Err("the SQL gives no rows, which would prove nothing".into());
    }
    for other in others {
        let rows = (other.call)()?.rows;
        if let Err(difference) = rows.check(&expected) {
            return Err(format!("{} {difference}", other.name).into());
        }
    }
    Ok(())
}

/// The median milliseconds of each contender. They take turns, so that noise affects all of them alike.
fn in_turn(contenders: &mut [Contender<'_>], tenant: Tenant) -> Outcome<Vec<f64>> {
    // The big tenant's calls are slow, so only Porthole, which is first, is warmed up for it.
    // The others have run once, in the check.
    let warmed = if tenant.is_big() {
        &mut contenders[..1]
    } else {
        &mut *contenders
    };
    for contender in warmed {
        for _ in 0..WARM_UP {
            (contender.call)()?;
        }
    }
    let began = Instant::now();
    let mut times = vec![Vec::new(); contenders.len()];
    let mut round = 0;
    while round < MIN_ROUNDS || began.elapsed().as_secs_f64() < SECONDS {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            // The first call after another contender's finds the processor's caches cold, so quick ones are repeated.
            let mut spent = 0.0;
            while spent < TURN_MS {
                let ms = (contender.call)()?.ms;
                times.push(ms);
                spent += ms;
            }
        }
        round += 1;
    }
    Ok(times.into_iter().map(median).collect())
}
