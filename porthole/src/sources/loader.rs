//! Keeps a database's tools in step with its schema.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use connector_core::{Backoff, Error, ErrorKind, Flaws, Tool, lock};
use connector_db::{Database, Query, Schema, Select, SetupError};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::read::{Read, Wanted};
use crate::config::Config;

/// While the database is down, the pause between two tries doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How often a tool that does not fit is tried while its tables look the same. What it lacks may be elsewhere.
const RETRY: Duration = Duration::from_secs(3);

/// Makes one database's tools, and makes them again as its schema changes, until it is dropped.
pub(crate) struct Loader {
    source: String,
    pub(crate) database: Database,
    config: Arc<Config>,
    pub(crate) wanted: Vec<Wanted>,
    /// For each tool that does not fit the schema, why not.
    misfits: Mutex<BTreeMap<String, String>>,
    was_tried: watch::Sender<bool>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

impl Loader {
    pub(super) fn new(source: &str, database: Database, config: Arc<Config>, wanted: Vec<Wanted>) -> Self {
        Self {
            source: source.into(),
            database,
            config,
            wanted,
            misfits: Mutex::default(),
            was_tried: watch::Sender::new(false),
            follower: OnceLock::new(),
        }
    }

    /// Begins to follow the schema, if that has not happened, and waits until the database has been tried once.
    pub(crate) async fn first_attempt(self: &Arc<Self>) {
        let follow = || AbortOnDropHandle::new(tokio::spawn(follow(Arc::downgrade(self), self.database.schema())));
        self.follower.get_or_init(follow);
        // `self` holds the sender, so the channel stays open.
        let _ = self.was_tried.subscribe().wait_for(|was_tried| *was_tried).await;
    }

    /// Makes every tool once, and neither logs nor follows.
    pub(crate) async fn make_all(&self, schema: &Schema) -> Result<(), Error> {
        for wanted in &self.wanted {
            let made = wanted.read.tool(schema, &wanted.name, self.description(wanted)).await;
            self.put(wanted, made)?;
        }
        Ok(())
    }

    /// What its fixed tools read.
    pub(crate) fn selects(&self) -> Vec<&Select> {
        self.wanted.iter().filter_map(|wanted| wanted.read.select()).collect()
    }

    pub(crate) fn query_of(&self, tool: &str) -> Option<&Query> {
        self.wanted.iter().find(|wanted| wanted.name == tool)?.read.query()
    }

    pub(crate) fn misfits(&self) -> BTreeMap<String, String> {
        lock(&self.misfits).clone()
    }

    pub(crate) fn has_tools(&self) -> bool {
        self.wanted.iter().any(|wanted| !wanted.slot.load().is_withheld())
    }

    pub(crate) fn was_tried(&self) -> bool {
        *self.was_tried.borrow()
    }

    /// Makes the tools at the places in `due`, and takes each out as it is done. Those whose tables a migration has locked
    /// stay, so that they hold up no others. Fails if the database is down.
    async fn make(&self, schema: &Schema, due: &mut BTreeSet<usize>) -> Result<(), Error> {
        let mut locked: Vec<&Read> = Vec::new();
        for place in due.clone() {
            let wanted = &self.wanted[place];
            if locked.iter().any(|other| wanted.read.waits_with(other)) {
                continue;
            }
            let made = wanted
                .read
                .tool_unless_locked(schema, &wanted.name, self.description(wanted))
                .await;
            match made.transpose() {
                Some(made) => {
                    self.put(wanted, made)?;
                    due.remove(&place);
                }
                None => locked.push(&wanted.read),
            }
        }
        Ok(())
    }

    fn description(&self, wanted: &Wanted) -> &str {
        let settings = self.config.tools.get(&wanted.name);
        let description = settings.and_then(|settings| settings.common().description);
        description.unwrap_or_default().trim()
    }

    /// Puts a tool in its slot, or withholds it if it does not fit. Fails if the database is down.
    fn put(&self, wanted: &Wanted, made: Result<Tool, SetupError>) -> Result<(), Error> {
        let Wanted { name, read, slot } = wanted;
        let tool = match made {
            Ok(tool) => {
                lock(&self.misfits).remove(name);
                tool
            }
            Err(SetupError::Unavailable(error)) => return Err(error),
            Err(SetupError::Invalid(flaws)) => {
                if let Err(why) = self.config.accept(self.placed(name, flaws)) {
                    lock(&self.misfits).insert(name.clone(), why.to_string());
                }
                let advice = "This tool does not fit its database right now. Try again later, or tell the user.";
                read.withheld(name, Error::new(ErrorKind::Unavailable, advice))
                    .with_scopes(slot.load().scopes())
            }
        };
        let settings = self.config.tools.get(name);
        let scopes = settings
            .into_iter()
            .flat_map(|settings| self.config.scopes_of(settings));
        slot.store(Arc::new(tool.with_scopes(scopes)));
        Ok(())
    }

    /// Keys a tool's flaws by their paths in the config. Those in what its source declares belong to the source.
    fn placed(&self, tool: &str, flaws: Flaws) -> Flaws {
        let mut placed = Flaws::default();
        for flaw in flaws {
            let section = if flaw.key.starts_with("tables.") || flaw.key.starts_with("placement") {
                format!("sources.{}", self.source)
            } else {
                format!("tools.{tool}")
            };
            placed.add_below(&section, [flaw]);
        }
        placed
    }

    /// The places in `wanted` of the tools that are due.
    fn places(&self, is_due: impl Fn(&Wanted) -> bool) -> BTreeSet<usize> {
        self.wanted
            .iter()
            .enumerate()
            .filter(|(_, wanted)| is_due(wanted))
            .map(|(place, _)| place)
            .collect()
    }

    /// Logs how the tools that do not fit differ from those `before`.
    fn report(&self, before: &BTreeMap<String, String>) {
        let source = &self.source;
        let now = self.misfits();
        for (tool, why) in now.iter().filter(|(tool, why)| before.get(*tool) != Some(why)) {
            tracing::error!(
                source,
                tool,
                "a tool does not fit its database, and is withheld:\n{why}"
            );
        }
        for tool in before.keys().filter(|tool| !now.contains_key(*tool)) {
            tracing::info!(source, tool, "a tool fits its database again, and is offered");
        }
    }

    /// Makes the tools that are due, and logs what has changed. `outage` is why the database could not be reached the last
    /// time, and the result is why it cannot be now.
    async fn attempt(&self, schema: &Schema, due: &mut BTreeSet<usize>, outage: Option<String>) -> Option<String> {
        let source = &self.source;
        let before = self.misfits();
        let made = self.make(schema, due).await;
        let cause = made.err().map(|error| error.detail().to_owned());
        if cause != outage {
            match &cause {
                Some(cause) => tracing::warn!(
                    source,
                    cause,
                    "the database cannot be reached; its tools come once it is up"
                ),
                None => tracing::info!(source, "the database is up, and its tools are offered"),
            }
        }
        self.report(&before);
        self.was_tried.send_replace(true);
        cause
    }
}

/// Follows the schema until the loader is dropped. It holds the loader only while it works on it, so that a reload can do that.
async fn follow(weak: Weak<Loader>, schema: Schema) {
    let Some(mut due) = weak.upgrade().map(|loader| loader.places(|_| true)) else {
        return;
    };
    let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
    let mut last_retry = Instant::now();
    let mut outage = None;
    while let Some(loader) = weak.upgrade() {
        outage = loader.attempt(&schema, &mut due, outage).await;
        let misfits = loader.misfits();
        drop(loader);

        if outage.is_some() {
            sleep(backoff.next_pause()).await;
            continue;
        }
        backoff.reset();
        let is_settled = due.is_empty() && misfits.is_empty();
        let changes = if is_settled {
            schema.changed().await
        } else {
            schema.next_look().await
        };
        let retries_misfits = last_retry.elapsed() >= RETRY;
        if retries_misfits {
            last_retry = Instant::now();
        }
        let is_due = |wanted: &Wanted| {
            wanted.read.is_touched_by(&changes) || (retries_misfits && misfits.contains_key(&wanted.name))
        };
        if let Some(loader) = weak.upgrade() {
            due.extend(loader.places(is_due));
        }
    }
}
