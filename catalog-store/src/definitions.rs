//! Lists, saves and deletes connector definitions.

use connector_core::{
    Error, TenantId, async_trait,
    catalog::{CatalogStore, Definition, Deleted, Listing, Manifest, Page, Saved},
};

use crate::{
    database::{Database, Lock, Session},
    manifests::{self, BUILT_IN, NEWEST, REVISION, definition},
    store::Store,
    values::Arg,
};

const MAX_REVISIONS: u32 = 1_000;
/// The most that all revisions of one tenant's connectors may take as JSON. An ordinary one has well under 1,000 bytes.
const MAX_BYTES: u32 = 16_000_000;

#[async_trait]
impl CatalogStore for Store {
    async fn list(&self, tenant: &TenantId, query: &Listing<'_>) -> Result<Page<Definition>, Error> {
        let search = manifests::fold_case(query.search);
        // No text holds a NUL, and it would match the joint between two fields.
        if search.contains('\0') {
            return Ok(Page::from_extra_row(Vec::new(), query.limit));
        }
        // Built-ins come first, so a page that follows a custom connector has none of them.
        let after = query.after.unwrap_or_default();
        let ranges = if Manifest::is_custom_id(after) {
            vec![(tenant.as_str(), after)]
        } else {
            vec![(BUILT_IN, after), (tenant.as_str(), "")]
        };
        let mut session = self.read(Some(tenant)).await?;
        let mut rows = Vec::new();
        for (owner, after) in ranges {
            let wanted = query.limit as usize + 1 - rows.len();
            let args = [owner.into(), after.into(), Arg::Bytes(search.as_bytes()), wanted.into()];
            rows.extend(session.query(&page_sql(&self.database), &args).await?);
        }
        let rows = session.finish(rows).await?;
        let definitions = rows.iter().map(definition).collect::<Result<_, _>>()?;
        Ok(Page::from_extra_row(definitions, query.limit))
    }

    async fn newest(&self, tenant: &TenantId, id: &str) -> Result<Option<Definition>, Error> {
        let Some(owner) = manifests::owner(tenant, id) else {
            return Ok(None);
        };
        self.read_one(Some(tenant), NEWEST, &[owner, id.into()], definition)
            .await
    }

    async fn revision(&self, tenant: &TenantId, id: &str, revision: u32) -> Result<Option<Definition>, Error> {
        let Some(owner) = manifests::owner(tenant, id) else {
            return Ok(None);
        };
        let args = [owner, id.into(), revision.into()];
        self.read_one(Some(tenant), REVISION, &args, definition).await
    }

    async fn revisions(
        &self,
        tenant: &TenantId,
        id: &str,
        before: Option<u32>,
        limit: u32,
    ) -> Result<Page<Definition>, Error> {
        let Some(owner) = manifests::owner(tenant, id) else {
            return Ok(Page::from_extra_row(Vec::new(), limit));
        };
        let sql = "SELECT owner, manifest, created_at FROM connector_definitions \
            WHERE owner = $1 AND id = $2 AND revision < $3 ORDER BY revision DESC LIMIT $4 + 1";
        let before = Arg::Number(before.map_or(i64::MAX, i64::from));
        let args = [owner, id.into(), before, limit.into()];
        let revisions = self.read_all(Some(tenant), sql, &args, definition).await?;
        Ok(Page::from_extra_row(revisions, limit))
    }

    async fn save(&self, tenant: &TenantId, manifest: &Manifest) -> Result<Saved, Error> {
        self.save_if(tenant, manifest, |_| true).await
    }

    async fn save_after(&self, tenant: &TenantId, manifest: &Manifest, version: Option<&str>) -> Result<Saved, Error> {
        let is_expected = |newest: Option<&Definition>| newest.map(Definition::version).as_deref() == version;
        self.save_if(tenant, manifest, is_expected).await
    }

    async fn delete(&self, tenant: &TenantId, id: &str) -> Result<Deleted, Error> {
        if !(Manifest::is_id(id) && Manifest::is_custom_id(id)) {
            return Ok(Deleted::Missing);
        }
        let key = [tenant.into(), id.into()];
        // Inserting a connection takes the same lock, so none can appear between the check and the commit.
        let mut session = self.write(Lock::Tenant(tenant)).await?;
        let used = "SELECT 1 FROM connector_connections WHERE tenant = $1 AND connector_id = $2 LIMIT 1";
        if session.any(used, &key).await? {
            return session.finish(Deleted::InUse).await;
        }
        let delete_head = "DELETE FROM connector_heads WHERE owner = $1 AND id = $2 RETURNING 1";
        let existed = session.any(delete_head, &key).await?;
        for sql in [
            "DELETE FROM connector_definitions WHERE owner = $1 AND id = $2",
            "DELETE FROM connector_approvals WHERE tenant = $1 AND connector_id = $2",
            "DELETE FROM connector_states WHERE tenant = $1 AND connector_id = $2",
        ] {
            session.query(sql, &key).await?;
        }
        let deleted = if existed { Deleted::Done } else { Deleted::Missing };
        session.finish(deleted).await
    }
}

impl Store {
    /// `is_expected` is asked about the newest revision, under the tenant's lock.
    async fn save_if(
        &self,
        tenant: &TenantId,
        manifest: &Manifest,
        is_expected: impl FnOnce(Option<&Definition>) -> bool,
    ) -> Result<Saved, Error> {
        if !(Manifest::is_id(&manifest.id) && Manifest::is_custom_id(&manifest.id)) {
            return Err(Error::internal("a tenant can save only an id that begins with custom_"));
        }
        let mut session = self.write(Lock::Tenant(tenant)).await?;
        let rows = session.query(NEWEST, &[tenant.into(), Arg::Text(&manifest.id)]).await?;
        let stored = rows.first().map(definition).transpose()?;
        if !is_expected(stored.as_ref()) {
            return session.finish(Saved::Overtaken).await;
        }
        let saved = save(&mut session, tenant, manifest.clone(), stored, self.max_connectors).await?;
        session.finish(saved).await
    }
}

/// Numbers the manifest and stores it, unless it says nothing new or passes a bound. The caller holds the tenant's lock.
async fn save(
    session: &mut Session<'_>,
    tenant: &TenantId,
    mut manifest: Manifest,
    newest: Option<Definition>,
    max_connectors: u32,
) -> Result<Saved, Error> {
    if let Some(newest) = newest {
        manifest.revision = newest.manifest.revision;
        if manifest == newest.manifest {
            return Ok(Saved::Unchanged(newest));
        }
        if manifest.revision >= MAX_REVISIONS {
            return Ok(Saved::TooManyRevisions { max: MAX_REVISIONS });
        }
        manifest.revision += 1;
    } else {
        let count = "SELECT count(*) AS n FROM connector_heads WHERE owner = $1";
        if session.number(count, &[tenant.into()]).await? >= max_connectors.into() {
            return Ok(Saved::Full { max: max_connectors });
        }
        manifest.revision = 1;
    }
    let sum = "SELECT coalesce(sum(octet_length(manifest)), 0) AS n FROM connector_definitions WHERE owner = $1";
    let used_bytes = session.number(sum, &[tenant.into()]).await?;
    let added_bytes = serde_json::to_vec(&manifest).map_err(Error::internal)?.len();
    if used_bytes + added_bytes as i64 > MAX_BYTES.into() {
        return Ok(Saved::TooLarge { max_bytes: MAX_BYTES });
    }
    let stored = manifests::append(session, tenant.as_str(), &manifest).await?;
    Ok(Saved::Created(stored))
}

/// One owner's connectors after an id. The search compares bytes, so it has no wildcards and no locale.
pub(crate) fn page_sql(database: &Database) -> String {
    let position = database.dialect("instr(search, $3)", "position($3 IN search)");
    format!(
        "SELECT owner, manifest, created_at FROM connector_heads \
         WHERE owner = $1 AND id > $2 AND {position} > 0 ORDER BY id LIMIT $4"
    )
}
