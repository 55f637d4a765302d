//! The benchmark's command line.

use std::{fs, num::NonZeroU32, path::PathBuf};

use xtask::Outcome;

pub(super) struct Options<'a> {
    /// The names of the parts to run.
    pub(super) parts: Vec<&'a str>,
    /// The binary to measure, in place of a new release build.
    pub(super) binary: Option<PathBuf>,
    pub(super) pace: Pace,
}

/// How long the benchmark measures.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub(super) rounds: u32,
    /// The length of one turn under load. Short turns keep the two sides of a ratio close in time.
    pub(super) seconds: u32,
    /// The length of the soak.
    pub(super) minutes: u32,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            rounds: 7,
            seconds: 2,
            minutes: 10,
        }
    }
}

impl<'a> Options<'a> {
    pub(super) fn parse(arguments: &[&'a str]) -> Outcome<Self> {
        let mut options = Self {
            parts: Vec::new(),
            binary: None,
            pace: Pace::default(),
        };
        let mut arguments = arguments.iter().copied();
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or_else(|| format!("{argument} needs a value"));
            match argument {
                "--binary" => options.binary = Some(existing(value()?)?),
                "--rounds" => options.pace.rounds = positive(argument, value()?)?,
                "--seconds" => options.pace.seconds = positive(argument, value()?)?,
                "--minutes" => options.pace.minutes = positive(argument, value()?)?,
                _ if argument.starts_with('-') => return Err(format!("there is no option {argument}").into()),
                _ => options.parts.push(argument),
            }
        }
        Ok(options)
    }
}

fn existing(file: &str) -> Outcome<PathBuf> {
    Ok(fs::canonicalize(file).map_err(|error| format!("{file}: {error}"))?)
}

fn positive(option: &str, value: &str) -> Outcome<u32> {
    match value.parse::<NonZeroU32>() {
        Ok(number) => Ok(number.get()),
        Err(_) => Err(format!("{option} takes a whole number above 0").into()),
    }
}
