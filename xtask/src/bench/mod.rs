//! `cargo xtask bench`: measures Porthole as shipped, its peers and the bare backends, and prints Markdown tables.

mod backends;
mod connection;
mod cpu;
mod gateways;
mod instructions;
mod load;
mod memory;
mod neighbours;
mod options;
mod peers;
mod placement;
mod queries;
mod report;
mod scale;
mod soak;
mod training;
mod work;

use std::time::Instant;

use xtask::{Outcome, root, run};

pub(crate) use self::training::train;
use self::{backends::Bench, options::Options};

type Measure = fn(&mut Bench) -> Outcome;

/// Each part's name with its measurement, in the order in which they run.
const PARTS: [(&str, Measure); 11] = [
    ("peers", |bench| peers::compare(bench)),
    ("proxy", |bench| peers::proxy(bench)),
    ("instructions", instructions::count),
    ("memory", |bench| memory::hostile(bench)),
    ("scale", |bench| scale::tenfold(bench)),
    ("neighbours", |bench| neighbours::bystander(bench)),
    ("migrations", |bench| neighbours::migrations(bench)),
    ("placement", |bench| placement::many_places(bench)),
    ("coverage", |bench| queries::coverage::measure(bench)),
    ("query-speed", |bench| queries::speed::measure(bench)),
    ("soak", |bench| soak::run(bench)),
];

/// These run only when they are named: the soak is long, and the coverage needs data from outside the project.
const ON_REQUEST: [&str; 2] = ["soak", "coverage"];

/// Runs the parts that `arguments` name. Without names, it runs all parts but those in [`ON_REQUEST`].
pub(crate) fn measure(arguments: &[&str]) -> Outcome {
    let options = Options::parse(arguments)?;
    let chosen = choose(&options.parts)?;
    let binary = match options.binary {
        Some(binary) => binary,
        None => {
            run(crate::cargo_build().arg("--release"))?;
            root().join("target/release/porthole")
        }
    };
    let mut bench = Bench::start(binary, options.pace)?;
    let mut failed = Vec::new();
    for (name, measure) in PARTS {
        if chosen.contains(&name) {
            let began = Instant::now();
            // The other parts still run after a failure, because their figures do not depend on this one's.
            if let Err(failure) = measure(&mut bench) {
                eprintln!("error: {failure}");
                failed.push(name);
            }
            eprintln!("==> {name} took {} s", began.elapsed().as_secs());
        }
    }
    if !failed.is_empty() {
        return Err(format!("these parts failed: {}", failed.join(", ")).into());
    }
    Ok(())
}

fn choose<'a>(named: &[&'a str]) -> Outcome<Vec<&'a str>> {
    let known = PARTS.map(|(name, _)| name);
    if named.is_empty() {
        return Ok(known.into_iter().filter(|name| !ON_REQUEST.contains(name)).collect());
    }
    let mut chosen = Vec::new();
    for &name in named {
        if name == "queries" {
            chosen.extend(["coverage", "query-speed"]);
        } else if known.contains(&name) {
            chosen.push(name);
        } else {
            return Err(format!("there is no part {name}; choose from {}, queries", known.join(", ")).into());
        }
    }
    Ok(chosen)
}
