//! Works out whose a declared table's rows are, also by the rules that it takes on from other tables.

use connector_core::CallerField;

use crate::{Condition, Rule, Tables, Tenant, model::Step};

/// Whose the rows of a table are.
#[derive(Debug)]
#[non_exhaustive]
pub struct Audience {
    /// How a row gets its tenant.
    pub tenant: Tenant,
    /// The declared table that a `via` leads to.
    pub parent: Option<String>,
    /// Whether one row can be seen by several tenants.
    pub is_shared: bool,
    /// Whether two callers of one tenant, who both see some rows, can see different ones.
    pub is_per_user: bool,
    /// Whether a caller without any scope sees no row.
    pub is_scoped: bool,
}

impl Audience {
    pub(super) fn of(tables: &Tables, place: usize) -> Self {
        Self {
            tenant: tables.rules_at(place).tenant.clone(),
            parent: parent(tables, place).map(|step| tables.name_at(step.to).into()),
            is_shared: is_shared(tables, place),
            is_per_user: is_per_user(tables, place),
            is_scoped: is_scoped(tables, place),
        }
    }
}

/// The way to the table that gives this one its tenant. No `via` is in a cycle, so following these ends.
fn parent(tables: &Tables, place: usize) -> Option<Step<'_>> {
    tables.step(place, tables.rules_at(place).tenant.relation()?)
}

/// Whether it has `visible` rules, or takes them on from the table that gives it its tenant.
pub(super) fn is_restricted(tables: &Tables, place: usize) -> bool {
    !tables.rules_at(place).visible.is_empty()
        || parent(tables, place).is_some_and(|step| is_restricted(tables, step.to))
}

fn is_shared(tables: &Tables, place: usize) -> bool {
    match tables.rules_at(place).tenant {
        Tenant::Shared | Tenant::ColumnOrShared(_) => true,
        Tenant::Column(_) | Tenant::Placed => false,
        Tenant::Via(_) | Tenant::SharedWithParent(_) => {
            parent(tables, place).is_some_and(|step| step.is_reverse || is_shared(tables, step.to))
        }
    }
}

fn is_scoped(tables: &Tables, place: usize) -> bool {
    let table = tables.rules_at(place);
    !table.scopes.is_empty()
        || (!table.visible.is_empty() && table.visible.iter().all(|rule| needs_a_scope(tables, place, rule)))
        || parent(tables, place).is_some_and(|step| is_scoped(tables, step.to))
}

fn needs_a_scope(tables: &Tables, place: usize, rule: &Rule) -> bool {
    let via = rule.via.as_deref().and_then(|relation| tables.step(place, relation));
    !rule.scopes.is_empty() || via.is_some_and(|step| is_scoped(tables, step.to))
}

fn is_per_user(tables: &Tables, place: usize) -> bool {
    let table = tables.rules_at(place);
    let rules = &table.visible;
    let has_scopes = |rule| needs_a_scope(tables, place, rule);
    let takes_some_rows = |rule: &Rule| !rule.conditions.is_empty() || rule.via.is_some();
    let differs_by_scope = rules.len() > 1 && rules.iter().any(has_scopes) && rules.iter().any(takes_some_rows);

    let mut vias = table.vias().filter_map(|relation| tables.step(place, relation));
    let mut paths = rules.iter().flat_map(|rule| &rule.conditions);
    differs_by_scope
        || names_user(&table.conditions)
        || rules.iter().any(|rule| names_user(&rule.conditions))
        || vias.any(|step| names_user(&step.relation.when) || is_per_user(tables, step.to))
        || paths.any(|(path, _)| passes_condition_on_user(tables, place, path))
}

/// Whether a rule's path leads through a relation or a table whose own conditions are about the user.
fn passes_condition_on_user(tables: &Tables, mut place: usize, path: &str) -> bool {
    for name in path.split('.') {
        let Some(step) = tables.step(place, name.trim_matches('`')) else {
            break;
        };
        if is_step_for_user(tables, step) {
            return true;
        }
        place = step.to;
    }
    false
}

/// A table on a rule's path applies its `where` and its `tenant`, and so also those of the parents that give it its tenant.
fn is_step_for_user(tables: &Tables, step: Step<'_>) -> bool {
    names_user(&step.relation.when)
        || names_user(&tables.rules_at(step.to).conditions)
        || parent(tables, step.to).is_some_and(|next| is_step_for_user(tables, next))
}

fn names_user(conditions: &[(String, Condition)]) -> bool {
    let mut fields = conditions.iter().filter_map(|(_, condition)| condition.value.field());
    fields.any(|field| *field != CallerField::Tenant)
}
