//! Holds the declared tables against the schema, and warns of rules that may have been forgotten.

use std::sync::Arc;

use connector_core::{Error, Flaws};

use super::{FieldReport, TableReport, Warning, audience::is_restricted, words::IsPublic};
use crate::{
    Schema, Select, SetupError, Table, Tables, draft::is_named_for, model::is_same_table, place::Place, plan::Live,
    tool::query::type_name,
};

/// What a database's declared tables come to.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each of them, in order.
    pub tables: Vec<TableReport>,
    /// All that does not fit the schema, whether a tool uses it or not.
    pub flaws: Flaws,
    /// What may show more than is meant.
    pub warnings: Vec<Warning>,
}

impl Schema {
    /// Says who sees what, holds every declaration against the schema, and looks for rules that may have been forgotten.
    /// A text that a condition compares with is spelled out only if `is_public` says that it is no secret.
    ///
    /// # Errors
    /// If the database cannot be reached.
    pub async fn report(&self, selects: &[&Select], is_public: IsPublic<'_>) -> Result<Report, Error> {
        let tables = &self.source.tables;
        let mut report = Report {
            tables: tables.describe(is_public),
            ..Report::default()
        };
        match self.inspector().await {
            Ok(_) => {}
            Err(SetupError::Invalid(flaws)) => return Ok(Report { flaws, ..report }),
            Err(SetupError::Unavailable(error)) => return Err(error),
        }
        let of_selects = selects.iter().map(|select| select.table.as_str());
        let undeclared = of_selects.filter(|name| tables.get(name).is_none()).collect();
        let live = self.live(undeclared).await?;
        report.flaws = self.source.resolver(&live).everything().err().unwrap_or_default();
        report.flaws.extend(self.flaws_of_shards(&live).await);
        self.resolve_columns(&live, &mut report.tables);
        if !report.flaws.is_empty() {
            for (place, table) in report.tables.iter_mut().enumerate() {
                let bare = self.source.resolver(&live).pieces(place, &[]);
                table.broken_rules = bare.err().unwrap_or_default();
            }
        }

        let of_tables = (0..tables.len()).filter_map(|place| warning_for_table(tables, &live, place));
        let of_selects = selects
            .iter()
            .filter_map(|select| warning_for_select(tables, &live, select));
        report.warnings = of_tables.chain(of_selects).collect();
        Ok(report)
    }

    /// Adds what only the schema tells of a column: its type, and the scopes of all that it is computed from.
    fn resolve_columns(&self, live: &Live, reports: &mut [TableReport]) {
        let mut resolver = self.source.resolver(live);
        for (place, report) in reports.iter_mut().enumerate() {
            let declared = &self.source.tables.rules_at(place).columns;
            for (field, shown) in declared.iter().zip(&mut report.fields) {
                if let Some((value, scopes)) = resolver.value_of(place, field) {
                    shown.type_name = Some(type_name(&value));
                    shown.scopes = Vec::from_iter(scopes);
                }
            }
            report.columns = report.fields.iter().map(FieldReport::in_words).collect();
        }
    }

    /// Tools are checked against the sample's shard alone. Each shard must at least answer, and have the same tables.
    async fn flaws_of_shards(&self, live: &Live) -> Flaws {
        let mut flaws = Flaws::default();
        let Some(placer) = &self.source.placer else {
            return flaws;
        };
        // Where each tenant has a place of its own, the tables are there and not in the shard's own schema.
        let mut wanted = Vec::new();
        if !placer.placement.has_pattern() {
            let unqualified = live.iter().filter(|(name, table)| table.is_ok() && !name.contains('.'));
            wanted.extend(unqualified.map(|(name, _)| name));
            wanted.sort();
        }
        for shard in &placer.shards {
            let inspector = self.source.inspector(Arc::new(Place::whole(shard.target.clone())));
            let key = format!("placement.shards.{}", shard.name);
            match self.source.dialect.names(&inspector).await {
                Ok(names) => {
                    for table in wanted.iter().filter(|table| !names.contains(table)) {
                        flaws.add(
                            &key,
                            format!("this shard has no table {table} that the account can read"),
                        );
                    }
                }
                Err(error) => flaws.add(&key, format!("this shard cannot be reached: {}", error.detail())),
            }
        }
        flaws
    }
}

/// The warning for a readable table that has no `visible` rules, and points at a table which has some.
fn warning_for_table(tables: &Tables, live: &Live, place: usize) -> Option<Warning> {
    let (name, table) = tables.at(place);
    if table.columns.is_empty() || is_restricted(tables, place) {
        return None;
    }
    let mut targets = pointed_at(tables, live, table.stored_as(name));
    targets.extend(table.relations.iter().map(|(_, relation)| relation.table.as_str()));
    unguarded(tables, name, targets)
}

/// The same warning for a table that a tool declares in place, without any condition on the caller.
fn warning_for_select(tables: &Tables, live: &Live, select: &Select) -> Option<Warning> {
    let is_declared =
        |name: &str| tables.get(name).is_some() || tables.stored_names().any(|stored| is_same_table(stored, name));
    let has_declared_rules = select.tenancy.is_none()
        || is_declared(&select.table)
        || select.parent().is_some_and(|parent| is_declared(&parent.table));
    if has_declared_rules || !select.needs().is_empty() {
        return None;
    }
    let mut targets = pointed_at(tables, live, &select.table);
    targets.extend(select.lookups.iter().map(|lookup| lookup.table.as_str()));
    unguarded(tables, &select.table, targets)
}

/// The declared tables that a stored table's foreign keys lead to, or that its columns are named for, as in `inbox_id`.
fn pointed_at<'a>(tables: &'a Tables, live: &Live, stored: &str) -> Vec<&'a str> {
    let Some(Ok(table)) = live.get(stored) else {
        return Vec::new();
    };
    let targets = tables
        .iter()
        .filter(|(name, target)| points_at(table, target.stored_as(name)));
    targets.map(|(name, _)| name).collect()
}

fn points_at(table: &Table, target: &str) -> bool {
    let by_key = table.foreign_keys.iter().any(|key| is_same_table(&key.table, target));
    let by_name = table
        .columns
        .iter()
        .any(|column| is_named_for(column.name.as_str(), target));
    by_key || (by_name && !is_same_table(table.name.as_str(), target))
}

fn unguarded(tables: &Tables, name: &str, targets: Vec<&str>) -> Option<Warning> {
    let mut restricted = targets;
    restricted.retain(|target| {
        tables
            .position(target)
            .is_some_and(|place| is_restricted(tables, place))
    });
    restricted.sort_unstable();
    restricted.dedup();
    (!restricted.is_empty()).then(|| {
        let text = format!(
            "{name} points at {}, of which a user sees only some rows, and has no `visible` rules of its own. So every user \
             of a tenant sees all of {name}. To show a row only with the one that it points at, give it:\n\
             visible: [{{ via: RELATION }}]",
            restricted.join(" and ")
        );
        Warning::new(name, text)
    })
}
