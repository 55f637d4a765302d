//! `cargo xtask`: the checks, generators, packages and benchmarks of the workspace.

mod bench;
mod ci;
mod codegen;
mod guided;
mod integration;
mod tidy;

use std::{
    env,
    process::{Command, ExitCode},
};

use xtask::{Outcome, cargo, dist, root, run};

const USAGE: &str = "usage: cargo xtask COMMAND

  ci [--all]            format, lints, tidy, docs and tests; with --all, it fails if this machine cannot run some
  dist [OPTION]         builds a release archive, a Python wheel and an npm package into target/dist
    --no-profile          builds once, where the default builds, trains and builds again with the profile
    --debug               builds quickly, and gives a slow binary
  train BINARY          makes the calls that dist trains with, to try them or to profile a binary of your own
  codegen [--check]     writes the files in generated/, or fails if they are out of date
  integration [FILTER]  the tests that need servers, which it installs and starts
  servers               starts those servers, prints their variables and waits for Enter
  bench [PART]...       measures: peers, proxy, instructions, memory, scale, neighbours, migrations, placement, queries, soak
    --binary FILE         measures this binary, and builds none
    --rounds N            how many turns each contender takes (7)
    --seconds N           how long a turn under load lasts (2)
    --minutes N           how long the soak lasts (10)
  tidy                  the repository's own rules";

#[derive(Clone, Copy)]
enum Build {
    Guided,
    Release,
    Debug,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments.as_slice() {
        ["ci"] => ci::check(),
        ["ci", "--all"] => ci::check_all(),
        ["dist"] => build_packages(Build::Guided),
        ["dist", "--no-profile"] => build_packages(Build::Release),
        ["dist", "--debug"] => build_packages(Build::Debug),
        ["train", binary] => bench::train(binary.as_ref()),
        ["codegen"] => codegen::write(),
        ["codegen", "--check"] => codegen::check(),
        ["integration", filter @ ..] => integration::test(filter),
        ["bench", arguments @ ..] => bench::measure(arguments),
        ["servers"] => integration::hold(),
        ["tidy"] => tidy::check(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(failure) = outcome {
        eprintln!("error: {failure}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Builds the binary, and writes its packages into `target/dist`.
fn build_packages(build: Build) -> Outcome {
    dist::tools()?;
    let binary = match build {
        Build::Guided => guided::build()?,
        Build::Release => {
            run(cargo_build().arg("--release"))?;
            root().join("target/release/porthole")
        }
        Build::Debug => {
            run(&mut cargo_build())?;
            root().join("target/debug/porthole")
        }
    };
    let packages = dist::pack(&binary, &root().join("target/dist"))?;
    for file in [packages.archive, packages.wheel, packages.npm] {
        println!("{}", file.display());
    }
    Ok(())
}

/// The command that builds the binary.
fn cargo_build() -> Command {
    let mut build = cargo("build --locked --package porthole");
    // The binary has to be where it is looked for afterwards, whatever the user's own settings say.
    build.arg("--target-dir").arg(root().join("target"));
    if cfg!(target_os = "macos") {
        build.env("MACOSX_DEPLOYMENT_TARGET", dist::OLDEST_MACOS);
    }
    build
}
