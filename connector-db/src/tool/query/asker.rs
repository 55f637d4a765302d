//! The query tool, which plans each outline of a question when it first comes, and runs that plan with the values of each call.

use std::sync::{Arc, Mutex};

use connector_core::{Call, Caller, Error, ErrorKind, Flaws, Handler, Tool, async_trait, fair::Cache, lock};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Allowance, Survey, input, lesson};
use crate::{
    Query, Schema, Select, SetupError,
    engine::Locks,
    model::Question,
    plan::{
        View,
        blanks::{self, Blank},
    },
    source::PlanId,
    tool::reader::{Origin, Purpose, Reader, next_tool_number},
};

/// The bytes of memory for the plans that the calls of one tool have needed.
const MAX_PLANS: usize = 4_000_000;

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
    /// By the caller's scopes and the question's outline. What is offered depends on nothing else of a caller, and a plan holds
    /// nothing of a tenant's. After a migration the tool is made again, and so starts without plans.
    plans: Mutex<Cache<Planned>>,
}

/// What all questions of one outline come to, for the holders of some scopes.
#[derive(Clone)]
struct Planned {
    reader: Arc<Reader>,
    blanks: Arc<[Blank]>,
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
            plans: Mutex::new(Cache::new(MAX_PLANS)),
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

    /// Finds or makes the plan of a call. Gives what runs it, and the arguments for that.
    pub(crate) fn reader(
        &self,
        caller: &Caller,
        arguments: &Map<String, Value>,
    ) -> Result<(Arc<Reader>, Map<String, Value>), Error> {
        let source = &self.origin.source;
        let most = self.query.max_rows;
        if let Some(limit) = arguments.get("limit").and_then(Value::as_f64)
            && !(1.0..=most as f64).contains(&limit)
        {
            return Err(Error::invalid_input(format!(
                "limit must be from 1 to {most}. For more rows, follow next_cursor."
            )));
        }
        let question = Question::deserialize(arguments).map_err(Error::internal)?;
        let outline = question.outline().map_err(Error::internal)?;
        let key = format!("{:?} {outline}", caller.scopes());
        let fill = |planned: Planned| {
            Some((
                planned.reader,
                blanks::fill(&planned.blanks, source.dialect, &question)?,
            ))
        };
        let known = lock(&self.plans).get(&key).cloned();
        let (reader, mut values) = match known.and_then(fill) {
            Some(filled) => filled,
            None => fill(self.plan(caller, &question, &outline, &key)?)
                .ok_or_else(|| Error::internal("a call's values do not fit its own plan"))?,
        };
        // The view and the key already keep such names out. This is a second check, in case either ever fails to.
        if !self.view(caller.scopes()).holds(&reader.plan.scopes) {
            return Err(Error::internal(
                "a call was planned with a name that its caller may not use",
            ));
        }
        Allowance::check_plan(&reader.plan, &values, source.timezone.is_some())?;
        for key in ["limit", "cursor"] {
            if let Some(value) = arguments.get(key) {
                values.insert(key.into(), value.clone());
            }
        }
        Ok((reader, values))
    }

    /// Plans a question with what its caller is offered, and keeps the plan under `key`.
    fn plan(&self, caller: &Caller, question: &Question, outline: &str, key: &str) -> Result<Planned, Error> {
        let resolver = self.origin.source.resolver(&self.survey.live);
        let view = self.view(caller.scopes());
        let (mut plan, blanks) = resolver.question(question, view).map_err(mistakes)?;
        plan.max_rows = self.query.max_rows.min(Select::DEFAULT_LIMIT);
        plan.assumptions.take_sortings(&plan.graph, &self.survey.sortings);
        // The outline's text is in the key, the id and the name, and in pieces in the plan and its fingerprint.
        let weight = 6 * key.len() + Allowance::memory(&plan, &blanks);
        let name = format!("{}\0{outline}", self.name);
        let id = PlanId {
            tool: self.tool_number,
            outline: Some(key.into()),
        };
        let purpose = Purpose::Question(self.allowance.clone());
        let planned = Planned {
            reader: Arc::new(Reader::new(self.origin.clone(), name, plan, id, purpose)),
            blanks: blanks.into(),
        };
        // One plan must not be able to push out those of other tenants.
        if weight <= MAX_PLANS / 16 {
            lock(&self.plans).insert(key, caller.tenant(), planned.clone(), weight);
        }
        Ok(planned)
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
