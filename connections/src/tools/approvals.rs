//! Shows the backend what a server offers, and stores what of that the backend approves.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use connector_core::{
    Error, ErrorKind, TenantId,
    catalog::{Manifest, ToolLimits},
    connection::{
        Approval, ApprovedTool, ConnectionError, ConnectionQuery, ConnectionRow, OfferedTool, Replacement, Status,
    },
    fair::{Share, Shares},
    mcp::{Definition, Mask, Server},
};
use tokio::time::timeout;

use super::{
    names::exposed_as,
    servers::{MAX_APPROVED, Servers},
};
use crate::{context::Context, state::Shared};

/// How many tools a tenant may approve of one connector.
const MAX_APPROVALS: usize = 200;
/// The longest definition, as JSON.
const MAX_DEFINITION_BYTES: usize = 64 * 1024;
/// How many connections an approval asks for the definitions. Servers may offer each account other tools.
const MAX_ASKED: usize = 4;

pub(crate) struct Approvals {
    context: Arc<Context>,
    servers: Arc<Servers>,
    /// Bounds the servers that are being asked for their tools, since each list is held whole in memory.
    asking: Shares,
}

/// Tools by the name that their server gives them.
type ByName = BTreeMap<String, ApprovedTool>;

impl Approvals {
    pub(crate) fn new(context: Arc<Context>, servers: Arc<Servers>) -> Self {
        Self {
            context,
            servers,
            asking: Shares::new(16, 1).at_most(1),
        }
    }

    /// The tenant's approvals for the connector, by name.
    pub(crate) async fn list(&self, tenant: &TenantId, connector: &Manifest) -> Result<Vec<Approval>, Error> {
        let stored = self.stored(tenant, connector).await?;
        Ok(stored.values().map(Approval::from).collect())
    }

    /// What the connection's server offers now, by name.
    pub(crate) async fn offered(&self, row: &ConnectionRow) -> Result<Vec<OfferedTool>, ConnectionError> {
        let connection = &row.connection;
        let _turn = self.turn_to_ask(&connection.tenant).await?;
        let mut definitions = self.ask_for_tools(row).await?;
        definitions.sort_by(|one, other| one.name.cmp(&other.name));
        let remember = |shared: &mut Shared| {
            shared.listed.retain(|id| *id != connection.id);
            shared.listed.insert(0, connection.id.clone());
            shared.listed.truncate(MAX_ASKED);
        };
        self.context.vault.update_shared(connection, remember).await?;

        let connector = self.context.newest_manifest(connection).await?;
        let mut stored = self.stored(&connection.tenant, &connector).await?;
        let mut offered = Vec::new();
        for definition in definitions {
            let digest = definition.digest();
            let same_name = stored.remove(&definition.name);
            let approved = same_name.as_ref().is_some_and(|tool| tool.digest == digest);
            offered.push(OfferedTool {
                exposed_as: exposed_as(&connection.connector_id, &definition.name),
                approved,
                previous: if approved { None } else { same_name },
                definition,
                digest,
            });
        }
        Ok(offered)
    }

    /// Makes `wanted` the tenant's approvals for the connector, provided that they have `version` now, if one is given.
    ///
    /// What is approved already needs no server, so taking an approval back works while the server is down.
    pub(crate) async fn replace(
        &self,
        tenant: &TenantId,
        connector: &Manifest,
        wanted: Vec<Approval>,
        version: Option<&str>,
    ) -> Result<Vec<Approval>, ConnectionError> {
        let connector_id = &connector.id;
        check_list(&wanted)?;
        let stored_version = match version {
            Some(version) => Some(self.stored_version(tenant, connector, version).await?),
            None => None,
        };
        // The stored definitions are read twice, so that they take no memory while the turn is waited for.
        let needs_server = self.approved_already(tenant, connector, &wanted).await?.len() < wanted.len();
        let _turn = if needs_server {
            self.turn_to_ask(tenant).await?
        } else {
            self.servers.loading.take(tenant, MAX_APPROVED.bytes / 2).await
        };
        let mut found = self.approved_already(tenant, connector, &wanted).await?;
        if found.len() < wanted.len() {
            self.find_the_rest(tenant, connector_id, &wanted, &mut found).await?;
        }

        self.set_limits(&wanted, &mut found)?;

        let tools: Vec<_> = found.into_values().collect();
        let store = &self.context.vault.store;
        match store
            .replace_approvals(tenant, connector_id, &tools, MAX_APPROVED, stored_version.as_deref())
            .await?
        {
            Replacement::Replaced => Ok(tools.iter().map(Approval::from).collect()),
            Replacement::NoConnector => Err(ConnectionError::NotFound("connector")),
            Replacement::Overtaken => Err(ConnectionError::Overtaken),
            Replacement::Full => Err(ConnectionError::Conflict(
                "approved: a tenant may have 2,000 approved tools, of 4,000,000 bytes in all; withdraw some first"
                    .into(),
            )),
        }
    }

    /// The version that the store knows the approvals by, if they are `listed` under this one. A mask may make the two differ.
    async fn stored_version(
        &self,
        tenant: &TenantId,
        connector: &Manifest,
        listed: &str,
    ) -> Result<String, ConnectionError> {
        let version = |tools: &[ApprovedTool]| Approval::version_of(&Vec::from_iter(tools.iter().map(Approval::from)));
        let mut tools = self.context.vault.store.approvals(tenant, &connector.id).await?;
        let stored = version(&tools);
        let mask = connector.mask();
        for tool in &mut tools {
            apply_mask(mask.as_ref(), tool);
        }
        if version(&tools) == listed {
            Ok(stored)
        } else {
            Err(ConnectionError::Overtaken)
        }
    }

    /// Gives each tool the limits that its approval asks for.
    fn set_limits(&self, wanted: &[Approval], tools: &mut ByName) -> Result<(), ConnectionError> {
        let cap = self.context.settings.max_tool_limits;
        for (index, approval) in wanted.iter().enumerate() {
            let Some(tool) = tools.get_mut(&approval.name) else {
                continue;
            };
            // Limits that are stored already may stay, or a lower cap would keep a backend from saving its own list.
            if approval.limits != tool.limits
                && let Some(flaw) = approval.limits.flaws(cap).iter().next()
            {
                return Err(ConnectionError::Invalid(format!("approved[{index}].limits.{flaw}")));
            }
            tool.limits = approval.limits;
        }
        Ok(())
    }

    /// The tenant's approvals for the connector, without anyone's account id.
    async fn stored(&self, tenant: &TenantId, connector: &Manifest) -> Result<ByName, Error> {
        let mask = connector.mask();
        let mut by_name = ByName::new();
        for mut tool in self.context.vault.store.approvals(tenant, &connector.id).await? {
            apply_mask(mask.as_ref(), &mut tool);
            by_name.insert(tool.definition.name.clone(), tool);
        }
        Ok(by_name)
    }

    /// Those of `wanted` that are stored with the same digest.
    async fn approved_already(
        &self,
        tenant: &TenantId,
        connector: &Manifest,
        wanted: &[Approval],
    ) -> Result<ByName, Error> {
        let mask = connector.mask();
        let mut found = ByName::new();
        for mut tool in self.context.vault.store.approvals(tenant, &connector.id).await? {
            let Some(approval) = wanted.iter().find(|approval| approval.name == tool.definition.name) else {
                continue;
            };
            // A backend may have kept the digest from before the mask changed it.
            let has_stored_digest = approval.digest == tool.digest;
            apply_mask(mask.as_ref(), &mut tool);
            if has_stored_digest || approval.digest == tool.digest {
                found.insert(approval.name.clone(), tool);
            }
        }
        Ok(found)
    }

    /// Waits for the tenant's turn to hold a whole list of tools in memory.
    async fn turn_to_ask(&self, tenant: &TenantId) -> Result<Share, ConnectionError> {
        let turn = timeout(self.context.settings.provider_timeout, self.asking.take(tenant, 1)).await;
        turn.map_err(|_| ConnectionError::Upstream("servers are slow to list their tools; try again later".into()))
    }

    /// Asks the tenant's connections until `found` has every tool of `wanted`, or fails.
    async fn find_the_rest(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        wanted: &[Approval],
        found: &mut ByName,
    ) -> Result<(), ConnectionError> {
        let mut first_failure = None;
        let mut any_answered = false;
        for row in self.connections_to_ask(tenant, connector_id).await? {
            let offered = match self.ask_for_tools(&row).await {
                Ok(offered) => offered,
                Err(error) => {
                    first_failure.get_or_insert(error);
                    continue;
                }
            };
            any_answered = true;
            let server = self.servers.remote(&row.connection).await?.server;
            for (index, approval) in wanted.iter().enumerate() {
                if found.contains_key(&approval.name) {
                    continue;
                }
                let Some(definition) = offered.iter().find(|definition| is_named_by(definition, approval)) else {
                    continue;
                };
                let tool = approve(server.as_ref(), connector_id, definition).map_err(|flaw| {
                    ConnectionError::Invalid(format!("approved[{index}]: cannot be offered: {flaw}"))
                })?;
                found.insert(approval.name.clone(), tool);
                // Compiling a schema is slow and never waits, so other tasks get to run between two of them.
                tokio::task::yield_now().await;
            }
            if found.len() == wanted.len() {
                return Ok(());
            }
        }
        if any_answered {
            let missing = wanted.iter().position(|approval| !found.contains_key(&approval.name));
            let advice = "the server offers no tool with this name and digest; list a connection's tools again";
            return Err(ConnectionError::Conflict(format!(
                "approved[{}]: {advice}",
                missing.unwrap_or_default()
            )));
        }
        let nobody_to_ask = "no connection to this connector is connected, to ask for its tools";
        Err(first_failure.unwrap_or_else(|| ConnectionError::Conflict(nobody_to_ask.into())))
    }

    /// The usable connections whose tools the backend has looked at, and then the oldest ones.
    async fn connections_to_ask(&self, tenant: &TenantId, connector_id: &str) -> Result<Vec<ConnectionRow>, Error> {
        let vault = &self.context.vault;
        let mut ids = vault.shared(tenant, connector_id).await?.listed;
        for status in [Status::Connected, Status::InsufficientScope] {
            let query = ConnectionQuery {
                connector_id: Some(connector_id.to_owned()),
                status: Some(status),
                limit: MAX_ASKED,
                ..ConnectionQuery::default()
            };
            for connection in vault.store.connections(tenant, &query).await? {
                if !ids.contains(&connection.id) {
                    ids.push(connection.id);
                }
            }
        }
        let mut rows = Vec::new();
        for id in ids {
            if rows.len() == MAX_ASKED {
                break;
            }
            if let Some(row) = vault.row(&id).await?
                && row.connection.status.is_usable()
            {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    async fn ask_for_tools(&self, row: &ConnectionRow) -> Result<Vec<Definition>, ConnectionError> {
        let connection = &row.connection;
        if !connection.status.is_usable() {
            return Err(not_connected(connection.status));
        }
        // The row is opened here, so that a missing vault key is not taken for the server's failure.
        self.context.vault.open(row)?;
        let server = self.servers.remote(connection).await?.server;
        let error = match timeout(self.context.settings.provider_timeout, server.list()).await {
            Ok(Ok(definitions)) => return Ok(definitions),
            Ok(Err(error)) => error,
            Err(_) => ErrorKind::Timeout.into(),
        };
        tracing::warn!(
            connection = connection.id,
            cause = error.detail(),
            "listing tools failed"
        );
        Err(match error.kind() {
            ErrorKind::NotFound => ConnectionError::NotFound("connection"),
            ErrorKind::NeedsReauthorization => not_connected(Status::NeedsReauthorization),
            ErrorKind::Upstream => ConnectionError::Upstream(format!("no tools were listed. {}", error.message())),
            // Every other reason gets the same sentence, so that a tenant learns nothing about our network.
            _ => ConnectionError::Upstream("the server cannot be reached, or gave no usable list of tools".into()),
        })
    }
}

fn check_list(wanted: &[Approval]) -> Result<(), ConnectionError> {
    if wanted.len() > MAX_APPROVALS {
        return Err(ConnectionError::Invalid(format!(
            "approved: must have at most {MAX_APPROVALS} tools"
        )));
    }
    let mut names = HashSet::new();
    for (index, approval) in wanted.iter().enumerate() {
        if !names.insert(&approval.name) {
            return Err(ConnectionError::Invalid(format!(
                "approved[{index}].name: repeats an earlier item"
            )));
        }
    }
    Ok(())
}

/// Brings an approval from before the manifest named its account ids to what a new approval would be.
fn apply_mask(mask: Option<&Mask>, tool: &mut ApprovedTool) {
    let Some(mask) = mask else {
        return;
    };
    let stored = tool.definition.clone();
    mask(&mut tool.definition);
    if tool.definition != stored {
        tool.digest = tool.definition.digest();
    }
}

fn is_named_by(definition: &Definition, approval: &Approval) -> bool {
    definition.name == approval.name && definition.digest() == approval.digest
}

/// The tool as it is stored, or a sentence on why no model could be offered it.
fn approve(server: &dyn Server, connector_id: &str, offered: &Definition) -> Result<ApprovedTool, String> {
    // The server's hints are not pinned, so they are no part of what is approved.
    let definition = Definition::new(&offered.name, &offered.description, offered.input_schema.clone());
    let json = serde_json::to_vec(&definition).map_err(|error| error.to_string())?;
    if json.len() > MAX_DEFINITION_BYTES {
        return Err("its definition is over 64 KiB".into());
    }
    let exposed_as = exposed_as(connector_id, &definition.name);
    server.tool(&exposed_as, &definition)?;
    Ok(ApprovedTool {
        exposed_as,
        connector_id: connector_id.to_owned(),
        digest: definition.digest(),
        definition,
        limits: ToolLimits::default(),
    })
}

fn not_connected(status: Status) -> ConnectionError {
    ConnectionError::Conflict(format!("the connection is {}; authorize it first", status.as_str()))
}
