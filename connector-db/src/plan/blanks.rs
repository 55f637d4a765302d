//! Where the values of a query tool's call go into its plan, so that one plan serves every question of its outline.

use serde_json::{Map, Value as Json};

use super::Value;
use crate::{bind::asked, engine::Dialect, model::Question};

/// The name of the argument that holds the words of a question's search.
pub(crate) const SEARCH: &str = "search";

/// The place that a plan leaves for the value of one filter.
#[derive(PartialEq)]
pub(crate) struct Blank {
    /// The name of the [argument](super::Operand::Argument) that the plan's check takes.
    pub(crate) argument: String,
    /// The filter's place among the question's [comparisons](Question::comparisons).
    pub(crate) comparison: usize,
    /// What the filter's value is compared with.
    pub(crate) field: Value,
}

/// The arguments for a plan with these blanks, from a question of the outline that it was made for.
///
/// `None` if a value does not fit. Planning the question then tells the model why.
pub(crate) fn fill(blanks: &[Blank], dialect: &'static dyn Dialect, question: &Question) -> Option<Map<String, Json>> {
    let comparisons = question.comparisons();
    let mut values = Map::new();
    for blank in blanks {
        let (operator, given) = comparisons.get(blank.comparison)?.operands().ok()?;
        let given = asked::converted(dialect, "", &blank.field, operator, given).ok()?;
        values.insert(blank.argument.clone(), given);
    }
    if !question.search.trim().is_empty() {
        values.insert(SEARCH.into(), question.search.as_str().into());
    }
    Some(values)
}
