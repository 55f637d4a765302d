//! Follows the config, the lock and the files that they name. A version with any error changes nothing.

#[cfg(target_os = "linux")]
mod events;
mod files;
mod watch;
mod writers;

use std::sync::Arc;

use connector_core::Flaws;
#[cfg(target_os = "linux")]
use events::Events;
use files::Stamps;
use tokio::{sync::Notify, task::spawn_blocking};
pub(crate) use watch::{Watch, read_finished};

use crate::{
    app::{App, check_added_tools, instructions, quota},
    auth::Issuers,
    config::Config,
    failure::Failure,
    sources::Loaded,
};

/// What was last done to a file.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux tells"))]
enum Activity {
    Created,
    Writing,
    /// It was changed by someone who did not open it, as `touch -cm` does. No close will follow.
    Touched,
    /// Its writer has closed it, or it was renamed into place.
    Finished,
}

/// Other systems do not tell when a file is closed, so there are never any.
#[cfg(not(target_os = "linux"))]
enum Events {}

#[cfg(not(target_os = "linux"))]
impl Events {
    fn new() -> Option<Self> {
        None
    }

    fn update(&mut self, _: &[std::path::PathBuf]) {
        match *self {}
    }

    fn last(&self, _: &std::path::Path) -> Option<Activity> {
        match *self {}
    }

    fn forget_finished(&mut self) {
        match *self {}
    }
}

/// Runs for ever. `asked` stands for SIGHUP.
pub(crate) async fn follow(app: Arc<App>, mut watch: Watch, asked: Arc<Notify>) {
    loop {
        let config = app.loaded.load().config.clone();
        let seen = watch.next(&config, &asked).await;
        match reload(&app, || Stamps::of(&config) == seen).await {
            Ok(Reload::Applied) => {
                app.reload_failure.store(None);
                tracing::info!("the config was reloaded");
            }
            Ok(Reload::StillChanging) => continue,
            Err(failure) => {
                app.reload_failure.store(Some(Arc::new(failure.to_string())));
                tracing::error!("the config was not reloaded, and the old one stays in force:\n{failure}");
            }
        }
        watch.done(seen);
    }
}

enum Reload {
    Applied,
    /// A file changed again before or while it was read, or one that is newly named is still being written.
    StillChanging,
}

async fn reload(app: &Arc<App>, is_steady: impl Fn() -> bool) -> Result<Reload, Failure> {
    if !is_steady() {
        return Ok(Reload::StillChanging);
    }
    let for_thread = app.clone();
    let read = spawn_blocking(move || read_again(&for_thread)).await;
    let (loaded, issuers) = read.map_err(Failure::failed)??;
    let files = Stamps::of(&loaded.config).files();
    if writers::being_written(files).await.is_some() {
        return Ok(Reload::StillChanging);
    }
    loaded.attempts_so_far().await;
    keep_working_databases(&app.loaded.load(), &loaded)?;
    if !is_steady() {
        return Ok(Reload::StillChanging);
    }
    warn_of_keys_that_need_a_start(&app.loaded.load().config, &loaded.config);
    app.toolbox.set_quota(quota(&loaded.config));
    app.mcp.set_instructions(instructions(&loaded.config));
    app.issuers.store(Arc::new(issuers));
    // Calls in flight hold on to their tools, and the old sources close when the last has ended.
    app.loaded.store(Arc::new(loaded));
    Ok(Reload::Applied)
}

/// Makes all that the config now describes, and keeps of the old one what has not changed. It blocks on files.
fn read_again(app: &App) -> Result<(Loaded, Issuers), Failure> {
    let old = app.loaded.load_full();
    let config = Config::read(&old.config.file)?;
    // `render > porthole.yaml` leaves the file without keys for as long as it takes to run.
    if config.is_well_formed() && config.has_no_keys() {
        return Err(Failure::wrong(format!("{} is empty", config.file.display())));
    }
    check_added_tools(&config, &app.added_tools)?;
    let mut flaws = Flaws::default();
    let issuers = Issuers::new(&config, Some(&app.issuers.load()), &mut flaws);
    let loaded = Loaded::new(config, &app.keyring, Some(&old), &mut flaws);
    loaded.config.accept(flaws)?;
    Ok((loaded, issuers))
}

fn warn_of_keys_that_need_a_start(old: &Config, new: &Config) {
    for (key, is_same) in [
        ("listen", old.listen == new.listen),
        ("public_url", old.public_url == new.public_url),
        ("store", old.store == new.store),
        ("audit", old.audit == new.audit),
        ("connectors", old.connectors == new.connectors),
        ("consent", old.consent == new.consent),
        ("egress", old.egress == new.egress),
        (
            "limits.connection_tools",
            old.limits.connection_tools == new.limits.connection_tools,
        ),
        ("metrics", old.metrics == new.metrics),
        ("traces", old.traces == new.traces),
    ] {
        if !is_same {
            tracing::warn!("`{key}` has changed, which takes effect at the next start");
        }
    }
}

/// A mistyped URL looks just like a database that is down, and must not replace one that works.
fn keep_working_databases(old: &Loaded, new: &Loaded) -> Result<(), Failure> {
    let mut flaws = Flaws::default();
    for (name, loader) in &new.loaders {
        let url = |loaded: &Loaded| loaded.config.sources.get(name).map(|source| source.database_url());
        if url(old) != url(new)
            && old.loaders.get(name).is_some_and(|old| old.has_tools())
            && !loader.has_tools()
            && !loader.wanted.is_empty()
        {
            flaws.add(
                &format!("sources.{name}.database"),
                "the new database cannot be reached, or fits none of its tools; send SIGHUP once that is mended",
            );
        }
    }
    new.config.accept(flaws)
}
