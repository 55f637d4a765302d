//! Counts the instructions and system calls of one call, in Porthole and in PostgreSQL.
//!
//! Each caller runs twice from start to end, the second time with more calls. The difference leaves out starting, logging
//! in, warming up and stopping. It includes the looks at the schema that fall into the extra time.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant},
};

use xtask::{Outcome, install, read};

use super::{
    backends::{Bench, CUSTOMERS},
    cpu::children_of,
    gateways::{
        Config, Gateway, PROXIED_TOOL, QUERY_TOOL, both_tools, declared_source_with, far_source, start_upstream,
    },
    load::pgbench,
    report::{number, table},
    work::{ORDER_COLUMNS, Tenancy, Work},
};

/// Both runs begin with this many calls, which is enough for each tenant's token and each statement to be cached.
const WARM_UP: usize = 200;
/// The second run makes this many more.
const CALLS: usize = 1_000;
/// A look at the schema during a call would open a second connection, and its start would count in only one of the runs.
const ONE_CONNECTION: &str = "max_connections: 1,";

pub(super) fn count(bench: &mut Bench) -> Outcome {
    let tenancy = Tenancy::Tokens(&bench.tokens);
    let callers = [
        ("`orders`", Caller::Database(Work::orders(tenancy))),
        (
            "`orders` with the query tool",
            Caller::Query(Work::query(&bench.tokens, CUSTOMERS, &ORDER_COLUMNS)),
        ),
        ("`orders` from prepared pgbench", Caller::Pgbench),
        ("`item`", Caller::Http(Work::item(tenancy))),
        ("A proxied call", Caller::Proxied(Work::item_from(tenancy, "proxied"))),
    ];
    let instructions = Counter::Instructions.count_all(bench, &callers)?;
    let system_calls = Counter::SystemCalls.count_all(bench, &callers)?;

    table(&[
        "One call",
        "Porthole's instructions",
        "System calls",
        "PostgreSQL's instructions",
        "System calls",
    ]);
    let cell = |count: Option<f64>, decimals| count.map(|count| number(count, decimals)).unwrap_or_default();
    for (((name, _), instructions), system_calls) in callers.iter().zip(instructions).zip(system_calls) {
        println!(
            "| {name} | {} | {} | {} | {} |",
            cell(instructions.porthole, 0),
            cell(system_calls.porthole, 1),
            cell(instructions.postgres, 0),
            cell(system_calls.postgres, 1)
        );
    }
    Ok(())
}

/// What makes the calls. All but pgbench are a kind of Porthole's tools.
enum Caller {
    Database(Work),
    Query(Work),
    Http(Work),
    Proxied(Work),
    Pgbench,
}

impl Caller {
    /// Starts, makes this many calls on one connection, and ends. Porthole runs under `wrapper`.
    fn run(&self, bench: &Bench, wrapper: Vec<String>, calls: usize) -> Outcome {
        let serve = |config: Config, work: &Work| {
            let gateway = Gateway::porthole(bench, &config.with_shop_keys(ONE_CONNECTION).under(wrapper), work)?;
            work.repeat(&gateway.url, calls)?;
            gateway.stop()
        };
        match self {
            Self::Database(work) | Self::Http(work) => serve(Config::new(both_tools()), work),
            Self::Query(work) => serve(
                Config::new(QUERY_TOOL).with_sources(declared_source_with(bench, ONE_CONNECTION)),
                work,
            ),
            Self::Proxied(work) => {
                let upstream = start_upstream(bench)?;
                let config = Config::new(PROXIED_TOOL).with_sources(far_source(bench, &upstream));
                serve(config.with_lock_file(), work)
            }
            Self::Pgbench => {
                read(pgbench(bench, "prepared")?.arg(format!("--transactions={calls}")))?;
                Ok(())
            }
        }
    }
}

/// The counts for one call, where the program takes part in it.
struct Counts {
    porthole: Option<f64>,
    postgres: Option<f64>,
}

/// The counts of one whole run.
struct Totals {
    porthole: f64,
    /// One for each of PostgreSQL's processes that the run caused.
    backends: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Counter {
    Instructions,
    SystemCalls,
}

impl Counter {
    fn count_all(self, bench: &mut Bench, callers: &[(&str, Caller)]) -> Outcome<Vec<Counts>> {
        let wrapper = self.wrapper(bench.postgres.folder())?;
        bench.postgres.restart_postgres_under(&wrapper)?;
        let counted = bench
            .prewarm("orders")
            .and_then(|()| callers.iter().map(|(_, caller)| self.count(bench, caller)).collect());
        bench.postgres.restart_postgres_under(&[])?;
        bench.prewarm("orders")?;
        counted
    }

    fn count(self, bench: &Bench, caller: &Caller) -> Outcome<Counts> {
        let short = self.totals(bench, caller, WARM_UP)?;
        let long = self.totals(bench, caller, WARM_UP + CALLS)?;
        let for_each_call = |short: f64, long: f64| (long - short) / CALLS as f64;
        let mut counts = Counts {
            porthole: None,
            postgres: None,
        };
        if !matches!(caller, Caller::Pgbench) {
            counts.porthole = Some(for_each_call(short.porthole, long.porthole));
        }
        if !matches!(caller, Caller::Http(_) | Caller::Proxied(_)) {
            if short.backends.len() != long.backends.len() {
                return Err(
                    "two runs opened different numbers of connections, so their counts cannot be compared".into(),
                );
            }
            counts.postgres = Some(for_each_call(short.backends.iter().sum(), long.backends.iter().sum()));
        }
        Ok(counts)
    }

    fn totals(self, bench: &Bench, caller: &Caller, calls: usize) -> Outcome<Totals> {
        let postgres = bench.postgres_pid()?;
        let mut earlier = children_of(postgres)?;
        earlier.extend(self.files(bench.postgres.folder())?.keys());
        let folder = tempfile::tempdir()?;
        caller.run(bench, self.wrapper(folder.path())?, calls)?;

        // A backend's count is complete only when it has ended.
        let began = Instant::now();
        while children_of(postgres)?.iter().any(|pid| !earlier.contains(pid)) {
            if began.elapsed() > Duration::from_secs(30) {
                return Err("a backend of PostgreSQL does not end".into());
            }
            sleep(Duration::from_millis(20));
        }
        let mut backends = self.files(bench.postgres.folder())?;
        backends.retain(|pid, _| !earlier.contains(pid));
        let ours = self.files(folder.path())?;
        Ok(Totals {
            porthole: ours.values().map(|file| self.read(file)).sum::<Outcome<_>>()?,
            backends: backends.values().map(|file| self.read(file)).collect::<Outcome<_>>()?,
        })
    }

    fn program(self) -> &'static str {
        match self {
            Self::Instructions => "valgrind",
            Self::SystemCalls => "strace",
        }
    }

    /// The command that counts, and writes a file `PROGRAM.PID` into `folder` for each process or thread.
    fn wrapper(self, folder: &Path) -> Outcome<Vec<String>> {
        let name = self.program();
        let program = install::program(name).map_err(|_| format!("this part needs {name}: install it"))?;
        let prefix = folder.join(name).display().to_string();
        let mut words = vec![program.display().to_string()];
        match self {
            Self::Instructions => {
                words.extend(["--tool=cachegrind", "--cache-sim=no", "--vgdb=no"].map(String::from));
                words.push(format!("--cachegrind-out-file={prefix}.%p"));
            }
            // With `-D` the server stays our own child, so that signals reach it.
            Self::SystemCalls => words.extend(["-D", "-ff", "-qq", "--signal=none", "-o", &prefix].map(String::from)),
        }
        Ok(words)
    }

    /// The files that the wrapper has written into `folder`, by process id.
    fn files(self, folder: &Path) -> Outcome<BTreeMap<u32, PathBuf>> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if let Some((name, pid)) = entry.file_name().to_string_lossy().split_once('.')
                && name == self.program()
            {
                files.insert(pid.parse()?, entry.path());
            }
        }
        Ok(files)
    }

    fn read(self, file: &Path) -> Outcome<f64> {
        let text = fs::read_to_string(file)?;
        match self {
            Self::Instructions => {
                let (_, total) = text.rsplit_once("summary:").ok_or("valgrind wrote no summary")?;
                Ok(total.trim().parse()?)
            }
            Self::SystemCalls => Ok(text.lines().count() as f64),
        }
    }
}
