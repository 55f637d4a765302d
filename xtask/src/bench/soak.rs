//! A long run with everything that happens to a server in use. It fails on a wrong answer, or if memory or descriptors leak.
//!
//! wrk keeps each kind of tool busy in turn. Meanwhile one thread makes calls that must fail, and another reloads the config
//! and migrates a table.

use std::{
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use serde_json::json;
use xtask::Outcome;

use super::{
    backends::{Bench, CUSTOMERS, TENANTS},
    gateways::{
        Config, Gateway, PROXIED_TOOL, QUERY_TOOL, both_tools, declared_source, far_source, orders_tool, start_upstream,
    },
    load::{BUSY, Load},
    neighbours::{retype_tenant_column, time_until_answered},
    report::{number, table},
    work::{ORDER_COLUMNS, ORDER_MARKER, Request, Tenancy, Work},
};

/// The clients connect anew after this long, and leave their last calls unanswered.
const TURN_SECONDS: u32 = 5;
const BETWEEN_CHANGES: Duration = Duration::from_secs(2);
/// The table `changing` has this many customers for each tenant.
const FEW_CUSTOMERS: usize = 5;
/// How far memory and descriptors may rise above what they were after the first minute. A reload closes a pool and an
/// MCP source's connections, so a sample may or may not include some fifty descriptors.
const MORE_MIB: f64 = 10.0;
const MORE_DESCRIPTORS: usize = 64;

const FAILING_TOOLS: &str = "  missing: { source: api, description: d, path: /missing.json, tenant: shared }
  too_much: { source: api, description: d, path: /item.json, tenant: shared, max_bytes: 1000 }
  too_slow: { source: shop, description: d, table: sleepy, tenant: tenant_id, columns: [nap], timeout: 100ms }
";

struct Soak<'a> {
    bench: &'a Bench,
    upstream: Gateway,
    gateway: Gateway,
    failed_calls: AtomicU32,
    reloads: AtomicU32,
    migrations: AtomicU32,
    is_over: AtomicBool,
}

pub(super) fn run(bench: &Bench) -> Outcome {
    bench.create_orders("changing", TENANTS, FEW_CUSTOMERS)?;
    bench
        .sql("CREATE VIEW sleepy AS SELECT n AS tenant_id, pg_sleep(3)::text AS nap FROM generate_series(1, 100) n")?;
    let upstream = start_upstream(bench)?;
    let first = Work::item(Tenancy::Tokens(&bench.tokens));
    let soak = Soak {
        bench,
        gateway: Gateway::porthole(bench, &config(bench, &upstream, 0), &first)?,
        upstream,
        failed_calls: AtomicU32::new(0),
        reloads: AtomicU32::new(0),
        migrations: AtomicU32::new(0),
        is_over: AtomicBool::new(false),
    };
    scope(|threads| {
        let failing = threads.spawn(|| soak.until_over(Soak::make_failing_calls));
        let changing = threads.spawn(|| soak.until_over(Soak::reload_and_migrate));
        let loaded = soak.keep_busy();
        soak.is_over.store(true, Relaxed);
        for thread in [failing, changing] {
            thread.join().map_err(|_| "a thread of the soak failed")??;
        }
        loaded
    })
}

/// Each edition has a tool that no other has. It also changes every source that it can, so that they are built anew.
fn config(bench: &Bench, upstream: &Gateway, edition: u32) -> Config {
    let tools = [
        &both_tools(),
        QUERY_TOOL,
        PROXIED_TOOL,
        FAILING_TOOLS,
        &orders_tool("changing", "changing"),
        &orders_tool(&format!("edition_{edition}"), "orders"),
    ];
    let mut sources = String::new();
    for source in [declared_source(bench), far_source(bench, upstream)] {
        sources += &source.replacen('{', &format!("{{ timeout: {}s,", 10 + edition % 2), 1);
    }
    Config::new(tools.concat()).with_sources(sources).with_lock_file()
}

impl Soak<'_> {
    fn keep_busy(&self) -> Outcome {
        let tenancy = Tenancy::Tokens(&self.bench.tokens);
        let works = [
            Work::orders(tenancy),
            Work::item(tenancy),
            Work::query(&self.bench.tokens, CUSTOMERS, &ORDER_COLUMNS),
            Work::item_from(tenancy, "proxied"),
        ];
        let loads = works.each_ref().map(|work| Load::new(&self.gateway, work, BUSY));
        table(&[
            "Minute",
            "Calls",
            "Failing calls",
            "Reloads",
            "Migrations",
            "RSS MiB",
            "Descriptors",
        ]);
        let mut calls = 0.0;
        let mut after_first_minute = None;
        let mut has_grown = false;
        for minute in 1..=self.bench.pace.minutes {
            for load in loads.iter().cycle().take((60 / TURN_SECONDS) as usize) {
                calls += load.run(self.bench, TURN_SECONDS)?.calls;
                if self.is_over.load(Relaxed) {
                    return Err("the soak was cut short".into());
                }
            }
            sleep(Duration::from_millis(200));
            let memory = self.gateway.memory()?;
            let descriptors = self.gateway.descriptors()?;
            let events = [&self.failed_calls, &self.reloads, &self.migrations];
            let events = events.map(|count| number(count.load(Relaxed).into(), 0)).join(" | ");
            println!(
                "| {minute} | {} | {events} | {memory:.1} | {descriptors} |",
                number(calls, 0)
            );
            let (first_memory, first_descriptors) = *after_first_minute.get_or_insert((memory, descriptors));
            has_grown |= memory > first_memory + MORE_MIB || descriptors > first_descriptors + MORE_DESCRIPTORS;
        }
        if has_grown {
            return Err("memory or descriptors have grown since the first minute".into());
        }
        Ok(())
    }

    /// Repeats a step until the soak is over. If the step fails, it is over.
    fn until_over(&self, step: fn(&Self) -> Outcome) -> Outcome {
        while !self.is_over.load(Relaxed) {
            step(self).inspect_err(|_| self.is_over.store(true, Relaxed))?;
        }
        Ok(())
    }

    fn make_failing_calls(&self) -> Outcome {
        let token = &self.bench.tokens[self.failed_calls.load(Relaxed) as usize % TENANTS];
        let none = json!({});
        for (request, expected) in [
            (Request::call("not-a-token", "orders", &none), "token"),
            (Request::call(token, "no_such_tool", &none), "tool"),
            (
                Request::call(token, "orders", &json!({ "customer_id": "x" })),
                "invalid_input",
            ),
            (
                Request::call(token, "query", &json!({ "table": "nowhere" })),
                "invalid_input",
            ),
            (Request::call(token, "missing", &none), "404"),
            (Request::call(token, "too_much", &none), "too_large"),
            (Request::call(token, "too_slow", &none), "timeout"),
        ] {
            let answer = request.send(&self.gateway.url)?;
            if !is_failure(&answer) || !answer.contains(expected) {
                return Err(format!("{} should fail with {expected}, and got {answer:.500}", request.body).into());
            }
            self.failed_calls.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn reload_and_migrate(&self) -> Outcome {
        sleep(BETWEEN_CHANGES);
        self.reload()?;
        sleep(BETWEEN_CHANGES);
        self.migrate()
    }

    /// The new edition's tool must come, and the old one's must be gone by then.
    fn reload(&self) -> Outcome {
        let old = self.reloads.load(Relaxed);
        let tenancy = Tenancy::Tokens(&self.bench.tokens);
        // A customer's first order is the same in a table of any size, but for the very first customer, who is left out.
        let call_of = |edition| {
            let mut work = Work::orders_in(tenancy, TENANTS, 1, |_| format!("edition_{edition}"));
            work.requests.remove(0);
            work
        };
        let config = config(self.bench, &self.upstream, old + 1);
        self.gateway.reconfigure(self.bench, &config)?;
        time_until_answered(&self.gateway.url, &call_of(old + 1))?;
        if !is_failure(&call_of(old).requests[0].send(&self.gateway.url)?) {
            return Err("a tool that was taken out of the config still answers".into());
        }
        self.reloads.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Changes the type of a tenant column. Meanwhile each answer must be right or a failure, and soon all must be right.
    fn migrate(&self) -> Outcome {
        let sql_type = ["text", "integer"][self.migrations.load(Relaxed) as usize % 2];
        let tenancy = Tenancy::Tokens(&self.bench.tokens);
        let work = Work::orders_in(tenancy, TENANTS, FEW_CUSTOMERS, |_| "changing".into());
        let began = Instant::now();
        scope(|threads| {
            let migration = threads.spawn(|| retype_tenant_column(self.bench, "changing", sql_type));
            for request in work.requests.iter().cycle() {
                let is_migrated = migration.is_finished();
                let answer = request.send(&self.gateway.url)?;
                if !is_failure(&answer) {
                    work.check(&answer)?;
                    if is_migrated {
                        break;
                    }
                } else if began.elapsed() > Duration::from_secs(10) {
                    return Err(format!("the tool did not come back: {answer:.500}").into());
                }
            }
            migration.join().map_err(|_| "the migration failed")?
        })?;
        work.repeat(&self.gateway.url, TENANTS)?;
        self.migrations.fetch_add(1, Relaxed);
        Ok(())
    }
}

/// Whether the answer says that the call failed, and has no rows.
fn is_failure(answer: &str) -> bool {
    let says_so = answer.contains("\"isError\":true") || answer.contains("\"error\":");
    says_so && !answer.contains(ORDER_MARKER)
}
