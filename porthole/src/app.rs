//! A config, running: the one toolbox that every front end calls.

use std::{collections::HashSet, net::SocketAddr, sync::Arc};

use arc_swap::{ArcSwap, ArcSwapOption};
use catalog_store::Store;
use connections::Connections;
use connector_core::{
    Authorizer, Caller, Error, Flaws, Keyring, Quota, Tool, ToolSet, Toolbox, async_trait, fair::Shares,
};
use mcp_server::McpServer;
use url::Url;

use crate::{
    auth::Issuers,
    catalog::{self, Catalog},
    config::Config,
    failure::Failure,
    keys,
    observe::Observer,
    sources::Loaded,
};

pub(crate) struct App {
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) mcp: McpServer,
    /// The config that is in force. A reload replaces it.
    pub(crate) loaded: Arc<ArcSwap<Loaded>>,
    /// Why the config on disk is not the one in force, if a reload has failed.
    pub(crate) reload_failure: ArcSwapOption<String>,
    /// Bounds the requests that read live schemas, since those use the connections that notice migrations.
    pub(crate) reviews: Shares,
    pub(crate) issuers: Arc<ArcSwap<Issuers>>,
    pub(crate) added_tools: Arc<[Arc<Tool>]>,
    pub(crate) catalog: Catalog,
    pub(crate) observer: Observer,
    pub(crate) keyring: Keyring,
    pub(crate) public_url: Url,
}

/// What a program that embeds Porthole adds to the config.
#[derive(Default)]
pub(crate) struct Additions {
    pub(crate) tools: Vec<Arc<Tool>>,
    pub(crate) authorizers: Vec<Box<dyn Authorizer>>,
}

impl App {
    /// Contacts nothing. `listening` is the address of the HTTP server, if there is one.
    pub(crate) fn new(config: Config, listening: Option<SocketAddr>) -> Result<Self, Failure> {
        Self::with_additions(config, listening, Additions::default())
    }

    pub(crate) fn with_additions(
        config: Config,
        listening: Option<SocketAddr>,
        additions: Additions,
    ) -> Result<Self, Failure> {
        check_added_tools(&config, &additions.tools)?;
        // Getting the keys may write them beside the config, which a config with errors should not cause.
        let keyring = if config.is_well_formed() {
            keys::vault(&config)?
        } else {
            Keyring::ephemeral()
        };
        let public_url = public_url(&config, listening)?;
        let mut flaws = Flaws::default();
        let catalog = Catalog::new(&config, &keyring, public_url.clone(), &mut flaws);
        let observer = Observer::new(&config, &mut flaws);
        let issuers = Issuers::new(&config, None, &mut flaws);
        let loaded = Loaded::new(config, &keyring, None, &mut flaws);
        let config = loaded.config.clone();
        config.accept(flaws)?;
        let (Some(catalog), Some(observer)) = (catalog, observer) else {
            return Err(Failure::wrong("the config is not valid"));
        };

        let loaded = Arc::new(ArcSwap::from_pointee(loaded));
        let added_tools: Arc<[Arc<Tool>]> = additions.tools.into();
        let has_connections = listening.is_some() || catalog::is_in_use(&config);
        let tools = AllTools {
            loaded: loaded.clone(),
            added: added_tools.clone(),
            connections: has_connections.then(|| catalog.connections.clone()),
            store: catalog.store.clone(),
        };
        let mut toolbox = Toolbox::new(tools, observer.clone());
        if !additions.authorizers.is_empty() {
            toolbox = toolbox.with_authorizer(AllAuthorizers(additions.authorizers));
        }
        toolbox.set_quota(quota(&config));
        let toolbox = Arc::new(toolbox);
        Ok(Self {
            mcp: McpServer::new(toolbox.clone()).with_instructions(instructions(&config)),
            toolbox,
            loaded,
            reload_failure: ArcSwapOption::empty(),
            reviews: Shares::new(4, 1).at_most(1),
            issuers: Arc::new(ArcSwap::from_pointee(issuers)),
            added_tools,
            catalog,
            observer,
            keyring,
            public_url,
        })
    }

    /// The URL of `/mcp`, by which OAuth knows this server.
    pub(crate) fn resource(&self) -> String {
        format!("{}/mcp", self.public_url.as_str().trim_end_matches('/'))
    }

    /// Lets work in flight end, closes the sources, and writes out the audit records.
    pub(crate) async fn close(&self) -> Result<(), Failure> {
        let loaded = self.loaded.load_full();
        tokio::join!(loaded.close(), self.catalog.connections.settle());
        self.observer.close().await
    }
}

/// One tool must never be called in place of another, so an added tool's name has to be its own.
pub(crate) fn check_added_tools(config: &Config, added: &[Arc<Tool>]) -> Result<(), Failure> {
    let mut names = HashSet::new();
    for name in added.iter().map(|tool| tool.name()) {
        if name.contains("__") {
            return Err(Failure::wrong(format!(
                "the added tool {name} has `__` in its name, which marks the tools of connections"
            )));
        }
        if config.tools.contains_key(name) || !names.insert(name) {
            return Err(Failure::wrong(format!(
                "the program adds a tool {name}, and another tool has that name"
            )));
        }
    }
    Ok(())
}

pub(crate) fn quota(config: &Config) -> Quota {
    let default = Quota::default();
    Quota {
        calls_per_second: config.limits.calls_per_second.unwrap_or(default.calls_per_second),
        concurrent_calls: config.limits.concurrent_calls.unwrap_or(default.concurrent_calls),
    }
}

pub(crate) fn instructions(config: &Config) -> &str {
    config.instructions.as_deref().unwrap_or_default()
}

pub(crate) fn public_url(config: &Config, listening: Option<SocketAddr>) -> Result<Url, Failure> {
    if let Some(url) = &config.public_url {
        return Ok(url.0.clone());
    }
    let mut address = listening.unwrap_or(config.listen.unwrap_or_default().0);
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    Url::parse(&format!("http://{address}")).map_err(Failure::wrong)
}

/// The config's tools, then those that the program added, then those of the caller's connections.
struct AllTools {
    loaded: Arc<ArcSwap<Loaded>>,
    added: Arc<[Arc<Tool>]>,
    /// `None` for a command that would only create the store to find it empty.
    connections: Option<Connections>,
    store: Store,
}

#[async_trait]
impl ToolSet for AllTools {
    async fn list(&self, caller: &Caller) -> Result<Vec<Arc<Tool>>, Error> {
        let mut tools = self.loaded.load_full().list().await;
        tools.extend(self.added.iter().cloned());
        if let Some(connections) = &self.connections {
            // The config's tools do not need the store, and are listed while it is down.
            let listed = tokio::select! {
                biased;
                () = self.store.until_down() => Err(Error::unavailable("the store is down")),
                listed = connections.list(caller) => listed,
            };
            match listed {
                Ok(more) => tools.extend(more),
                Err(error) => tracing::warn!(cause = error.detail(), "the tools of connections cannot be listed"),
            }
        }
        Ok(tools)
    }

    async fn find(&self, caller: &Caller, name: &str) -> Result<Option<Arc<Tool>>, Error> {
        let in_config = self.loaded.load_full().find(name).await;
        let own = in_config.or_else(|| self.added.iter().find(|tool| tool.name() == name).cloned());
        match &self.connections {
            Some(connections) if own.is_none() => connections.find(caller, name).await,
            _ => Ok(own),
        }
    }
}

/// Allows a tool only if each of these does.
struct AllAuthorizers(Vec<Box<dyn Authorizer>>);

#[async_trait]
impl Authorizer for AllAuthorizers {
    async fn allows(&self, caller: &Caller, tool: &Tool) -> Result<bool, Error> {
        for authorizer in &self.0 {
            if !authorizer.allows(caller, tool).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
