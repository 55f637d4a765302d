//! The query tool, which plans each call by itself and then runs that plan.

use std::sync::Arc;

use connector_core::{Call, Caller, Error, ErrorKind, Flaws, Handler, Tool, async_trait};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Allowance, Survey, input, lesson};
use crate::{
    Query, Schema, Select, SetupError,
    engine::Locks,
    model::Question,
    plan::View,
    source::PlanId,
    tool::reader::{Origin, Purpose, Reader, next_tool_number},
};

/// `None` if one of its tables is locked.
pub(in crate::tool) async fn query_tool(
    schema: &Schema,
    name: &str,
    description: &str,
    query: &Query,
    locks: Locks,
) -> Result<Option<Tool>, SetupError> {
    let Some(asker) = Asker::new(schema, name, description, query, locks).await? else {
        return Ok(None);
    };
    let Survey { losses, offer, .. } = &asker.survey;
    if !losses.is_empty() {
        let losses: Vec<String> = losses.iter().map(|loss| loss.flaws.to_string()).collect();
        tracing::error!(
            tool = name,
            "a query tool goes without what does not fit its database:\n{}",
            losses.join("\n")
        );
    }
    let tables: Vec<&str> = offer.tables.iter().map(|table| table.name.as_str()).collect();
    let summary = format!(
        "What the model asks of these tables, under their rules:\n{}",
        tables.join(", ")
    );
    let tool = Tool::new(name, asker.lesson(&[]), input::schema(query.max_rows), asker);
    let tool = tool.map_err(|error| SetupError::flawed("query", error))?;
    Ok(Some(tool.with_summary(summary)))
}

pub(crate) struct Asker {
    origin: Origin,
    name: String,
    description: String,
    query: Query,
    survey: Survey,
    tool_number: u64,
    allowance: Arc<Allowance>,
}

#[async_trait]
impl Handler for Asker {
    async fn run(&self, call: &Call<'_>) -> Result<String, Error> {
        let (reader, arguments) = self.reader(call.caller(), call.arguments())?;
        let mut tables: Vec<String> = reader
            .plan
            .graph
            .tables
            .iter()
            .map(|table| table.name.clone())
            .collect();
        tables.sort();
        call.record_tables(tables);
        let place = reader.place_of(call.caller()).await?;
        reader
            .page(&place, call.caller(), arguments, call.limits(), call.inspection())
            .await
    }

    fn description_for(&self, caller: &Caller) -> Option<String> {
        Some(self.lesson(caller.scopes()))
    }

    fn normalize(&self, arguments: &mut Map<String, Value>) {
        input::normalize(arguments);
    }

    fn advice(&self, kind: ErrorKind) -> Option<&'static str> {
        match kind {
            ErrorKind::Timeout => Some(
                "The query took too long. Narrow it: filter on a shorter span of time or on ids, follow fewer relations, ask \
                 for fewer totals at once, or use `=` in place of `contains` and `search`. \
                 A lower `limit` does not speed up totals.",
            ),
            ErrorKind::TooLarge => {
                Some("The result is too large. Select fewer or shorter columns, order by shorter ones, or add filters.")
            }
            _ => None,
        }
    }
}

impl Asker {
    /// `None` if one of its tables is locked.
    pub(crate) async fn new(
        schema: &Schema,
        name: &str,
        description: &str,
        query: &Query,
        locks: Locks,
    ) -> Result<Option<Self>, SetupError> {
        let origin = Origin::of(schema).await?;
        let survey = Survey::usable(schema, query, locks).await?;
        Ok(survey.map(|survey| Self {
            origin,
            name: name.into(),
            description: description.into(),
            query: query.clone(),
            survey,
            tool_number: next_tool_number(),
            allowance: Arc::default(),
        }))
    }

    fn view<'a>(&'a self, held: &'a [String]) -> View<'a> {
        View {
            offer: &self.survey.offer,
            held,
        }
    }

    /// The tool's description for a caller who holds these scopes.
    fn lesson(&self, held: &[String]) -> String {
        let ours = lesson::text(self.view(held), self.query.describer.as_deref());
        lesson::after_authors_text(&self.description, &ours)
    }

    /// Plans a call. Gives what runs it, and the arguments for that.
    pub(crate) fn reader(
        &self,
        caller: &Caller,
        arguments: &Map<String, Value>,
    ) -> Result<(Reader, Map<String, Value>), Error> {
        let source = &self.origin.source;
        let view = self.view(caller.scopes());
        let most = self.query.max_rows;
        if let Some(limit) = arguments.get("limit").and_then(Value::as_f64)
            && !(1.0..=most as f64).contains(&limit)
        {
            return Err(Error::invalid_input(format!(
                "limit must be from 1 to {most}. For more rows, follow next_cursor."
            )));
        }
        let question = Question::deserialize(arguments).map_err(Error::internal)?;
        let resolver = source.resolver(&self.survey.live);
        let (mut plan, mut values) = resolver.question(&question, view).map_err(mistakes)?;
        // The view already keeps such names out. This is a second check, in case the planner ever gets around it.
        if !view.holds(&plan.scopes) {
            return Err(Error::internal(
                "a call was planned with a name that its caller may not use",
            ));
        }
        Allowance::check_plan(&plan, &values, source.timezone.is_some())?;
        plan.max_rows = most.min(Select::DEFAULT_LIMIT);
        plan.assumptions.take_sortings(&plan.graph, &self.survey.sortings);
        for key in ["limit", "cursor"] {
            if let Some(value) = arguments.get(key) {
                values.insert(key.into(), value.clone());
            }
        }
        // A cursor is tied to the whole question, and the statements only to its outline.
        let name = format!("{}\0{question:?}", self.name);
        let outline = format!("{:?} {:?}", caller.scopes(), question.outline());
        let id = PlanId {
            tool: self.tool_number,
            outline: Some(outline.into()),
        };
        let purpose = Purpose::Question(self.allowance.clone());
        Ok((Reader::new(self.origin.clone(), name, plan, id, purpose), values))
    }
}

/// The error for a call's mistakes, with each as a sentence on a line of its own.
fn mistakes(flaws: Flaws) -> Error {
    let mut sentences = Vec::new();
    for flaw in flaws {
        let mut sentence = flaw.to_string();
        if !sentence.ends_with('?') {
            sentence.push('.');
        }
        sentences.push(sentence);
    }
    Error::invalid_input(sentences.join("\n"))
}
