//! Connections, tool approvals, and what a tenant's connections to one connector share.

use std::collections::BTreeMap;

use connector_core::{
    Error, Subject, TenantId, async_trait,
    catalog::ToolLimits,
    connection::{
        Approval, ApprovedSize, ApprovedTool, Connection, ConnectionQuery, ConnectionRow, ConnectionStore,
        ConnectorState, Insertion, Replacement, Status,
    },
    mcp::Definition,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    database::{Lock, Session},
    manifests,
    store::Store,
    values::{Arg, Row},
};

/// The columns of a [`Connection`]. Lists leave the sealed bytes where they are.
const SHOWN: &str = "id, tenant, subject, connector_id, revision, scheme, inputs, status, created_at";
const APPROVALS: &str = "SELECT exposed_as, connector_id, definition FROM connector_approvals";
const APPROVED_SIZES: &str = "SELECT connector_id, count(*) AS tools, sum(octet_length(definition)) AS bytes \
    FROM connector_approvals WHERE tenant = $1 GROUP BY connector_id";
pub(crate) const ONE_CONNECTOR: &str = "AND connector_id = $3";
const STATES: &str = "SELECT tenant, connector_id, version, sealed FROM connector_states";

#[async_trait]
impl ConnectionStore for Store {
    async fn insert_connection(&self, new: &Connection, sealed: &[u8], max: usize) -> Result<Insertion, Error> {
        let Some(owner) = manifests::owner(&new.tenant, &new.connector_id) else {
            return Ok(Insertion::NoConnector);
        };
        let tenant = Arg::from(&new.tenant);
        let subject = Arg::from(new.subject.as_ref());
        let connector = Arg::Text(&new.connector_id);
        let mut session = self.write(Lock::Tenant(&new.tenant)).await?;
        let revision = [owner, connector, new.revision.into()];
        if !session.any(manifests::REVISION, &revision).await? {
            return session.finish(Insertion::NoConnector).await;
        }
        let sql = "SELECT id FROM connector_connections WHERE tenant = $1 AND subject = $2 AND connector_id = $3";
        if let Some(existing) = session.query(sql, &[tenant, subject, connector]).await?.first() {
            return session.finish(Insertion::Exists(existing.get("id")?)).await;
        }
        let sql = "SELECT 1 WHERE (SELECT count(*) FROM connector_connections WHERE tenant = $1) >= $2";
        if session.any(sql, &[tenant, max.into()]).await? {
            return session.finish(Insertion::Full).await;
        }

        let inputs = serde_json::to_string(&new.inputs).map_err(Error::internal)?;
        let sql = format!(
            "INSERT INTO connector_connections ({SHOWN}, version, sealed) \
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 1, $10)"
        );
        let args = [
            Arg::Text(&new.id),
            tenant,
            subject,
            connector,
            new.revision.into(),
            Arg::Text(&new.scheme),
            Arg::Text(&inputs),
            new.status.as_str().into(),
            new.created_at.into(),
            Arg::Bytes(sealed),
        ];
        session.query(&sql, &args).await?;
        session.finish(Insertion::Inserted).await
    }

    async fn connection(&self, id: &str) -> Result<Option<ConnectionRow>, Error> {
        let sql = format!("SELECT {SHOWN}, version, sealed FROM connector_connections WHERE id = $1");
        self.read_one(None, &sql, &[id.into()], connection_row).await
    }

    async fn connections(&self, tenant: &TenantId, query: &ConnectionQuery) -> Result<Vec<Connection>, Error> {
        let mut sql = format!("SELECT {SHOWN} FROM connector_connections WHERE tenant = $1");
        let mut args = vec![tenant.into(), query.limit.into()];
        for (condition, value) in [
            ("connector_id =", query.connector_id.as_deref()),
            ("subject =", query.subject.as_ref().map(Subject::as_str)),
            ("status =", query.status.map(Status::as_str)),
            ("id >", query.after.as_deref()),
        ] {
            if let Some(value) = value {
                args.push(value.into());
                sql += &format!(" AND {condition} ${}", args.len());
            }
        }
        // A subject has few connections. Sorting by an expression keeps the planner from walking all the tenant's in
        // order to find them.
        sql += if query.subject.is_some() {
            " ORDER BY id || '' LIMIT $2"
        } else {
            " ORDER BY id LIMIT $2"
        };
        self.read_all(Some(tenant), &sql, &args, connection).await
    }

    async fn visible_connections(
        &self,
        tenant: &TenantId,
        subject: Option<&Subject>,
        connector_id: Option<&str>,
    ) -> Result<Vec<Connection>, Error> {
        let mut args = vec![tenant.into(), subject.into()];
        let mut filter = "";
        if let Some(connector_id) = connector_id {
            args.push(connector_id.into());
            filter = ONE_CONNECTOR;
        }
        self.read_all(Some(tenant), &visible_sql(filter), &args, connection)
            .await
    }

    async fn swap_connection(&self, id: &str, version: i64, status: Status, sealed: &[u8]) -> Result<bool, Error> {
        let sql = "UPDATE connector_connections SET status = $3, sealed = $4, version = version + 1 \
            WHERE id = $1 AND version = $2 RETURNING 1";
        let mut session = self.write(Lock::Row(None)).await?;
        let args = [
            id.into(),
            Arg::Number(version),
            status.as_str().into(),
            Arg::Bytes(sealed),
        ];
        let swapped = session.any(sql, &args).await?;
        session.finish(swapped).await
    }

    async fn delete_connection(&self, tenant: &TenantId, id: &str) -> Result<Option<ConnectionRow>, Error> {
        let sql = format!(
            "DELETE FROM connector_connections WHERE tenant = $1 AND id = $2 RETURNING {SHOWN}, version, sealed"
        );
        let mut session = self.write(Lock::Row(Some(tenant))).await?;
        let rows = session.query(&sql, &[tenant.into(), id.into()]).await?;
        let rows = session.finish(rows).await?;
        rows.first().map(connection_row).transpose()
    }

    async fn scan_connections(&self, after: &str, limit: usize) -> Result<Vec<ConnectionRow>, Error> {
        let sql =
            format!("SELECT {SHOWN}, version, sealed FROM connector_connections WHERE id > $1 ORDER BY id LIMIT $2");
        self.read_all(None, &sql, &[after.into(), limit.into()], connection_row)
            .await
    }

    async fn approvals(&self, tenant: &TenantId, connector_id: &str) -> Result<Vec<ApprovedTool>, Error> {
        let sql = format!("{APPROVALS} WHERE tenant = $1 AND connector_id = $2 ORDER BY exposed_as");
        self.read_all(Some(tenant), &sql, &[tenant.into(), connector_id.into()], approved_tool)
            .await
    }

    async fn approval(&self, tenant: &TenantId, exposed_as: &str) -> Result<Option<ApprovedTool>, Error> {
        let sql = format!("{APPROVALS} WHERE tenant = $1 AND exposed_as = $2");
        self.read_one(Some(tenant), &sql, &[tenant.into(), exposed_as.into()], approved_tool)
            .await
    }

    async fn approved_sizes(&self, tenant: &TenantId) -> Result<BTreeMap<String, ApprovedSize>, Error> {
        let args = [tenant.into()];
        let sizes = self
            .read_all(Some(tenant), APPROVED_SIZES, &args, approved_size)
            .await?;
        Ok(sizes.into_iter().collect())
    }

    async fn replace_approvals(
        &self,
        tenant: &TenantId,
        connector_id: &str,
        tools: &[ApprovedTool],
        max: ApprovedSize,
        version: Option<&str>,
    ) -> Result<Replacement, Error> {
        let mut definitions = Vec::new();
        for tool in tools {
            definitions.push(serde_json::to_string(&StoredApproval::of(tool)).map_err(Error::internal)?);
        }
        let mut session = self.write(Lock::Tenant(tenant)).await?;
        if !manifests::exists(&mut session, tenant, connector_id).await? {
            return session.finish(Replacement::NoConnector).await;
        }
        if let Some(version) = version
            && version != version_of_approvals(&mut session, tenant, connector_id).await?
        {
            return session.finish(Replacement::Overtaken).await;
        }
        let new = ApprovedSize {
            tools: tools.len(),
            bytes: definitions.iter().map(String::len).sum(),
        };
        if !has_room(&mut session, tenant, connector_id, new, max).await? {
            return session.finish(Replacement::Full).await;
        }

        let mut args = vec![tenant.into(), connector_id.into()];
        let delete = "DELETE FROM connector_approvals WHERE tenant = $1 AND connector_id = $2";
        session.query(delete, &args).await?;

        // One statement, since a round trip for each tool could use up the deadline on a distant server.
        let mut values = Vec::new();
        for (tool, definition) in tools.iter().zip(&definitions) {
            values.push(format!("($1, $2, ${}, ${})", args.len() + 1, args.len() + 2));
            args.push(Arg::Text(&tool.exposed_as));
            args.push(Arg::Text(definition));
        }
        if !values.is_empty() {
            let insert = "INSERT INTO connector_approvals (tenant, connector_id, exposed_as, definition)";
            session
                .query(&format!("{insert} VALUES {}", values.join(", ")), &args)
                .await?;
        }
        session.finish(Replacement::Replaced).await
    }

    async fn connector_state(&self, tenant: &TenantId, connector_id: &str) -> Result<Option<ConnectorState>, Error> {
        let sql = format!("{STATES} WHERE tenant = $1 AND connector_id = $2");
        self.read_one(
            Some(tenant),
            &sql,
            &[tenant.into(), connector_id.into()],
            connector_state,
        )
        .await
    }

    async fn swap_connector_state(&self, state: &ConnectorState) -> Result<bool, Error> {
        let sql = if state.version == 0 {
            "INSERT INTO connector_states (tenant, connector_id, version, sealed) VALUES ($1, $2, $3 + 1, $4) \
             ON CONFLICT DO NOTHING RETURNING 1"
        } else {
            "UPDATE connector_states SET version = $3 + 1, sealed = $4 \
             WHERE tenant = $1 AND connector_id = $2 AND version = $3 RETURNING 1"
        };
        let ConnectorState {
            tenant,
            connector_id,
            version,
            sealed,
        } = state;
        let args = [
            tenant.into(),
            connector_id.into(),
            Arg::Number(*version),
            Arg::Bytes(sealed),
        ];
        let mut session = self.write(Lock::Tenant(tenant)).await?;
        // A client that was registered while its connector was deleted must not pass to the next one with that id.
        let swapped = manifests::exists(&mut session, tenant, connector_id).await? && session.any(sql, &args).await?;
        session.finish(swapped).await
    }

    async fn scan_connector_states(&self, after: (&str, &str), limit: usize) -> Result<Vec<ConnectorState>, Error> {
        let sql = format!("{STATES} WHERE (tenant, connector_id) > ($1, $2) ORDER BY tenant, connector_id LIMIT $3");
        let (tenant, connector_id) = after;
        let args = [tenant.into(), connector_id.into(), limit.into()];
        self.read_all(None, &sql, &args, connector_state).await
    }
}

async fn version_of_approvals(
    session: &mut Session<'_>,
    tenant: &TenantId,
    connector_id: &str,
) -> Result<String, Error> {
    let sql = format!("{APPROVALS} WHERE tenant = $1 AND connector_id = $2");
    let mut approvals = Vec::new();
    for row in session.query(&sql, &[tenant.into(), connector_id.into()]).await? {
        approvals.push(Approval::from(&approved_tool(&row)?));
    }
    Ok(Approval::version_of(&approvals))
}

/// Whether the tenant may have `new` in place of its approvals for this connector.
async fn has_room(
    session: &mut Session<'_>,
    tenant: &TenantId,
    connector_id: &str,
    new: ApprovedSize,
    max: ApprovedSize,
) -> Result<bool, Error> {
    let mut before = ApprovedSize::default();
    let mut after = new;
    for row in session.query(APPROVED_SIZES, &[tenant.into()]).await? {
        let (id, size) = approved_size(&row)?;
        before = before + size;
        if id != connector_id {
            after = after + size;
        }
    }
    // A tenant that is over the limit already may stay there, or it could not withdraw a few tools at a time.
    let allowed = ApprovedSize {
        tools: max.tools.max(before.tools),
        bytes: max.bytes.max(before.bytes),
    };
    Ok(!after.exceeds(allowed))
}

/// The tenant's own connections and one subject's. These are two exact lookups, so that no plan has a reason to read the
/// rows of other subjects.
pub(crate) fn visible_sql(filter: &str) -> String {
    let select = format!("SELECT {SHOWN} FROM connector_connections WHERE tenant = $1 {filter}");
    format!("{select} AND subject = '' UNION ALL {select} AND subject = $2 AND $2 <> ''")
}

fn connection(row: &Row) -> Result<Connection, Error> {
    Ok(Connection {
        id: row.get("id")?,
        tenant: row.tenant()?,
        subject: row.subject()?,
        connector_id: row.get("connector_id")?,
        revision: row.get::<i64>("revision")?.try_into().map_err(Error::internal)?,
        scheme: row.get("scheme")?,
        inputs: row.json("inputs")?,
        status: Status::from_name(row.get("status")?).ok_or_else(|| Error::internal("a stored status is unknown"))?,
        created_at: row.time("created_at")?,
    })
}

fn connection_row(row: &Row) -> Result<ConnectionRow, Error> {
    Ok(ConnectionRow {
        connection: connection(row)?,
        version: row.get("version")?,
        sealed: row.get("sealed")?,
    })
}

/// The JSON in an approval's `definition` column. Replicas of two releases share a store during an upgrade, so a field
/// is only ever added here, with a default. A new column would need a migration, which the older replicas would refuse.
#[derive(Serialize, Deserialize)]
struct StoredApproval {
    name: String,
    description: String,
    input_schema: Value,
    digest: String,
    #[serde(default, skip_serializing_if = "ToolLimits::is_empty")]
    limits: ToolLimits,
}

impl StoredApproval {
    fn of(tool: &ApprovedTool) -> Self {
        Self {
            name: tool.definition.name.clone(),
            description: tool.definition.description.clone(),
            input_schema: tool.definition.input_schema.clone(),
            digest: tool.digest.clone(),
            limits: tool.limits,
        }
    }
}

fn approved_tool(row: &Row) -> Result<ApprovedTool, Error> {
    let stored: StoredApproval = row.json("definition")?;
    Ok(ApprovedTool {
        exposed_as: row.get("exposed_as")?,
        connector_id: row.get("connector_id")?,
        definition: Definition::new(stored.name, stored.description, stored.input_schema),
        digest: stored.digest,
        limits: stored.limits,
    })
}

fn approved_size(row: &Row) -> Result<(String, ApprovedSize), Error> {
    let size = ApprovedSize {
        tools: row.count("tools")?,
        bytes: row.count("bytes")?,
    };
    Ok((row.get("connector_id")?, size))
}

fn connector_state(row: &Row) -> Result<ConnectorState, Error> {
    Ok(ConnectorState {
        tenant: row.tenant()?,
        connector_id: row.get("connector_id")?,
        version: row.get("version")?,
        sealed: row.get("sealed")?,
    })
}
