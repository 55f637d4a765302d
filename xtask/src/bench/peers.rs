//! Compares Porthole's throughput, processor time, latency, memory and start-up time with those of its peers.

use xtask::Outcome;

use super::{
    backends::{Bench, CUSTOMERS},
    cpu,
    gateways::{Config, Gateway, PROXIED_TOOL, QUERY_TOOL, both_tools, declared_source, far_source, start_upstream},
    load::{BUSY, Load, Turns, in_turn},
    report::{Samples, milliseconds, table},
    work::{ORDER_COLUMNS, Request, Tenancy, Work},
};

/// The quick servers are started this many times for each round, because a start is short and varies much.
const STARTS_IN_A_ROUND: u32 = 3;
/// The peers that take seconds to start are started this many times in all.
const SLOW_STARTS: u32 = 3;

/// One server's figures for one workload.
struct Speed {
    /// On many connections.
    busy: Turns,
    /// On one connection.
    single: Turns,
}

impl Speed {
    fn p50(&self) -> Samples {
        self.single.of(|turn| turn.p50)
    }

    fn p99(&self) -> Samples {
        self.single.of(|turn| turn.p99)
    }

    fn latency_cells(&self) -> String {
        format!("{} | {}", self.p50().cell(2), self.p99().cell(2))
    }
}

/// A running server, with the milliseconds that it took to be ready at each start.
struct Contender {
    gateway: Gateway,
    ready: Samples,
}

/// The query tool has a process of its own, so that the other has the same two tools as the peers.
struct Contenders {
    porthole: Contender,
    query: Contender,
    toolbox: Contender,
    fastmcp: Contender,
    dbhub: Contender,
}

/// The name of a ratio, with its value in each round.
type Ratio = (&'static str, Samples);

pub(super) fn compare(bench: &Bench) -> Outcome {
    let ours = Work::orders(Tenancy::Tokens(&bench.tokens));
    let theirs = Work::orders(Tenancy::Argument);
    let as_query = Work::query(&bench.tokens, CUSTOMERS, &ORDER_COLUMNS);
    let query_config = Config::new(QUERY_TOOL).with_sources(declared_source(bench));
    let item_url = format!("{}/item.json", bench.api.url());

    bench.flush_files()?;
    let [porthole, toolbox, query] = time_starts(
        bench,
        bench.pace.rounds * STARTS_IN_A_ROUND,
        [
            &|| Gateway::porthole(bench, &Config::new(both_tools()), &ours),
            &|| Gateway::toolbox(bench, &theirs),
            &|| Gateway::porthole(bench, &query_config, &as_query),
        ],
    )?;
    let [fastmcp, dbhub] = time_starts(
        bench,
        bench.pace.rounds.min(SLOW_STARTS),
        [
            &|| Gateway::fastmcp("tools", [&bench.database(), &item_url], &theirs),
            &|| Gateway::dbhub(bench, &theirs),
        ],
    )?;
    let all = Contenders {
        porthole,
        query,
        toolbox,
        fastmcp,
        dbhub,
    };

    let mut ratios = orders(bench, &all, &ours, &as_query, &theirs)?;
    ratios.extend(item(bench, &all, &item_url)?);
    ratios.push((
        "Start to ready, to Toolbox",
        all.porthole.ready.over(&all.toolbox.ready),
    ));

    table(&["Server", "Peak RSS MiB", "Ready ms", "Range"]);
    for (name, Contender { gateway, ready }) in [
        ("Porthole", &all.porthole),
        ("Porthole with the query tool", &all.query),
        ("Toolbox", &all.toolbox),
        ("FastMCP", &all.fastmcp),
        ("DBHub", &all.dbhub),
    ] {
        println!(
            "| {name} | {:.1} | {} |",
            gateway.peak_memory()?,
            ready.cells_with_range(0)
        );
    }
    table(&["Porthole's ratio", "Median", "Range"]);
    for (name, ratio) in ratios {
        println!("| {name} | {} |", ratio.cells_with_range(2));
    }
    Ok(())
}

/// Starts the servers in turn, and leaves each running after its last start.
fn time_starts<const N: usize>(
    bench: &Bench,
    times: u32,
    starts: [&dyn Fn() -> Outcome<Gateway>; N],
) -> Outcome<[Contender; N]> {
    let mut contenders = Vec::new();
    // The first start is not timed, because it creates Porthole's store and fills the page cache.
    for start in starts {
        contenders.push(Contender {
            gateway: start()?,
            ready: Samples(Vec::new()),
        });
    }
    let mut order: Vec<usize> = (0..N).collect();
    for _ in 0..times {
        for &index in &order {
            // The last start has left a server that warms up, and backends of the one that it replaced.
            let mut busy = Vec::from_iter(contenders.iter().map(|contender| contender.gateway.pid()));
            busy.push(bench.postgres_pid()?);
            cpu::wait_until_idle(&busy)?;
            let contender = &mut contenders[index];
            contender.gateway = starts[index]()?;
            contender.ready.0.push(milliseconds(contender.gateway.ready));
        }
        order.reverse();
    }
    Ok(contenders.try_into().map_err(|_| "a contender is missing")?)
}

fn orders(bench: &Bench, all: &Contenders, ours: &Work, as_query: &Work, theirs: &Work) -> Outcome<Vec<Ratio>> {
    let loads = |connections| {
        [
            Load::new(&all.query.gateway, as_query, connections),
            Load::new(&all.porthole.gateway, ours, connections),
            Load::new(&all.toolbox.gateway, theirs, connections),
            Load::new(&all.fastmcp.gateway, theirs, connections).in_few_rounds(),
            Load::new(&all.dbhub.gateway, theirs, connections).in_few_rounds(),
        ]
    };
    let [query, porthole, toolbox, fastmcp, dbhub] = loads(BUSY);
    let prepared = Load::pgbench("prepared");
    let simple = Load::pgbench("simple").in_few_rounds();
    let [query, porthole, toolbox, prepared, simple, fastmcp, dbhub] =
        in_turn(bench, [query, porthole, toolbox, prepared, simple, fastmcp, dbhub])?;
    let single = in_turn(bench, loads(1))?;
    let [query, porthole, toolbox, fastmcp, dbhub] = speeds([query, porthole, toolbox, fastmcp, dbhub], single)?;

    table(&[
        "`orders`",
        "Calls/s",
        "Range",
        "Own CPU µs",
        "Database CPU µs",
        "p50 ms",
        "p99 ms",
    ]);
    let database_cpu = |busy: &Turns| busy.of(|turn| turn.database_cpu);
    let cells = |busy: &Turns| format!("{} | {}", busy_cells(busy), database_cpu(busy).cell(0));
    for (name, speed) in [
        ("Porthole", &porthole),
        ("Porthole's query tool", &query),
        ("Toolbox", &toolbox),
        ("FastMCP", &fastmcp),
        ("DBHub", &dbhub),
    ] {
        println!("| {name} | {} | {} |", cells(&speed.busy), speed.latency_cells());
    }
    println!("| pgbench with prepared statements | {} | | |", cells(&prepared));
    println!("| pgbench without | {} | | |", cells(&simple));

    let rates = porthole.busy.rates();
    Ok(vec![
        ("`orders` calls/s, to Toolbox", rates.over(&toolbox.busy.rates())),
        ("`orders` calls/s, to prepared pgbench", rates.over(&prepared.rates())),
        (
            "`orders` calls/s, the query tool to the fixed tool",
            query.busy.rates().over(&rates),
        ),
        (
            "`orders` database CPU, to prepared pgbench",
            database_cpu(&porthole.busy).over(&database_cpu(&prepared)),
        ),
        ("`orders` p50, to Toolbox", porthole.p50().over(&toolbox.p50())),
        ("`orders` p99, to Toolbox", porthole.p99().over(&toolbox.p99())),
    ])
}

fn item(bench: &Bench, all: &Contenders, item_url: &str) -> Outcome<Vec<Ratio>> {
    let ours = Work::item(Tenancy::Tokens(&bench.tokens));
    let theirs = Work::item(Tenancy::Argument);
    let bare = bare_item();
    let nginx = bench.api.pid().ok_or("nginx is not running")?;
    let [porthole, toolbox, fastmcp, nginx] = busy_and_single(bench, |connections| {
        [
            Load::new(&all.porthole.gateway, &ours, connections),
            Load::new(&all.toolbox.gateway, &theirs, connections),
            Load::new(&all.fastmcp.gateway, &theirs, connections).in_few_rounds(),
            Load::on(item_url, nginx, &bare, connections).in_few_rounds(),
        ]
    })?;

    table(&["`item`", "Calls/s", "Range", "Own CPU µs", "p50 ms", "p99 ms"]);
    for (name, speed) in [
        ("Porthole", &porthole),
        ("Toolbox", &toolbox),
        ("FastMCP", &fastmcp),
        ("nginx alone", &nginx),
    ] {
        println!("| {name} | {} | {} |", busy_cells(&speed.busy), speed.latency_cells());
    }
    Ok(vec![
        (
            "`item` calls/s, to Toolbox",
            porthole.busy.rates().over(&toolbox.busy.rates()),
        ),
        ("`item` p50, to Toolbox", porthole.p50().over(&toolbox.p50())),
        ("`item` p99, to Toolbox", porthole.p99().over(&toolbox.p99())),
    ])
}

/// A GET of the item straight from nginx. `bench/calls.lua` sends that in place of a POST when the body is `GET`.
fn bare_item() -> Work {
    let get = Request {
        token: None,
        body: "GET".into(),
    };
    Work {
        requests: vec![get],
        ..Work::item(Tenancy::Argument)
    }
}

/// Measures a call that is passed on to an MCP server.
pub(super) fn proxy(bench: &Bench) -> Outcome {
    let item = Work::item(Tenancy::Tokens(&bench.tokens));
    let ours = Work::item_from(Tenancy::Tokens(&bench.tokens), "proxied");
    let theirs = Work::item(Tenancy::Argument);
    let upstream = start_upstream(bench)?;
    let config = Config::new(PROXIED_TOOL)
        .with_sources(far_source(bench, &upstream))
        .with_lock_file();
    let porthole = Gateway::porthole(bench, &config, &ours)?;
    let fastmcp = Gateway::fastmcp("proxy", [&upstream.url, &bench.tokens[0]], &theirs)?;
    let [direct, porthole, fastmcp] = busy_and_single(bench, |connections| {
        [
            Load::new(&upstream, &item, connections),
            Load::new(&porthole, &ours, connections),
            Load::new(&fastmcp, &theirs, connections).in_few_rounds(),
        ]
    })?;

    table(&[
        "A proxied call",
        "Calls/s",
        "Range",
        "Own CPU µs",
        "p50 ms",
        "Added ms",
        "Range",
    ]);
    let cells = |speed: &Speed| format!("{} | {}", busy_cells(&speed.busy), speed.p50().cell(2));
    println!("| The upstream alone | {} | | |", cells(&direct));
    for (name, speed) in [("Through Porthole", &porthole), ("Through FastMCP", &fastmcp)] {
        let added = speed.p50().minus(&direct.p50());
        println!("| {name} | {} | {} |", cells(speed), added.cells_with_range(2));
    }
    Ok(())
}

/// Runs the loads that `loads` gives for a number of connections, first with many and then with one.
fn busy_and_single<'a, const N: usize>(bench: &Bench, loads: impl Fn(u32) -> [Load<'a>; N]) -> Outcome<[Speed; N]> {
    speeds(in_turn(bench, loads(BUSY))?, in_turn(bench, loads(1))?)
}

fn speeds<const N: usize>(busy: [Turns; N], single: [Turns; N]) -> Outcome<[Speed; N]> {
    let pairs = busy.into_iter().zip(single);
    let speeds: Vec<Speed> = pairs.map(|(busy, single)| Speed { busy, single }).collect();
    Ok(speeds.try_into().map_err(|_| "a contender is missing")?)
}

/// The calls a second, their range, and the contender's own processor time for each.
fn busy_cells(busy: &Turns) -> String {
    let own_cpu = busy.of(|turn| turn.own_cpu);
    format!("{} | {}", busy.rates().cells_with_range(0), own_cpu.cell(0))
}
