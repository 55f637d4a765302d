//! A profile-guided build: it builds a binary that counts what it runs, trains that, and builds again with the counts.
//!
//! The two builds differ only in flags of rustc's. Cargo hashes the settings of its release profile into the name of every
//! symbol, and counts are found by name. So the first build cannot save time with less LTO or more code units.

mod order;

use std::{env, fs, path::PathBuf, process::Command};

use xtask::{Outcome, install, read, root, run};

use crate::{bench, cargo_build};

const WAY_OUT: &str = "To build without a profile, run `cargo xtask dist --no-profile`.";

/// Builds the binary, and gives its path.
pub(crate) fn build() -> Outcome<PathBuf> {
    // Everything is looked for first, so that nobody waits for a build to learn what is missing.
    let rustc = Rustc::find()?;
    let profdata = find_profdata(&rustc).map_err(|failure| {
        format!(
            "{failure}\nA profile-guided build needs the llvm-profdata of LLVM {}, as rustc has. Run `rustup component add \
             llvm-tools`, or set LLVM_PROFDATA to its path.\n{WAY_OUT}",
            rustc.llvm
        )
    })?;
    for name in ["postgres", "psql"] {
        if install::program(name).is_err() {
            let advice = "Install PostgreSQL, with its server's programs on the PATH.";
            return Err(format!("the training run needs {name}. {advice}\n{WAY_OUT}").into());
        }
    }

    let folder = root().join("target/guided");
    let counts = folder.join("counts");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&counts)?;

    eprintln!("==> building a binary that counts what it runs");
    let counting = rustc.build_with(vec![format!("-Cprofile-generate={}", counts.display())])?;
    eprintln!("==> training");
    bench::train(&counting)?;
    if fs::read_dir(&counts)?.next().is_none() {
        return Err("the training run wrote no profile; LLVM_PROFILE_FILE must not be set".into());
    }
    let profile = folder.join("porthole.profdata");
    run(Command::new(&profdata).args(["merge", "-o"]).arg(&profile).arg(&counts))?;

    eprintln!("==> building with the profile");
    let binary = folder.join("porthole");
    let mut flags = vec![format!("-Cprofile-use={}", profile.display())];
    if rustc.links_with_lld() {
        flags.extend(order::linker_flags(&profdata, &profile)?);
    }
    fs::copy(rustc.build_with(flags)?, &binary)?;
    Ok(binary)
}

struct Rustc {
    /// The target that it runs on.
    host: String,
    /// The major version of its LLVM.
    llvm: String,
    sysroot: PathBuf,
}

impl Rustc {
    fn find() -> Outcome<Self> {
        let ask = |option| read(Command::new("rustc").arg(option).current_dir(root()));
        let about = ask("-vV")?;
        let host = about.lines().find_map(|line| line.strip_prefix("host: "));
        Ok(Self {
            host: host.ok_or("rustc names no host")?.into(),
            llvm: llvm_major(&about).ok_or("rustc names no LLVM version")?.into(),
            sysroot: ask("--print=sysroot")?.trim().into(),
        })
    }

    /// The toolchains of rustup bring their own LLD, and use it for this one target.
    fn links_with_lld(&self) -> bool {
        self.host == "x86_64-unknown-linux-gnu" && self.tool("rust-lld").is_file()
    }

    /// Where the toolchain has a program of LLVM's, if it has it.
    fn tool(&self, name: &str) -> PathBuf {
        self.sysroot.join(format!("lib/rustlib/{}/bin/{name}", self.host))
    }

    /// Builds the binary with these flags of rustc's after the user's, and gives the binary's path.
    fn build_with(&self, flags: Vec<String>) -> Outcome<PathBuf> {
        let flags = [users_flags(), flags].concat();
        let mut build = cargo_build();
        // Once the target is named, the flags do not apply to build scripts and macros, and both builds share those.
        build.args(["--release", "--target", &self.host]);
        run(build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))?;
        Ok(root().join("target").join(&self.host).join("release/porthole"))
    }
}

/// The flags that cargo would take from the environment.
fn users_flags() -> Vec<String> {
    if let Ok(encoded) = env::var("CARGO_ENCODED_RUSTFLAGS") {
        return encoded.split_terminator('\x1f').map(Into::into).collect();
    }
    let plain = env::var("RUSTFLAGS").unwrap_or_default();
    plain.split_whitespace().map(Into::into).collect()
}

/// An llvm-profdata that reads what rustc's binaries write. The format changes between major versions of LLVM.
fn find_profdata(rustc: &Rustc) -> Outcome<PathBuf> {
    let checked = |file: PathBuf| -> Outcome<PathBuf> {
        let about = read(Command::new(&file).args(["merge", "--version"]))?;
        match llvm_major(&about) {
            Some(major) if major == rustc.llvm => Ok(file),
            other => Err(format!("{} is of LLVM {}.", file.display(), other.unwrap_or("unknown")).into()),
        }
    };
    if let Some(named) = env::var_os("LLVM_PROFDATA") {
        return checked(named.into());
    }
    let of_rustup = rustc.tool("llvm-profdata");
    if of_rustup.is_file() {
        return checked(of_rustup);
    }
    let on_path = match install::program("llvm-profdata") {
        Ok(file) => checked(file),
        Err(_) => Err("llvm-profdata is missing.".into()),
    };
    if on_path.is_err() && install::conda_installer().is_some() {
        return checked(install::conda(&format!("llvm-tools={}", rustc.llvm), "llvm-profdata")?);
    }
    on_path
}

/// The major version in what rustc or one of LLVM's tools prints about itself.
fn llvm_major(about: &str) -> Option<&str> {
    let (_, version) = about.split_once("LLVM version")?;
    let (major, _) = version.trim_start_matches([':', ' ']).split_once('.')?;
    Some(major)
}
