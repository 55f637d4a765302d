//! `porthole.yaml`: read, filled from the environment, and checked. All errors come at once, each with its line.

mod decode;
mod findings;
#[cfg(test)]
mod fuzz;
mod kinds;
#[cfg(test)]
mod manual;
mod model;
mod rules;
mod schema;
mod sections;
mod sources;
mod tables;
mod tools;
mod tree;
mod values;
mod variables;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{self, Read},
    ops::Deref,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use catalog_store::{InvalidLocation, Location};
use connector_core::{Flaws, Keyring};
use findings::Findings;
pub(crate) use model::*;
pub(crate) use rules::check_scope;
pub(crate) use schema::schema;
pub(crate) use sources::*;
pub(crate) use tables::*;
pub(crate) use tools::*;
use tree::Node;
pub(crate) use values::*;
pub(crate) use variables::fill;

use crate::failure::Failure;

const MAX_BYTES: u64 = 4_000_000;

/// What could be read of a config file. Nothing may be served from it until [`Config::accept`] has passed.
pub(crate) struct Config {
    pub(crate) file: PathBuf,
    /// What its paths are relative to.
    pub(crate) folder: PathBuf,
    /// Whether keys in the environment are passed over, so that no token or cursor is good on another server.
    pub(crate) own_keys: bool,
    /// The files that its OpenAPI documents are made of. It is empty until those have been read.
    pub(crate) document_files: Vec<PathBuf>,
    settings: Settings,
    tree: Node,
    findings: Findings,
    /// Before its variables were filled in.
    written: String,
    /// The texts that hold the value of a variable, by their paths.
    from_environment: BTreeMap<String, String>,
    version: OnceLock<String>,
}

/// One thing that is wrong with a config.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mistake {
    pub(crate) line: u64,
    /// The dotted path of its key, and what is wrong there.
    pub(crate) text: String,
}

impl Config {
    /// Gives what can be read of the file, and remembers what is wrong with the rest, so that later checks can add to that.
    pub(crate) fn read(file: &Path) -> Result<Self, Failure> {
        Self::parse(file, &text(file)?, &[], &|name| std::env::var(name).ok())
    }

    /// For commands that touch no source, and so need none of the sources' variables.
    pub(crate) fn read_without_sources(file: &Path) -> Result<Self, Failure> {
        let environment = |name: &str| std::env::var(name).ok();
        let config = Self::parse(file, &text(file)?, &["sources", "tools"], &environment)?;
        config.accept(Flaws::default())?;
        Ok(config)
    }

    /// Reads `text` as if it stood in `file`, without the top-level keys in `skipped`.
    pub(crate) fn parse(
        file: &Path,
        text: &str,
        skipped: &[&str],
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Failure> {
        let mut tree = Node::parse(text)
            .map_err(|error| Failure::wrong(format!("{}:{}: {}", file.display(), error.line, error.reason)))?;
        tree.retain(|key| !skipped.contains(&key));

        let mut findings = Findings::default();
        let from_environment = variables::fill_all(&mut tree, environment, &mut findings);
        let mut settings: Settings = decode::leniently(&tree, "", &mut findings).unwrap_or_default();
        settings.sources = kinds::sources(&tree, &mut findings);
        settings.tools = kinds::tools(&tree, &mut findings);
        rules::check(&settings, &tree, &mut findings);

        let mut config = Self {
            file: file.into(),
            folder: std::path::absolute(file).map_err(Failure::wrong)?.with_file_name(""),
            own_keys: false,
            document_files: Vec::new(),
            settings,
            tree,
            findings,
            written: text.into(),
            from_environment,
            version: OnceLock::new(),
        };
        if let Err(error) = config.store() {
            config.findings.add("store", error);
        }
        Ok(config)
    }

    /// Fails if anything was wrong when the file was read, or if later checks found `flaws`, which are keyed by dotted
    /// paths. The failure names each with its line.
    pub(crate) fn accept(&self, flaws: Flaws) -> Result<(), Failure> {
        let mistakes = self.mistakes(flaws);
        if mistakes.is_empty() && self.is_well_formed() {
            return Ok(());
        }
        let file = self.file.display();
        let lines: Vec<_> = mistakes
            .iter()
            .map(|Mistake { line, text }| format!("error: {file}:{line}: {text}"))
            .collect();
        Err(Failure::Wrong(lines.join("\n")))
    }

    /// What was wrong when the file was read, together with `flaws`, in the order of their lines.
    pub(crate) fn mistakes(&self, flaws: Flaws) -> BTreeSet<Mistake> {
        let later = flaws
            .into_iter()
            .filter(|flaw| !self.findings.is_left_out(&flaw.path()));
        let mut mistakes = BTreeSet::new();
        for flaw in self.findings.flaws.iter().cloned().chain(later) {
            mistakes.insert(Mistake {
                line: self.tree.line_of(&flaw.path()),
                text: flaw.to_string(),
            });
        }
        mistakes
    }

    /// Whether nothing was wrong when the file was read.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.findings.is_empty()
    }

    /// Whether something at or below `path` could not be read, so that what remains of it says nothing.
    pub(crate) fn is_incomplete(&self, path: &str) -> bool {
        self.findings.is_incomplete(path)
    }

    /// The scopes that a tool needs whatever its database holds: its own, and those of the table that it starts from or of
    /// the tool that it describes.
    pub(crate) fn scopes_of<'a>(&'a self, tool: &'a Tool) -> impl Iterator<Item = &'a String> {
        tool.scopes()
            .iter()
            .chain(self.inherited_scopes(tool).unwrap_or_default())
    }

    fn inherited_scopes(&self, tool: &Tool) -> Option<&[String]> {
        match tool {
            Tool::Fixed(tool) => {
                let source = self.sources.get(&tool.source)?.as_database()?;
                let table = source.tables.get(tool.table.as_ref()?)?;
                Some(&table.scopes)
            }
            Tool::Describe(tool) => self.tools.get(&tool.describe).map(Tool::scopes),
            Tool::Query(_) | Tool::Http(_) | Tool::Mcp(_) => None,
        }
    }

    /// Whether a text of the config is in the file itself. One that came from the environment may be a secret.
    pub(crate) fn spells_out(&self, text: &str) -> bool {
        !self.from_environment.values().any(|filled| filled == text)
    }

    /// A fingerprint of the file and of its variables' values. It is the same on each replica that has the same of both.
    pub(crate) fn version(&self, keys: &Keyring) -> &str {
        self.version.get_or_init(|| {
            let whole = serde_json::json!([self.written, self.from_environment]).to_string();
            keys.derive("config version").fingerprint(&whole)
        })
    }

    pub(crate) fn has_no_keys(&self) -> bool {
        self.tree.entries().is_empty()
    }

    pub(crate) fn lock_file(&self) -> PathBuf {
        self.file.with_file_name("porthole.lock")
    }

    pub(crate) fn store(&self) -> Result<Location, InvalidLocation> {
        Location::parse(
            self.store.as_deref().unwrap_or("sqlite:.porthole/store.db"),
            &self.folder,
        )
    }
}

/// Reads the keys of a fixed tool that stands by itself, and has no variables.
pub(crate) fn fixed_tool(yaml: &str) -> Result<Tool, Flaws> {
    let mut findings = Findings::default();
    let parsed = Node::parse(yaml).map_err(|error| error.reason);
    let Some(mut tree) = findings.flaws.take("", parsed) else {
        return Err(findings.flaws);
    };
    variables::fill_all(&mut tree, &|_| None, &mut findings);
    match decode::leniently(&tree, "", &mut findings) {
        Some(tool) if findings.is_empty() => Ok(Tool::Fixed(tool)),
        _ => Err(findings.flaws),
    }
}

impl Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

fn text(file: &Path) -> Result<String, Failure> {
    match File::open(file).and_then(|open| io::read_to_string(open.take(MAX_BYTES + 1))) {
        Ok(text) if text.len() as u64 <= MAX_BYTES => Ok(text),
        Ok(_) => Err(Failure::wrong(format!("{} is over 4,000,000 bytes", file.display()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Failure::wrong(format!(
            "there is no {}; draft one with `porthole init`, name another with --config, or try `porthole demo`",
            file.display()
        ))),
        Err(error) => Err(Failure::wrong(format!("{}: {error}", file.display()))),
    }
}
