//! The operation that lists the declared tables, with their rules and with what `check` says of them.

use std::sync::Arc;

use axum::{Json, extract::State};
use connector_core::Flaw;
use connector_db::{FieldReport, RelationReport, TableReport, Tenant};
use serde::Serialize;
use utoipa::ToSchema;

use super::Inspector;
use crate::{
    app::App,
    config::{Config, Tool},
    review::Review,
    sources::Loader,
};

/// The config's databases.
#[derive(Serialize, ToSchema)]
pub(super) struct DatabaseSources {
    /// In the config's order.
    items: Vec<DatabaseSource>,
    /// Always false.
    has_more: bool,
}

/// One database, and the tables that are declared on it.
#[derive(Serialize, ToSchema)]
struct DatabaseSource {
    name: String,
    /// Whether the database answered. If not, there are no warnings and no errors.
    is_checked: bool,
    tables: Vec<DeclaredTable>,
    /// The fixed tools that have their own `tenant` or `lookups`. They may read tables that are not among `tables`.
    tools_with_own_table: Vec<String>,
    /// Those of `check`'s warnings that are about no declared table.
    warnings: Vec<String>,
    /// What does not fit the schema, apart from the tables.
    errors: Vec<String>,
}

/// Who sees what of one table.
#[derive(Serialize, ToSchema)]
struct DeclaredTable {
    name: String,
    /// The name that the database knows it by.
    table: String,
    /// May be empty.
    description: String,
    tenant: WayToTenant,
    /// Whether one row can be seen by several tenants.
    is_shared: bool,
    /// Whether the users of one tenant can see different rows.
    is_per_user: bool,
    /// Whether a caller without any scope sees no row.
    is_scoped: bool,
    /// What a row must meet to exist for anyone, in words.
    #[serde(rename = "where")]
    conditions: Vec<String>,
    /// Who sees a row, in words. Any one of these is enough.
    visible: Vec<String>,
    /// What a caller needs to see any row.
    scopes: Vec<String>,
    columns: Vec<DeclaredColumn>,
    relations: Vec<DeclaredRelation>,
    /// What `check` warns of.
    warnings: Vec<String>,
    /// What does not fit the schema.
    errors: Vec<String>,
}

/// How a row gets its tenant.
#[derive(Serialize, ToSchema)]
struct WayToTenant {
    kind: WayKind,
    /// The column or the relation. It is empty for `placed` and `shared`.
    by: String,
    /// The table that `via` leads to, or `null`.
    #[schema(required)]
    parent: Option<String>,
    /// The whole way, in words.
    words: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum WayKind {
    Column,
    Via,
    Placed,
    Shared,
}

/// A column that tools may use.
#[derive(Serialize, ToSchema)]
struct DeclaredColumn {
    name: String,
    /// As a describe tool names it, or `null` if the database did not answer or the column does not fit the schema.
    #[serde(rename = "type")]
    #[schema(required)]
    type_name: Option<&'static str>,
    /// May be empty.
    description: String,
    /// The scopes that it is listed with, and those of what it is computed from.
    scopes: Vec<String>,
    /// Its expression or its place in a JSON column, or `null`.
    #[schema(required)]
    computed_from: Option<String>,
}

/// A relation, on the table that holds the reference.
#[derive(Serialize, ToSchema)]
struct DeclaredRelation {
    name: String,
    /// The declared table that it leads to.
    table: String,
    through: Vec<String>,
    /// The name of the way back, or `null`.
    #[schema(required)]
    reverse: Option<String>,
    /// What a row must meet to have it, in words.
    when: Vec<String>,
    /// Whether only rules may use it.
    is_hidden: bool,
}

/// List the declared tables
///
/// All of the config's, whatever this token may read of them, held against the live schema as `porthole check` does. It
/// needs the scope `porthole:inspect`.
#[utoipa::path(get, path = "/v1/agents/tables", operation_id = "listTables", tag = "inspection",
    responses(
        (status = OK, description = "Each database with its tables.", body = DatabaseSources),
        (status = FORBIDDEN, description = "The token is an agent's, or lacks the scope."),
    ))]
pub(super) async fn list_tables(State(app): State<Arc<App>>, Inspector(caller): Inspector) -> Json<DatabaseSources> {
    let _turn = app.reviews.take(caller.tenant(), 1).await;
    let loaded = app.loaded.load_full();
    loaded.attempts_so_far().await;
    let mut items = Vec::new();
    for (name, loader) in &loaded.loaders {
        items.push(source(&loaded.config, name, loader).await);
    }
    Json(DatabaseSources { items, has_more: false })
}

async fn source(config: &Config, name: &str, loader: &Loader) -> DatabaseSource {
    let reviewed = Review::of(config, name, loader, &loader.database.schema()).await;
    let is_checked = reviewed.is_ok();
    // The cause is not shown, since it may name a host.
    let review = reviewed.unwrap_or_else(|error| {
        tracing::warn!(
            source = name,
            cause = error.detail(),
            "a database could not be reviewed"
        );
        Review {
            tables: loader.database.tables().describe(&|text| config.spells_out(text)),
            ..Review::default()
        }
    });
    let mut source = DatabaseSource {
        name: name.into(),
        is_checked,
        tables: review.tables.into_iter().map(Into::into).collect(),
        tools_with_own_table: tools_with_own_table(config, name),
        warnings: Vec::new(),
        errors: Vec::new(),
    };
    for remark in review.remarks {
        let mut tables = source.tables.iter_mut();
        match tables.find(|table| remark.table.as_ref() == Some(&table.name)) {
            Some(table) => table.warnings.push(remark.text),
            None => source.warnings.push(remark.text),
        }
    }
    for flaw in review.flaws {
        match source.tables.iter_mut().find(|table| is_within(&flaw, &table.name)) {
            Some(table) => table.errors.push(flaw.to_string()),
            None => source.errors.push(flaw.to_string()),
        }
    }
    for (tool, why) in loader.misfits() {
        source.errors.push(format!("the tool {tool} is withheld:\n{why}"));
    }
    source
}

fn tools_with_own_table(config: &Config, source: &str) -> Vec<String> {
    let has_own_table = |tool: &Tool| match tool {
        Tool::Fixed(tool) => tool.source == source && (tool.tenant.is_some() || !tool.lookups.is_empty()),
        _ => false,
    };
    let tools = config.tools.iter().filter(|(_, tool)| has_own_table(tool));
    tools.map(|(name, _)| name.clone()).collect()
}

/// Whether a flaw's key is this table's or one below it.
fn is_within(flaw: &Flaw, table: &str) -> bool {
    format!("{}.", flaw.path()).starts_with(&format!("tables.{table}."))
}

impl From<TableReport> for DeclaredTable {
    fn from(report: TableReport) -> Self {
        let audience = report.audience;
        let (kind, by) = match audience.tenant {
            Tenant::Column(column) | Tenant::ColumnOrShared(column) => (WayKind::Column, column),
            Tenant::Via(relation) | Tenant::SharedWithParent(relation) => (WayKind::Via, relation),
            Tenant::Placed => (WayKind::Placed, String::new()),
            _ => (WayKind::Shared, String::new()),
        };
        let broken = report.broken_rules.into_iter();
        let errors = broken
            .filter(|flaw| !is_within(flaw, &report.name))
            .map(|flaw| format!("no tool can read it, since its rules use another table's, which do not fit:\n{flaw}"))
            .collect();
        Self {
            name: report.name,
            table: report.table,
            description: report.description,
            tenant: WayToTenant {
                kind,
                by,
                parent: audience.parent,
                words: report.tenant,
            },
            is_shared: audience.is_shared,
            is_per_user: audience.is_per_user,
            is_scoped: audience.is_scoped,
            conditions: report.conditions,
            visible: report.visible,
            scopes: report.scopes,
            columns: report.fields.into_iter().map(Into::into).collect(),
            relations: report.relations.into_iter().map(Into::into).collect(),
            warnings: Vec::new(),
            errors,
        }
    }
}

impl From<FieldReport> for DeclaredColumn {
    fn from(field: FieldReport) -> Self {
        Self {
            name: field.name,
            type_name: field.type_name,
            description: field.description,
            scopes: field.scopes,
            computed_from: field.computed_from,
        }
    }
}

impl From<RelationReport> for DeclaredRelation {
    fn from(relation: RelationReport) -> Self {
        Self {
            name: relation.name,
            table: relation.table,
            through: relation.through,
            reverse: relation.reverse,
            when: relation.when,
            is_hidden: relation.is_hidden,
        }
    }
}
