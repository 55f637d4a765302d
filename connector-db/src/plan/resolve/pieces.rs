//! Plans that no tool runs. They show which pieces of the declared tables fit the schema, for a query tool and for reports.

use std::collections::BTreeSet;

use connector_core::Flaws;

use super::{At, Many, Resolved, Resolver, Unresolved, User, expressions::number};
use crate::{
    Field, Select,
    model::Step,
    plan::{Plan, Selected, Value},
};

#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Column(&'a Field),
    Relation(Step<'a>),
    Total(&'a str),
}

impl Resolver<'_> {
    /// Resolves all that the declared tables say, whether a tool uses it or not.
    pub(crate) fn everything(mut self) -> Result<Plan, Flaws> {
        for (place, (name, table)) in self.declared.iter().enumerate() {
            let Ok(id) = self.declared_table(place) else { continue };
            let at = At::new(id, User::Tool);
            if !table.columns.is_empty() {
                self.row_key(&at, &Select::of(name));
            }
            for step in self.declared.steps(place).into_iter().filter(|step| !step.is_reverse) {
                let _ = self.link(id, step);
            }
            for field in &table.columns {
                self.effort = 0;
                let _ = self.listed(&at, place, field);
            }
            for (total, _) in &table.totals {
                self.effort = 0;
                let resolved = self.named_total(&at, total, &[]).unwrap_or(Err(Unresolved::Noted));
                let _ = self.note(&format!("tables.{name}.totals.{total}"), resolved);
            }
            if !table.search.is_empty() {
                let _ = self.search_fields(&at);
            }
        }
        self.flaws.or(Plan {
            graph: self.graph,
            assumptions: self.assumptions,
            ..Plan::default()
        })
    }

    /// What a listed column of the declared table at `place` comes to, and the scopes that it needs. `None` if it does not
    /// fit the schema.
    pub(crate) fn value_of(&mut self, place: usize, field: &Field) -> Option<(Value, BTreeSet<String>)> {
        let at = At::new(self.declared_table(place).ok()?, User::Tool);
        self.effort = 0;
        let (value, scopes) = self.apart(|resolver| resolver.listed(&at, place, field));
        Some((value.ok()?, scopes))
    }

    /// A plan with a cell for each piece of the declared table at `place`, and one more so that there is always a cell. It
    /// takes for granted how the table's key and those columns sort. A plan with a total among its pieces cannot be run.
    pub(crate) fn pieces(mut self, place: usize, pieces: &[Piece<'_>]) -> Result<Plan, Flaws> {
        let plan = self.read_pieces(place, pieces);
        match self.note(&format!("tables.{}", self.declared.name_at(place)), plan) {
            Ok(plan) => self.flaws.or(plan),
            Err(_) => Err(self.flaws),
        }
    }

    fn read_pieces(&mut self, place: usize, pieces: &[Piece<'_>]) -> Resolved<Plan> {
        let root = self.declared_table(place)?;
        let at = At::new(root, User::Tool);
        self.enter(&at)?;
        self.row_key(&at, &Select::of(""));
        let mut values = pieces
            .iter()
            .map(|piece| self.piece(&at, place, *piece))
            .collect::<Resolved<Vec<_>>>()?;
        values.push(number("1"));
        let cells = values
            .into_iter()
            .map(|value| Selected { value, truncate: None })
            .collect();
        Ok(self.finish(Plan {
            root,
            cells,
            ..Plan::default()
        }))
    }

    fn piece(&mut self, at: &At, place: usize, piece: Piece<'_>) -> Resolved<Value> {
        self.effort = 0;
        match piece {
            Piece::Column(field) => {
                let value = self.listed(at, place, field)?;
                self.assume_order(at.table, &value);
                Ok(value)
            }
            Piece::Relation(step) => {
                let far = self.along(&at.with_many(Many::Any), &[step.name.into()])?;
                self.presence(&far)
            }
            Piece::Total(name) => self.named_total(at, name, &[]).unwrap_or(Err(Unresolved::Noted)),
        }
    }
}
