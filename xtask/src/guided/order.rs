//! Has the linker put the functions that ran in the training next to each other.
//!
//! Most of the server's resident memory is code, which the kernel maps in runs of many pages. Left where the compiler puts
//! them, the few functions that a server runs bring in most of the others with them.

use std::{fs, path::Path, process::Command};

use xtask::{Outcome, read};

/// Writes the order beside `profile`, and gives the flags of rustc's that pass it to LLD.
pub(super) fn linker_flags(profdata: &Path, profile: &Path) -> Outcome<[String; 2]> {
    // The number only has to be above that of all functions.
    let listing = read(Command::new(profdata).args(["show", "--topn=10000000"]).arg(profile))?;
    let symbols = symbols_that_ran(&listing);
    if symbols.is_empty() {
        return Err("llvm-profdata lists no function that ran in the training".into());
    }
    let order = profile.with_extension("order");
    fs::write(&order, symbols.join("\n"))?;
    Ok([
        format!("-Clink-arg=-Wl,--symbol-ordering-file={}", order.display()),
        // A function that is inlined everywhere has no symbol left.
        "-Clink-arg=-Wl,--no-warn-symbol-ordering".into(),
    ])
}

/// Reads what `llvm-profdata show --topn` prints, which has the busiest function first.
fn symbols_that_ran(listing: &str) -> Vec<&str> {
    let counted = listing.lines().filter_map(|line| line.split_once(", max count = "));
    counted
        .filter(|(_, count)| *count != "0")
        // A private function's symbol follows the name of its code unit and a semicolon.
        .filter_map(|(name, _)| name.trim().rsplit(';').next())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_that_ran_are_ordered_and_by_their_symbols() {
        let listing = "Maximum function count: 1000
Top 10000000 functions with the largest internal block counts:
  m.f19d-cgu.0;_ZN1m5often17hb734E, max count = 1000
  main, max count = 10
  m.f19d-cgu.0;_ZN1m5never17h1698E, max count = 0
";
        assert_eq!(symbols_that_ran(listing), ["_ZN1m5often17hb734E", "main"]);
    }
}
