//! Works out whose a declared table's rows are, also by the rules that it takes on from other tables.

use connector_core::CallerField;

use crate::{
    Condition, Operator, Rule, TableRules, Tables, Tenant,
    model::{Expression, Step},
};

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

/// Whether it has `visible` rules or conditions on the user, or takes them on from the table that gives it its tenant.
pub(super) fn is_restricted(tables: &Tables, place: usize) -> bool {
    let table = tables.rules_at(place);
    !table.visible.is_empty()
        || names_user(&table.conditions)
        || parent(tables, place).is_some_and(|step| names_user(&step.relation.when) || is_restricted(tables, step.to))
}

/// Whether its `tenant` gives every row to every tenant.
pub(super) fn has_no_tenant(tables: &Tables, place: usize) -> bool {
    matches!(tables.rules_at(place).tenant, Tenant::Shared)
        || parent(tables, place).is_some_and(|step| has_no_tenant(tables, step.to))
}

pub(super) fn is_shared(tables: &Tables, place: usize) -> bool {
    let table = tables.rules_at(place);
    let may_be_shared = match table.tenant {
        Tenant::Shared | Tenant::ColumnOrShared(_) => true,
        Tenant::Column(_) | Tenant::Placed => false,
        Tenant::Via(_) | Tenant::SharedWithParent(_) => {
            parent(tables, place).is_some_and(|step| !leads_to_one_tenant(tables, step))
        }
    };
    may_be_shared && tenant_columns(&table.conditions).next().is_none() && !rules_give_one_tenant(tables, place)
}

/// Whether all `visible` rules tie a row to one tenant in the same way. Two ways could lead to two tenants.
fn rules_give_one_tenant(tables: &Tables, place: usize) -> bool {
    let Some((first, others)) = tables.rules_at(place).visible.split_first() else {
        return false;
    };
    let has_column = |rule: &Rule, column: &str| tenant_columns(&rule.conditions).any(|own| own == column);
    let by_column = tenant_columns(&first.conditions).any(|column| others.iter().all(|rule| has_column(rule, column)));
    let by_via = via(tables, place, first).is_some_and(|step| leads_to_one_tenant(tables, step))
        && others.iter().all(|rule| rule.via == first.via);
    by_column || by_via
}

fn leads_to_one_tenant(tables: &Tables, step: Step<'_>) -> bool {
    !step.is_reverse && !is_shared(tables, step.to)
}

/// The row's own columns that must hold the caller's tenant. A path does not count, since it may lead to several rows.
fn tenant_columns(conditions: &[(String, Condition)]) -> impl Iterator<Item = &str> {
    let is_tenant = |Condition { operator, value }: &Condition| {
        *operator == Operator::Equal && value.field() == Some(&CallerField::Tenant)
    };
    let found = conditions
        .iter()
        .filter(move |(column, condition)| !column.contains('.') && is_tenant(condition));
    found.map(|(column, _)| column.as_str())
}

fn via<'a>(tables: &'a Tables, place: usize, rule: &Rule) -> Option<Step<'a>> {
    tables.step(place, rule.via.as_deref()?)
}

pub(super) fn is_scoped(tables: &Tables, place: usize) -> bool {
    let table = tables.rules_at(place);
    !table.scopes.is_empty()
        || (!table.visible.is_empty() && table.visible.iter().all(|rule| needs_a_scope(tables, place, rule)))
        || parent(tables, place).is_some_and(|step| is_scoped(tables, step.to))
}

fn needs_a_scope(tables: &Tables, place: usize, rule: &Rule) -> bool {
    !rule.scopes.is_empty() || via(tables, place, rule).is_some_and(|step| is_scoped(tables, step.to))
}

fn is_per_user(tables: &Tables, place: usize) -> bool {
    let is_via_for_user = |step: Step<'_>| names_user(&step.relation.when) || is_per_user(tables, step.to);
    let is_rule_for_user = |rule: &&Rule| {
        let mut paths = rule.conditions.iter().map(|(path, _)| path);
        names_user(&rule.conditions)
            || via(tables, place, rule).is_some_and(is_via_for_user)
            || paths.any(|path| passes_condition_on_user(tables, place, path))
    };
    let rules = rules_that_matter(tables, place);
    names_user(&tables.rules_at(place).conditions)
        || parent(tables, place).is_some_and(is_via_for_user)
        || rules.iter().any(is_rule_for_user)
        || differ_by_scope(tables, place, &rules)
}

/// The `visible` rules, without those whose callers get all rows from another rule anyway.
fn rules_that_matter(tables: &Tables, place: usize) -> Vec<&Rule> {
    let table = tables.rules_at(place);
    let is_outdone = |rule: &Rule| {
        let mut whole = table.visible.iter().filter(|other| gives_all_rows(table, other));
        !gives_all_rows(table, rule) && whole.any(|other| has_scopes_of(rule, other))
    };
    table.visible.iter().filter(|rule| !is_outdone(rule)).collect()
}

/// Whether a caller's scopes decide which of these rules hold, and so which rows they see.
fn differ_by_scope(tables: &Tables, place: usize, rules: &[&Rule]) -> bool {
    let table = tables.rules_at(place);
    let mut partial = rules.iter().filter(|rule| !gives_all_rows(table, rule));
    let can_hold_without = |rule: &Rule, other: &Rule| {
        let has_own_via = other.via != rule.via && other.via.as_deref() != table.tenant.relation();
        let via_needs_scope = via(tables, place, other).is_some_and(|step| is_scoped(tables, step.to));
        !has_scopes_of(rule, other) || (has_own_via && via_needs_scope)
    };
    partial.any(|rule| rules.iter().any(|other| can_hold_without(rule, other)))
}

/// A `via` that gives the table its tenant holds for every row already.
fn gives_all_rows(table: &TableRules, rule: &Rule) -> bool {
    rule.conditions.is_empty() && (rule.via.is_none() || rule.via.as_deref() == table.tenant.relation())
}

fn has_scopes_of(rule: &Rule, other: &Rule) -> bool {
    other.scopes.iter().all(|scope| rule.scopes.contains(scope))
}

/// Whether a rule's path leads through a relation or a table whose own conditions are about the user.
fn passes_condition_on_user(tables: &Tables, mut place: usize, path: &str) -> bool {
    let Ok(Expression::Path(names)) = path.parse() else {
        return false;
    };
    for name in names {
        let Some(step) = tables.step(place, &name) else {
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
