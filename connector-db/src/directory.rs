//! Reads the table that says which place or shard each tenant has.
//!
//! It is read as a tool reads any table, so its ids match as exactly as a tenant column's.

use std::sync::Arc;

use connector_core::{Caller, Error, TenantId, async_trait};
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use crate::{
    Directory, Schema, Select, SetupError,
    bind::scalar,
    engine::Locks,
    place::{Occupancy, Place},
    placement::{Entry, ReadsDirectory},
    source::Source,
    tool::Reader,
};

pub(crate) struct DirectoryTable {
    directory: Directory,
    /// The [home](Source::home) of the source, where the table is.
    home: Arc<Source>,
    /// Whether the table could give one place to several tenants, which then has to be checked.
    may_share_places: bool,
    /// These are made when they are first needed.
    readers: Mutex<Option<Arc<Readers>>>,
}

struct Readers {
    /// Gives the place in each of a tenant's rows.
    entries: Reader,
    /// Counts the rows that have a place. The place's name stands in for the tenant.
    neighbours: Reader,
}

#[async_trait]
impl ReadsDirectory for DirectoryTable {
    async fn entry(&self, tenant: &TenantId) -> Result<Option<Entry>, SetupError> {
        let readers = self.readers().await?;
        let entry = self.read_entry(&readers, tenant).await;
        // The directory may have been migrated, so it is planned anew for the next call.
        if entry.is_err() {
            self.readers
                .lock()
                .await
                .take_if(|current| Arc::ptr_eq(current, &readers));
        }
        entry.map_err(SetupError::Unavailable)
    }
}

impl DirectoryTable {
    pub(crate) fn new(directory: Directory, home: Source, may_share_places: bool) -> Self {
        Self {
            directory,
            home: Arc::new(home),
            may_share_places,
            readers: Mutex::default(),
        }
    }

    /// A tenant who is in the directory twice has no place.
    async fn read_entry(&self, readers: &Readers, tenant: &TenantId) -> Result<Option<Entry>, Error> {
        let places = self.first_cells(&readers.entries, tenant).await?;
        let [place] = places.as_slice() else { return Ok(None) };
        let Some(place) = as_id(place) else { return Ok(None) };
        let is_shared = self.may_share_places && self.first_cells(&readers.neighbours, &place).await? != [1];
        let plan = &readers.entries.plan;
        Ok(Some(Entry {
            place,
            occupancy: if is_shared { Occupancy::Shared } else { Occupancy::Own },
            directory_schema: plan.graph[plan.root].table.schema.to_string(),
        }))
    }

    /// The first cell of each row that a reader gives this tenant.
    async fn first_cells(&self, reader: &Reader, tenant: &TenantId) -> Result<Vec<Value>, Error> {
        let place = Place::whole(self.home.target.clone());
        let caller = Caller::new(tenant.clone());
        let page = reader.page(&place, &caller, Map::new(), self.home.limits, None).await?;
        let page: Value = serde_json::from_str(&page).map_err(Error::internal)?;
        let rows = page["rows"].as_array().into_iter().flatten();
        Ok(rows
            .filter_map(|row| row.as_object()?.values().next().cloned())
            .collect())
    }

    async fn readers(&self) -> Result<Arc<Readers>, SetupError> {
        let mut current = self.readers.lock().await;
        if let Some(readers) = &*current {
            return Ok(readers.clone());
        }
        let Directory { table, key, column } = &self.directory;
        let schema = Schema::new(self.home.clone());
        // Two rows are enough to see that a tenant is there twice.
        let entries = Select::new(table, key.as_str()).columns([column]).limit(2);
        let readers = Arc::new(Readers {
            entries: reader(&schema, &entries).await?,
            neighbours: reader(&schema, &self.directory.by_place()).await?,
        });
        *current = Some(readers.clone());
        Ok(readers)
    }
}

async fn reader(schema: &Schema, select: &Select) -> Result<Reader, SetupError> {
    match Reader::of_select(schema, "directory", select, Locks::Wait).await {
        Ok(Some(reader)) => Ok(reader),
        Ok(None) => Err(SetupError::Unavailable(Error::unavailable("the directory is locked"))),
        Err(SetupError::Invalid(flaws)) => {
            let first = flaws.into_iter().next().map(|flaw| flaw.message);
            Err(SetupError::flawed("placement.directory", first.unwrap_or_default()))
        }
        Err(unavailable) => Err(unavailable),
    }
}

/// A float is no id, since it has no one spelling.
fn as_id(cell: &Value) -> Option<TenantId> {
    if cell.is_f64() {
        return None;
    }
    scalar::text(cell).ok()?.parse().ok()
}
