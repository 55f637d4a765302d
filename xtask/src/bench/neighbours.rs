//! Measures how long a tenant waits while other tenants overload the server, and while the schema changes.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use serde_json::json;
use xtask::Outcome;

use super::{
    backends::{Bench, TENANTS},
    gateways::{Config, Gateway, orders_tool},
    report::{greatest, median, milliseconds, table},
    work::{Request, Tenancy, Work, call_body},
};

/// How long the bystander calls during each load.
const WATCH: Duration = Duration::from_secs(10);
/// The slow tool's column and its description, so both its rows and the list of tools have this word.
const SERVED: &str = "snooze";
const MIGRATIONS: usize = 9;
/// How long a tool may take to come back after a migration.
const MAX_OUTAGE: Duration = Duration::from_secs(10);

/// The first tenant is the bystander, and makes quick calls while the others keep the server busy.
pub(super) fn bystander(bench: &Bench) -> Outcome {
    bench
        .sql("CREATE VIEW slow AS SELECT n AS tenant_id, pg_sleep(3)::text AS snooze FROM generate_series(1, 100) n")?;
    let mut tools = orders_tool("orders", "orders");
    tools += "  slow: { source: shop, description: A snooze., table: slow, tenant: tenant_id, columns: [snooze] }\n";
    for number in 1..1_000 {
        tools += &orders_tool(&format!("orders_{number}"), "orders");
    }
    let orders = Work::orders(Tenancy::Tokens(&bench.tokens));
    let gateway = Gateway::porthole(bench, &Config::new(tools), &orders)?;

    let others = &bench.tokens[1..];
    let slow = call_body(1, "slow", &json!({}));
    let listing = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }).to_string();
    table(&["A bystander's `orders`, beside", "Calls", "p50 ms", "Slowest ms"]);
    for (name, noise) in [
        ("Nobody", Vec::new()),
        ("2 tenants with 8 queries of 3 s each", clients(&others[..2], 8, &slow)),
        ("8 tenants with 8 queries of 3 s each", clients(&others[..8], 8, &slow)),
        (
            "A tenant that lists 1,000 tools on 64 connections",
            clients(&others[..1], 64, &listing),
        ),
    ] {
        let waits = watch_during(&gateway.url, &noise, &orders)?;
        let calls = waits.len();
        let slowest = greatest(&waits);
        println!("| {name} | {calls} | {:.2} | {slowest:.1} |", median(waits));
    }
    Ok(())
}

/// One request for each client, where every tenant in `tokens` has `per_tenant` clients.
fn clients(tokens: &[String], per_tenant: usize, body: &str) -> Vec<Request> {
    let mut requests = Vec::new();
    for _ in 0..per_tenant {
        for token in tokens {
            requests.push(Request {
                token: Some(token.clone()),
                body: body.into(),
            });
        }
    }
    requests
}

/// The milliseconds that each `quick` call takes, while a thread for each request in `noise` keeps sending it.
fn watch_during(url: &str, noise: &[Request], quick: &Work) -> Outcome<Vec<f64>> {
    let done = AtomicBool::new(false);
    let was_served = AtomicBool::new(noise.is_empty());
    let keep_sending = |request: &Request| {
        while !done.load(Ordering::Relaxed) {
            // Refusals and timeouts are part of this load, as long as some of it is served.
            if request.send(url).is_ok_and(|answer| answer.contains(SERVED)) {
                was_served.store(true, Ordering::Relaxed);
            }
        }
    };
    let waits = scope(|threads| {
        for request in noise {
            threads.spawn(|| keep_sending(request));
        }
        sleep(Duration::from_secs(1));
        let waits = watch(url, quick);
        done.store(true, Ordering::Relaxed);
        waits
    })?;
    if !was_served.into_inner() {
        return Err("none of the neighbours' requests was served, so they were no load".into());
    }
    Ok(waits)
}

fn watch(url: &str, quick: &Work) -> Outcome<Vec<f64>> {
    let began = Instant::now();
    let mut waits = Vec::new();
    while began.elapsed() < WATCH {
        let sent = Instant::now();
        quick.once(url)?;
        waits.push(milliseconds(sent.elapsed()));
        sleep(Duration::from_millis(20));
    }
    Ok(waits)
}

/// The time from the end of a migration to the first right answer, with one or many tools on the changed table.
pub(super) fn migrations(bench: &Bench) -> Outcome {
    let customers = 5;
    bench.create_orders("moving", TENANTS, customers)?;
    let orders = Work::orders_in(Tenancy::Tokens(&bench.tokens), TENANTS, customers, |_| {
        "moving_0".into()
    });
    table(&["Tools on a retyped table", "Back after, median ms", "Slowest ms"]);
    for count in [1, 1_000] {
        let tool = |number| orders_tool(&format!("moving_{number}"), "moving");
        let tools: String = (0..count).map(tool).collect();
        let gateway = Gateway::porthole(bench, &Config::new(tools), &orders)?;
        let mut waits = Vec::new();
        for sql_type in ["text", "integer"].iter().cycle().take(MIGRATIONS) {
            retype_tenant_column(bench, "moving", sql_type)?;
            waits.push(time_until_answered(&gateway.url, &orders)?);
            sleep(Duration::from_millis(700));
        }
        retype_tenant_column(bench, "moving", "integer")?;
        let slowest = greatest(&waits);
        println!("| {count} | {:.0} | {slowest:.0} |", median(waits));
    }
    Ok(())
}

pub(super) fn retype_tenant_column(bench: &Bench, table: &str, sql_type: &str) -> Outcome {
    bench.sql(&format!(
        "ALTER TABLE {table} ALTER tenant_id TYPE {sql_type} USING tenant_id::{sql_type}"
    ))
}

/// Calls until the answer is right, and gives the milliseconds that this took.
pub(super) fn time_until_answered(url: &str, work: &Work) -> Outcome<f64> {
    let began = Instant::now();
    while let Err(failure) = work.once(url) {
        if began.elapsed() > MAX_OUTAGE {
            return Err(format!("the tool did not come back: {failure}").into());
        }
        sleep(Duration::from_millis(5));
    }
    Ok(milliseconds(began.elapsed()))
}
