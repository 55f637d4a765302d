//! The steps in which a call is planned, with what it selects and what it is ordered by.

use std::collections::HashSet;

use connector_core::Flaws;

use super::{groups::AskedOrder, names::expression_and_name};
use crate::{
    Order, Select,
    model::Question,
    plan::{
        Path, Plan, Seen, View,
        blanks::Blank,
        resolve::{At, Open, Resolved, Resolver, Unresolved, User, read::Shown},
    },
};

/// How many different totals a call may work out.
const MAX_TOTALS: usize = 50;
/// How many different ways to many rows they may take. The table's rows are read once for each.
const MAX_WAYS: usize = 8;

const NOTHING_FOUND: &str = "Nothing matched. `=` and `in` compare the whole text, and may heed case. If you are not sure of a \
    spelling, use `contains`, or select the column with `distinct`. \
    A value is never taken for a column's name, and `%` is no wildcard.";

impl<'a> Resolver<'a> {
    /// The plan, and the blanks in it for the values of the filters. Both depend only on `view` and the question's
    /// [outline](Question::outline).
    ///
    /// # Errors
    /// With the call's mistakes. They name nothing that is outside `view`.
    pub(crate) fn question(mut self, question: &'a Question, view: View<'a>) -> Result<(Plan, Vec<Blank>), Flaws> {
        question.excesses().or(())?;
        self.asked.view = Some(view);
        self.asked.comparisons = question.comparisons();
        match self.answer(question, view) {
            Ok(plan) => self.flaws.or((plan, self.asked.blanks)),
            Err(_) => Err(self.flaws),
        }
    }

    fn answer(&mut self, question: &'a Question, view: View<'a>) -> Resolved<Plan> {
        let table = self.note("table", view.table(&question.table).map_err(Unresolved::New))?;
        let root = self.declared_table(table.item.what.place)?;
        self.enter(&At::new(root, User::Tool))?;
        let at = At::new(root, User::Model);
        self.learn_names(question, table);

        let mut plan = Plan {
            root,
            ..Plan::default()
        };
        let mut shown = self.asked_cells(&at, question, table);
        let filters = self.asked_filters("filters", &at, &question.filters);
        let any_of = self.asked_filters("any_of", &at, &question.any_of);
        plan.related = self.asked_related(&at, &question.related);
        if !question.search.trim().is_empty() {
            plan.searches.push(self.asked_search(&at, table));
        }
        let order = self.asked_order(&at, question, &shown);
        self.review_totals();
        if !self.flaws.is_empty() {
            return Err(Unresolved::Noted);
        }

        let is_grouped = question.distinct || !self.grouping.totals.is_empty();
        let mut groups = is_grouped.then(|| self.asked_groups(root, &mut shown));
        self.place_filters(filters, any_of, groups.as_mut(), &mut plan);
        let order = self.sortable_order(root, order, groups.as_mut());
        // A call has no `key` and no `truncate`, so an empty read stands in for those of a fixed tool.
        let rows = Select::of("").columns(["*"]);
        let key = match groups {
            Some(groups) => groups.into_key(),
            None => self.row_key(&at, &rows),
        };
        self.select(&rows, shown, &mut plan);
        self.sort(order, key, &mut plan);
        plan.note = self.notes(&plan);
        plan.note_if_nothing = self.asked.has_exact_text.then_some(NOTHING_FOUND);
        plan.numbers = std::mem::take(&mut self.asked.numbers);
        if is_grouped {
            plan.grouping = Some(self.take_grouping(root));
        }
        Ok(self.finish(plan))
    }

    fn asked_cells(&mut self, at: &At, question: &Question, table: Seen<'a>) -> Vec<Shown> {
        let selects_all = question.select.is_empty();
        let selected: Vec<&String> = if selects_all {
            table.columns().map(|column| &column.name).collect()
        } else {
            question.select.iter().collect()
        };
        let mut shown: Vec<Shown> = Vec::new();
        for (place, written) in selected.into_iter().enumerate() {
            let key = format!("select.{place}");
            let (text, name) = expression_and_name(table, written);
            self.open.push(Open::OfRead(key.clone()));
            if selects_all {
                // The model did not write these columns, so they do not add up against its limit on operands.
                self.effort = 0;
            }
            let value = if shown.iter().any(|shown| shown.name == name) {
                Err(format!("`{name:.80}` is selected twice; give one another name with `as`").into())
            } else if selects_all {
                self.column(at, text)
            } else if text == "*" {
                Err("for all columns, leave `select` out".into())
            } else {
                self.asked_term(at, text, &[])
            };
            self.open.pop();
            if let Ok(value) = self.note(&key, value) {
                shown.push(Shown::new(name, text, value));
            }
        }
        if self.flaws.is_empty() && shown.iter().all(|shown| shown.value.is_constant()) {
            self.flaw("select", "name at least one column or total");
        }
        shown
    }

    /// The call's `order_by`. A name in the result wins over a column of the same name.
    fn asked_order(&mut self, at: &At, question: &Question, shown: &[Shown]) -> Vec<AskedOrder> {
        let mut order = Vec::new();
        for (place, written) in question.order_by.iter().enumerate() {
            let Order {
                column: text,
                descending,
            } = written.as_str().into();
            let value = match shown.iter().find(|shown| shown.name == text.trim_matches('`')) {
                Some(shown) => Ok(shown.value.clone()),
                None if text.to_lowercase().contains(" nulls ") => Err("nulls always come last; leave that out".into()),
                None if text.starts_with('-') => Err("to go from the greatest down, write `desc` after it".into()),
                None => self.varying_term(at, &text),
            };
            if let Ok(value) = self.note(&format!("order_by.{place}"), value) {
                order.push(AskedOrder {
                    text,
                    value,
                    descending,
                });
            }
        }
        order
    }

    /// Notes each entry of `totals` that is not used, and holds the call's totals to their limits.
    fn review_totals(&mut self) {
        // After another flaw, the use of a total may simply not have been reached.
        if self.flaws.is_empty() {
            for named in self.asked.named.clone() {
                if named.filters.is_some() && !named.is_used {
                    self.flaw(
                        &named.key,
                        format!("`{}` is not used; to see it, add it to `select`", named.name),
                    );
                }
            }
        }
        let ways: HashSet<&Path> = self.grouping.totals.iter().map(|total| &total.rows).collect();
        if ways.len() > MAX_WAYS {
            self.flaw(
                "select",
                "the totals of a call take the rows of at most 8 different paths",
            );
        }
        if self.grouping.totals.len() > MAX_TOTALS {
            self.flaw("select", "a call works out at most 50 different totals");
        }
    }
}
