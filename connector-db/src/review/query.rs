//! Reports what a query tool has to go without, and which guards of the fixed tools it gets around.

use connector_core::{CallerField, Flaws};

use super::{Warning, advice, indexes, warning::each_once};
use crate::{
    Query, Schema, Select, SetupError, Tables,
    engine::Locks,
    model::is_same_table,
    plan::{Graph, Link, Offer, TableId},
    tool::query::Survey,
};

/// How a query tool fits its database.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct QueryReport {
    /// Each table that is left out in whole or in part, and why. The keys of the flaws start with `tables`.
    pub losses: Vec<(String, Flaws)>,
    /// What would make it faster or safer, as [`Schema::advice`] gives for a fixed tool.
    pub advice: Vec<Warning>,
}

impl Schema {
    /// Tries every table, column and relation of `query` on the database.
    ///
    /// # Errors
    /// With every flaw of `query`, or if the database cannot be reached.
    pub async fn query_report(&self, query: &Query) -> Result<QueryReport, SetupError> {
        let source = &self.source;
        let survey = Survey::of(self, query, Locks::Wait)
            .await?
            .ok_or_else(SetupError::locked)?;
        let mut advice: Vec<Warning> = survey
            .plans
            .iter()
            .flat_map(|plan| advice::of_plan(source, plan))
            .collect();
        let live = self.declared_live().await?;
        if let Ok(all) = source.resolver(&live).everything() {
            let links = all.graph.links.iter();
            let followed_back =
                links.filter(|link| can_be_followed_back(&source.tables, &survey.offer, &all.graph, link));
            advice.extend(followed_back.filter_map(|link| indexes::way_back(source.dialect, &all.graph, link)));
        }
        let losses = survey
            .losses
            .into_iter()
            .map(|loss| (source.tables.name_at(loss.table).to_owned(), loss.flaws));
        Ok(QueryReport {
            losses: losses.collect(),
            advice: each_once(advice),
        })
    }
}

/// Whether a link is a relation whose way back a query tool offers.
fn can_be_followed_back(tables: &Tables, offer: &Offer, graph: &Graph, link: &Link) -> bool {
    let is_offered = |table: TableId| {
        graph[table]
            .declared
            .is_some_and(|place| offer.position(place).is_some())
    };
    if link.is_reverse || !is_offered(link.from) || !is_offered(link.to) {
        return false;
    }
    let Some(holder) = graph[link.holder()].declared else {
        return false;
    };
    let mut relations = tables.rules_at(holder).relations.iter();
    relations.any(|(name, relation)| *name == link.name && relation.reverse.is_some() && !relation.is_hidden)
}

impl Tables {
    /// The scopes and parts of the caller that guard the table of a fixed tool, and that `query` reads that table without.
    /// Each tool comes with the scopes that it is given beside its tables'. This contacts nothing.
    pub fn guards_passed_by(
        &self,
        (query, held): (&Query, &[String]),
        (select, scopes): (&Select, &[String]),
    ) -> Vec<Warning> {
        let mut guards = Vec::new();
        for place in query.places(self) {
            let (name, table) = self.at(place);
            let is_its_table = match self.get(&select.table) {
                Some(_) => name == select.table,
                None => is_same_table(table.stored_as(name), &select.table),
            };
            if !is_its_table {
                continue;
            }
            for scope in scopes {
                if !held.contains(scope) && !table.scopes.contains(scope) {
                    guards.push(Warning::new(name, format!("{name} with the scope {scope}")));
                }
            }
            for field in select.needs() {
                if field != CallerField::Tenant && !self.goes_by(place, &field) {
                    guards.push(Warning::new(name, format!("{name} with the caller's {field}")));
                }
            }
        }
        each_once(guards)
    }

    /// Whether some rule of the table at `place`, or of one that it depends on through `via`, is about this part of the caller.
    fn goes_by(&self, place: usize, field: &CallerField) -> bool {
        let table = self.rules_at(place);
        let of_visible = table.visible.iter().flat_map(|rule| &rule.conditions);
        let mut conditions = table.conditions.iter().chain(of_visible);
        let mut vias = table.vias().filter_map(|relation| self.step(place, relation));
        conditions.any(|(_, condition)| condition.value.field() == Some(field))
            || vias.any(|step| self.goes_by(step.to, field))
    }
}
