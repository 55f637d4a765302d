//! Measures start-up time, memory and connections with a schema or a database for each of many tenants.

use std::{ops::RangeInclusive, thread, time::Duration};

use serde_json::json;
use xtask::Outcome;

use super::{
    backends::Bench,
    gateways::{Config, Gateway},
    load::{BUSY, Load},
    report::{median, milliseconds, number, table},
    work::{Request, Work},
};

const TOOL: &str = "  notes: { source: placed, description: Notes., table: notes }\n";
const TIMED_STARTS: usize = 5;

/// What each tenant has of its own.
#[derive(Clone, Copy)]
enum Place {
    Schema,
    Database,
}

impl Place {
    /// Its key in a `placement`.
    fn key(self) -> &'static str {
        match self {
            Self::Schema => "schema",
            Self::Database => "database",
        }
    }

    /// Creates each of these tenants' places, with a note of that tenant's own.
    fn create(self, bench: &Bench, tenants: RangeInclusive<usize>) -> Outcome {
        for tenant in tenants {
            let name = format!("tenant_{tenant}");
            match self {
                Self::Schema => {
                    let notes = create_notes(&format!("{name}.notes"), tenant);
                    bench.sql(&format!("CREATE SCHEMA {name}; {notes}"))?;
                }
                Self::Database => {
                    bench.sql(&format!("CREATE DATABASE {name} STRATEGY file_copy"))?;
                    bench.sql_in(&name, &[create_notes("notes", tenant)])?;
                }
            }
        }
        Ok(())
    }
}

fn note_of(tenant: usize) -> String {
    format!("NOTE-{tenant}.")
}

/// The table is analyzed, because tables in real use have statistics, which make the catalog larger.
fn create_notes(table: &str, tenant: usize) -> String {
    let note = note_of(tenant);
    format!(
        "CREATE TABLE {table} (id int PRIMARY KEY, body text NOT NULL); \
         INSERT INTO {table} VALUES (1, '{note}'); ANALYZE {table}"
    )
}

pub(super) fn many_places(bench: &Bench) -> Outcome {
    table(&["Places", "Ready ms", "Peak RSS MiB", "Most connections", "Calls/s"]);
    for (place, many) in [(Place::Schema, 2_000), (Place::Database, 500)] {
        place.create(bench, 1..=1)?;
        measure(bench, place, 1)?;
        place.create(bench, 2..=many)?;
        measure(bench, place, many)?;
    }
    Ok(())
}

fn measure(bench: &Bench, place: Place, count: usize) -> Outcome {
    let kind = place.key();
    let source = format!(
        "  placed:\n    database: '{}'\n    placement: {{ {kind}: 'tenant_{{tenant}}', sample: '1' }}\n    \
         tables: {{ notes: {{ tenant: placed, columns: [id, body] }} }}",
        bench.database()
    );
    let config = Config::new(TOOL).with_sources(source);
    let call = |token: &String| Request::call(token, "notes", &json!({}));
    let work = Work {
        marker: "NOTE-",
        count: 1,
        requests: bench.tokens[..count].iter().map(call).collect(),
    };
    let mut start_times = Vec::new();
    for _ in 0..TIMED_STARTS {
        let gateway = Gateway::porthole(bench, &config, &work)?;
        start_times.push(milliseconds(gateway.ready));
    }
    let ready = median(start_times);

    let gateway = Gateway::porthole(bench, &config, &work)?;
    for (tenant, request) in (1..).zip(&work.requests) {
        if !request.send(&gateway.url)?.contains(&note_of(tenant)) {
            return Err(format!("tenant {tenant} does not get its own row").into());
        }
    }
    let load = Load::new(&gateway, &work, BUSY);
    let mut most_connections = 0;
    let figures = thread::scope(|scope| {
        let running = scope.spawn(|| load.run(bench, 4));
        while !running.is_finished() {
            most_connections = most_connections.max(gateway.connections_to(bench.postgres.url())?);
            thread::sleep(Duration::from_millis(20));
        }
        running.join().map_err(|_| "the load failed")?
    })?;
    let plural = if count == 1 { "" } else { "s" };
    let peak = gateway.peak_memory()?;
    let rate = number(figures.rate, 0);
    println!("| {count} {kind}{plural} | {ready:.0} | {peak:.0} | {most_connections} | {rate} |");
    Ok(())
}
