//! Puts a server under load with wrk or pgbench, and has several such loads take turns.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::OnceLock,
    time::Duration,
};

use tempfile::NamedTempFile;
use xtask::{Outcome, install, read, root};

use super::{backends::Bench, cpu, gateways::Gateway, report::Samples, work::Work};

/// Throughput is measured with this many connections.
pub(super) const BUSY: u32 = 32;
/// pgbench has as many connections as a server's pool, so that as many backends serve it.
const PGBENCH_CLIENTS: u32 = 16;
/// A load whose figure needs no precision takes part in only this many rounds.
const FEW_ROUNDS: u32 = 3;

/// What one contender does in its turn.
pub(super) struct Load<'a> {
    client: Client<'a>,
    connections: u32,
    is_in_every_round: bool,
    /// A server that is suspended during this load's turns.
    paused: Option<&'a Gateway>,
}

enum Client<'a> {
    Wrk(Wrk<'a>),
    Pgbench { protocol: &'static str },
}

struct Wrk<'a> {
    url: &'a str,
    /// The process that answers there.
    server: u32,
    work: &'a Work,
    /// The work in the form that `bench/calls.lua` reads. It has megabytes, so it is written only once.
    plan: OnceLock<NamedTempFile>,
}

/// What one turn measured.
#[derive(Clone, Copy)]
pub(super) struct Figures {
    pub(super) calls: f64,
    /// Calls a second.
    pub(super) rate: f64,
    /// Latencies in milliseconds, which are not measured for pgbench.
    pub(super) p50: f64,
    pub(super) p99: f64,
    /// The microseconds of processor time for each call, of the server or of pgbench.
    pub(super) own_cpu: f64,
    /// The same of all of PostgreSQL's processes.
    pub(super) database_cpu: f64,
}

/// A load's figures in each round.
pub(super) struct Turns(Vec<Figures>);

impl Turns {
    pub(super) fn of(&self, figure: fn(&Figures) -> f64) -> Samples {
        Samples(self.0.iter().map(figure).collect())
    }

    pub(super) fn rates(&self) -> Samples {
        self.of(|turn| turn.rate)
    }
}

/// Runs each load once to warm it up, and then once in each round. Put those that are compared next to each other.
pub(super) fn in_turn<const N: usize>(bench: &Bench, loads: [Load<'_>; N]) -> Outcome<[Turns; N]> {
    bench.sql("CHECKPOINT")?;
    for load in &loads {
        load.take_turn(bench)?;
    }
    let mut turns = [const { Turns(Vec::new()) }; N];
    let mut order: Vec<usize> = (0..N).collect();
    for round in 0..bench.pace.rounds {
        for &index in &order {
            if loads[index].is_in_every_round || round < FEW_ROUNDS {
                turns[index].0.push(loads[index].take_turn(bench)?);
            }
        }
        // If the machine is getting faster or slower, a fixed order would always favour the same side.
        order.reverse();
    }
    Ok(turns)
}

impl<'a> Load<'a> {
    pub(super) fn new(gateway: &'a Gateway, work: &'a Work, connections: u32) -> Self {
        Self::on(&gateway.url, gateway.pid(), work, connections)
    }

    /// A load on any web server, whose process is `server`.
    pub(super) fn on(url: &'a str, server: u32, work: &'a Work, connections: u32) -> Self {
        let wrk = Wrk {
            url,
            server,
            work,
            plan: OnceLock::new(),
        };
        Self {
            client: Client::Wrk(wrk),
            connections,
            is_in_every_round: true,
            paused: None,
        }
    }

    /// The `orders` query from pgbench. `protocol` is `simple` or `prepared`.
    pub(super) fn pgbench(protocol: &'static str) -> Self {
        Self {
            client: Client::Pgbench { protocol },
            connections: PGBENCH_CLIENTS,
            is_in_every_round: true,
            paused: None,
        }
    }

    pub(super) fn in_few_rounds(mut self) -> Self {
        self.is_in_every_round = false;
        self
    }

    /// A Porthole polls its schema also while it gets no calls. With a large schema, that would slow this load down.
    pub(super) fn pausing(mut self, other: &'a Gateway) -> Self {
        self.paused = Some(other);
        self
    }

    /// Runs it once. Any wrong answer is an error.
    pub(super) fn run(&self, bench: &Bench, seconds: u32) -> Outcome<Figures> {
        match &self.client {
            Client::Wrk(wrk) => wrk.run(bench, self.connections, seconds),
            Client::Pgbench { protocol } => run_pgbench(bench, protocol, self.connections, seconds),
        }
    }

    /// Runs it once, and leaves no work behind for the next turn.
    fn take_turn(&self, bench: &Bench) -> Outcome<Figures> {
        // One connection makes enough calls in a second to tell their latency.
        let seconds = if self.connections == 1 { 1 } else { bench.pace.seconds };
        let figures = match self.paused {
            Some(other) => other.paused_during(|| self.run(bench, seconds))?,
            None => self.run(bench, seconds)?,
        };
        let mut busy = vec![bench.postgres_pid()?];
        if let Client::Wrk(wrk) = &self.client {
            busy.push(wrk.server);
        }
        cpu::wait_until_idle(&busy)?;
        bench.flush_files()?;
        Ok(figures)
    }
}

impl Wrk<'_> {
    fn run(&self, bench: &Bench, connections: u32, seconds: u32) -> Outcome<Figures> {
        // wrk needs a file descriptor for each connection, so a shell raises the limit first.
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -n 4096; exec \"$0\" \"$@\""]);
        command.arg(install::program("wrk")?).args(["-t1", "--timeout=20s"]);
        command.args([format!("-c{connections}"), format!("-d{seconds}s")]);
        command.arg("-s").arg(root().join("bench/calls.lua"));
        command.args([self.url, "--"]).arg(self.plan(bench)?.path());
        let before = Used::now(bench, self.server)?;
        let output = read(&mut command)?;
        let after = Used::now(bench, self.server)?;

        // The script ends the output with the word `result` and five numbers.
        let result = output.split("result").last().unwrap_or_default();
        let numbers: Vec<f64> = result.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        match numbers[..] {
            [calls, elapsed, p50, p99, failures] if calls > 0.0 && failures == 0.0 => Ok(Figures {
                p50,
                p99,
                ..Figures::without_latency(calls, elapsed, before, after)
            }),
            _ => Err(format!("{} gave wrong answers:\n{output}", self.url).into()),
        }
    }

    fn plan(&self, bench: &Bench) -> Outcome<&NamedTempFile> {
        if let Some(file) = self.plan.get() {
            return Ok(file);
        }
        let mut plan = format!("{}\n{}\n", self.work.marker, self.work.count);
        for request in &self.work.requests {
            let token = request.token.as_deref().unwrap_or("-");
            plan += &format!("{token}\n{}\n", request.body);
        }
        let mut file = NamedTempFile::new_in(bench.folder())?;
        file.write_all(plan.as_bytes())?;
        Ok(self.plan.get_or_init(|| file))
    }
}

/// The processor time that a contender and PostgreSQL have used so far.
#[derive(Clone, Copy)]
struct Used {
    own: Duration,
    database: Duration,
}

impl Used {
    fn now(bench: &Bench, contender: u32) -> Outcome<Self> {
        Ok(Self {
            own: cpu::used_by(contender)?,
            database: cpu::used_by(bench.postgres_pid()?)?,
        })
    }
}

impl Figures {
    fn without_latency(calls: f64, seconds: f64, before: Used, after: Used) -> Self {
        let for_each_call = |time: Duration| time.as_secs_f64() * 1e6 / calls;
        Self {
            calls,
            rate: calls / seconds,
            p50: f64::NAN,
            p99: f64::NAN,
            own_cpu: for_each_call(after.own.saturating_sub(before.own)),
            database_cpu: for_each_call(after.database.saturating_sub(before.database)),
        }
    }
}

/// pgbench with the `orders` query. The caller adds how many clients it has, and when it ends.
pub(super) fn pgbench(bench: &Bench, protocol: &str) -> Outcome<Command> {
    let script = "\\set tenant random(1, 100)\n\\set customer random(1, 500)\n\
         SELECT id, status, total, created_at FROM orders WHERE tenant_id = :tenant AND customer_id = :customer \
         ORDER BY id LIMIT 100;\n";
    let mut command = Command::new(install::program("pgbench")?);
    command.args([&bench.database(), "--no-vacuum", "--protocol", protocol]);
    command.arg("--file").arg(bench.write("orders.pgbench", script)?);
    Ok(command)
}

fn run_pgbench(bench: &Bench, protocol: &str, connections: u32, seconds: u32) -> Outcome<Figures> {
    let mut command = pgbench(bench, protocol)?;
    command.args([format!("--client={connections}"), format!("--time={}", seconds + 30)]);
    command.arg("--progress=1").stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let figures = follow_pgbench(bench, &mut child, seconds);
    child.kill()?;
    child.wait()?;
    figures
}

/// Measures from pgbench's first report on. Until then it logs in and its backends are cold, which the servers' pools are not.
fn follow_pgbench(bench: &Bench, child: &mut Child, seconds: u32) -> Outcome<Figures> {
    let mut lines = BufReader::new(child.stderr.take().ok_or("pgbench has no output")?).lines();
    let mut next_report = || Progress::parse(&lines.next().ok_or("pgbench has ended")??);
    let began = next_report()?.at;
    let before = Used::now(bench, child.id())?;
    let mut ended = began;
    let mut calls = 0.0;
    for _ in 0..seconds {
        let report = next_report()?;
        calls += report.rate * (report.at - ended);
        ended = report.at;
    }
    let after = Used::now(bench, child.id())?;
    Ok(Figures::without_latency(calls, ended - began, before, after))
}

/// A line such as `progress: 2.0 s, 13795.0 tps, lat 1.867 ms stddev 0.798, 0 failed`.
struct Progress {
    /// The seconds since pgbench started.
    at: f64,
    rate: f64,
}

impl Progress {
    fn parse(line: &str) -> Outcome<Self> {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["progress:", at, "s,", rate, "tps,", ..] => Ok(Self {
                at: at.parse()?,
                rate: rate.parse()?,
            }),
            _ => Err(format!("pgbench says: {line}").into()),
        }
    }
}
