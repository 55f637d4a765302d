//! Resolves a call's filters, its `related` and its search.

use std::ptr;

use super::groups::Groups;
use crate::{
    Kind, Operator,
    bind::asked,
    model::{self, Comparison, Expression, Quantity},
    plan::{
        Check, CheckId, LinkId, Node, Operand, Path, Plan, Related, Search, SearchField, Seen, Value,
        blanks::{Blank, SEARCH},
        resolve::{At, Many, Resolved, Resolver, User, find_or_add},
    },
};

/// A filter whose names and value are right. Where it applies is not settled yet.
pub(super) struct Asking<'q> {
    key: String,
    text: &'q str,
    value: Value,
    operator: Operator,
}

impl<'a> Resolver<'a> {
    pub(super) fn asked_filters<'q>(&mut self, key: &str, at: &At, filters: &'q [Comparison]) -> Vec<Asking<'q>> {
        let mut resolved = Vec::new();
        for (place, filter) in filters.iter().enumerate() {
            let key = format!("{key}.{place}");
            let asking = self.asked_filter(&key, at, filter);
            if let Ok(asking) = self.note(&key, asking) {
                resolved.push(asking);
            }
        }
        resolved
    }

    fn asked_filter<'q>(&mut self, key: &str, at: &At, filter: &'q Comparison) -> Resolved<Asking<'q>> {
        let text = filter.field.trim();
        let value = self.varying_term(at, &filter.field)?;
        let (operator, given) = filter.operands()?;
        // A total's filters are read again for each total in its `of`, so long lists count towards the call's effort.
        self.effort += given.as_array().map_or(0, |values| values.len() / 10);
        self.asked.has_exact_text |= given.as_str().is_some_and(|text| text.contains('%'));
        let name = format!("`{text:.80}`");
        asked::check(self.dialect, &name, &value, operator, given)?;
        self.asked.has_exact_text |= matches!(operator, Operator::Equal | Operator::In)
            && matches!(value.of_type.kind, Kind::Text | Kind::Any)
            && value.labels.is_none()
            && !matches!(value.node, Node::Part(..));
        let comparison = self.asked.comparisons.iter().position(|own| ptr::eq(*own, filter));
        let blank = Blank {
            argument: key.into(),
            comparison: comparison.ok_or("the filter is not the call's own")?,
            field: value.clone(),
        };
        find_or_add(&mut self.asked.blanks, blank);
        Ok(Asking {
            key: key.into(),
            text,
            value,
            operator,
        })
    }

    fn check_of(&mut self, asking: Asking<'_>) -> CheckId {
        self.add_check(Check {
            value: asking.value,
            operator: asking.operator,
            operand: Operand::Argument(asking.key),
            is_rule: false,
        })
    }

    /// A filter with a total in it applies after grouping, and so does all of an `any_of` that has one.
    pub(super) fn place_filters(
        &mut self,
        filters: Vec<Asking<'_>>,
        any_of: Vec<Asking<'_>>,
        mut groups: Option<&mut Groups>,
        plan: &mut Plan,
    ) {
        for asking in filters {
            match &mut groups {
                Some(groups) if asking.value.has_total() => {
                    if let Ok(check) = self.check_of_groups(groups, asking) {
                        self.grouping.having.push(check);
                    }
                }
                _ => plan.conditions.push(self.check_of(asking)),
            }
        }
        let one_has_total = any_of.iter().any(|asking| asking.value.has_total());
        for asking in any_of {
            match &mut groups {
                Some(groups) if one_has_total => {
                    if let Ok(check) = self.check_of_groups(groups, asking) {
                        self.grouping.any_of.push(check);
                    }
                }
                _ => plan.any_of.push(self.check_of(asking)),
            }
        }
    }

    /// The check of a filter that applies after grouping.
    fn check_of_groups(&mut self, groups: &mut Groups, asking: Asking<'_>) -> Resolved<CheckId> {
        let is_meant = self.is_meant_for_groups(groups, &asking);
        self.note(&asking.key, is_meant)?;
        let value = self.for_a_group(groups, asking.text, &asking.value);
        let value = self.note(&asking.key, value)?;
        Ok(self.check_of(Asking { value, ..asking }))
    }

    fn is_meant_for_groups(&self, groups: &Groups, asking: &Asking<'_>) -> Resolved<()> {
        let is_over_relation =
            |node: &Node| matches!(node, Node::Total(place) if !self.grouping.totals[*place].rows.is_empty());
        if groups.are_none() && asking.value.has(&is_over_relation) {
            return Err(format!(
                "nothing is grouped, so `{:.80}` would be one total over all rows. To keep the rows that have so many related \
                 rows, use `related` with `at_least`. To test the total of each row, add the table's id to `select`",
                asking.text
            )
            .into());
        }
        Ok(())
    }

    /// The filters of an entry of `totals`, for a total that takes the rows along `rows`.
    pub(in crate::plan::resolve) fn filters_of_total(
        &mut self,
        key: &str,
        at: &At,
        rows: &Path,
        filters: &[Comparison],
    ) -> Resolved<Vec<CheckId>> {
        let at = at.with_user(User::Model);
        let far = At {
            table: rows.last().map_or(at.table, |link| self.graph[*link].to),
            path: rows.clone(),
            ..at.clone()
        };
        let mut checks = Vec::new();
        for asking in self.asked_filters(key, &at, filters) {
            let own = self.offered(&at)?;
            let text = asking.text;
            let far_has_it = self.seen(&far).is_some_and(|far| far.column(text).is_some());
            if !rows.is_empty() && own.column(text).is_some() && far_has_it {
                let table = own.name();
                let path = self.spelled_path(&far);
                self.flaw(
                    &asking.key,
                    format!("both tables have `{text}`; write `{path}{text}` or `{table}.{text}`"),
                );
            }
            checks.push(self.check_of(asking));
        }
        Ok(checks)
    }

    pub(super) fn asked_related(&mut self, at: &At, all: &[model::Related]) -> Vec<Related> {
        let mut resolved = Vec::new();
        for (place, related) in all.iter().enumerate() {
            let key = format!("related.{place}");
            let related = self.one_related(&key, at, related);
            if let Ok(related) = self.note(&key, related) {
                resolved.push(related);
            }
        }
        resolved
    }

    /// Whether a path has a step to many, and only such steps after it. Only such a path leads to each of its last rows once.
    fn ends_in_steps_to_many(&self, path: &[LinkId]) -> bool {
        let is_to_many = |link: &LinkId| self.graph[*link].is_reverse;
        path.iter()
            .position(is_to_many)
            .is_some_and(|first| path[first..].iter().all(is_to_many))
    }

    fn one_related(&mut self, key: &str, at: &At, related: &model::Related) -> Resolved<Related> {
        self.asked.may_go_on()?;
        let names = match related.path.parse().map_err(|error| format!("in `path`, {error}"))? {
            Expression::Path(names) => names,
            _ => return Err("`path` is relations with dots between them".into()),
        };
        let far = self.along(&at.with_many(Many::Any), self.without_own_name(at, &names))?;
        let quantity = related.quantity()?;
        let written = self.spelled_path(&far);
        if matches!(quantity, Quantity::AtLeast(_)) && !self.ends_in_steps_to_many(&far.path) {
            let how = "end the `path` at the rows to count, and go on from there in its `filters`";
            return Err(format!(
                "`at_least` needs a `path` that ends in steps to many, with no step to one after them; {how}"
            )
            .into());
        }
        let within = at.with_many(Many::Along(far.path.clone()));
        let mut conditions = Vec::new();
        for asking in self.asked_filters(&format!("{key}.filters"), &within, &related.filters) {
            let text = asking.text;
            if asking.value.has_total() {
                self.flaw(
                    &asking.key,
                    "a total cannot be in `related`; use `at_least`, or select the id and filter on the total",
                );
            } else if !asking.value.columns().any(|(path, _)| path.first() == far.path.first()) {
                let table = self.offered(at)?.name();
                let message = format!(
                    "`{text:.80}` is of {table} itself, since every name is written from there. For the related rows begin it \
                     with `{written}`, and otherwise move it to the call's `filters`"
                );
                self.flaw(&asking.key, message);
            }
            conditions.push(self.check_of(asking));
        }
        Ok(Related {
            path: far.path,
            quantity,
            conditions,
        })
    }

    /// A search looks in those of the table's `search` fields that are offered to this caller. If the table names none, it
    /// looks in all the text that is offered.
    pub(super) fn asked_search(&mut self, at: &At, table: Seen<'a>) -> Search {
        let mut names: Vec<&String> = self.declared.rules_at(table.item.what.place).search.iter().collect();
        if names.is_empty() {
            let is_text = |value: &Value| value.of_type.kind == Kind::Text && value.labels.is_none();
            names.extend(
                table
                    .columns()
                    .filter(|column| is_text(&column.what))
                    .map(|column| &column.name),
            );
        }
        // The fields are the config's, so the names that the call has given play no part in them.
        let named = std::mem::take(&mut self.asked.named);
        let effort = self.effort;
        let mut fields = Vec::new();
        for name in names {
            self.effort = 0;
            if let Ok(value) = self.asked_term(at, name, &[])
                && matches!(value.of_type.kind, Kind::Text | Kind::Any)
                && !value.has_total()
            {
                fields.push(SearchField {
                    value,
                    scopes: Vec::new(),
                });
            }
        }
        self.asked.named = named;
        self.effort = effort;
        if fields.is_empty() {
            self.flaw(
                "search",
                format!("{} has no text to search; use `filters`", table.name()),
            );
        }
        Search {
            argument: SEARCH.into(),
            fields,
        }
    }
}
