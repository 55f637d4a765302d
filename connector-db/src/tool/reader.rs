//! Runs one plan: for all calls of a fixed tool, or for those calls of a query tool that have one outline.

use std::{
    mem::discriminant,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use connector_core::{Call, Caller, CallerField, Error, ErrorKind, Handler, Inspection, Limits, async_trait, lock};
use serde_json::{Map, Value, json};

use super::{probe, query::Allowance};
use crate::{
    Schema, Select, SetupError,
    bind::{Request, Shape, scalar::uuid},
    cursor::{self, Cursor},
    engine::{Fault, Job, Locks, Row, Traits},
    model::Mapper,
    page::{self, Page},
    place::{Occupancy, Place},
    plan::{Operand, Owner, Plan, Sortings},
    schema::Doubts,
    source::{PlanId, Source, StatementKey},
    sql::{Builder, Prepared, Spelled},
    time::{Clock, Zone},
};

/// A statement whose lists have more values than this in all is not kept. Each mix of lengths is another statement, and a
/// long one takes hundreds of kilobytes on the server.
const MAX_KEPT_VALUES: usize = 10;

/// A number that no other tool of this process has.
pub(super) fn next_tool_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Where a plan was made.
#[derive(Clone)]
pub(super) struct Origin {
    pub(super) source: Arc<Source>,
    sample: Arc<Place>,
    doubts: Arc<Doubts>,
}

impl Origin {
    pub(super) async fn of(schema: &Schema) -> Result<Self, SetupError> {
        let sample = schema.inspector().await?.place.clone();
        Ok(Self {
            source: schema.source.clone(),
            sample,
            doubts: schema.doubts.clone(),
        })
    }
}

pub(crate) struct Reader {
    origin: Origin,
    pub(crate) plan: Plan,
    /// Tells its statements from those of other plans, where they are kept.
    id: PlanId,
    purpose: Purpose,
    /// What its cursors are for: a tool, or one outline of a question to a tool.
    name: String,
    /// Ties cursors to the plan as it is now.
    fingerprint: OnceLock<String>,
    /// Whether its results depend on the caller's time zone.
    is_zoned: bool,
    traits: Traits,
}

/// Which calls a plan is for.
pub(super) enum Purpose {
    /// All calls of a fixed tool.
    Fixed {
        mapper: Option<Mapper>,
        /// The tables that the tool itself names.
        own_tables: Vec<String>,
    },
    /// The questions of one outline to a query tool, which has this allowance.
    Question(Arc<Allowance>),
}

#[async_trait]
impl Handler for Reader {
    async fn run(&self, call: &Call<'_>) -> Result<String, Error> {
        let place = self.place_of(call.caller()).await?;
        self.page(
            &place,
            call.caller(),
            call.arguments().clone(),
            call.limits(),
            call.inspection(),
        )
        .await
    }
}

impl Reader {
    /// Plans `select`, and has the database confirm that it can be run. `None` if one of its tables is locked.
    pub(crate) async fn of_select(
        schema: &Schema,
        name: &str,
        select: &Select,
        locks: Locks,
    ) -> Result<Option<Self>, SetupError> {
        let origin = Origin::of(schema).await?;
        let mut plan = schema.plan(select).await?;
        if !probe::can_run(schema, &plan, locks).await? {
            return Ok(None);
        }
        let mut sortings = Sortings::default();
        probe::ask_sortings(schema, &plan, &mut sortings).await?;
        plan.assumptions.take_sortings(&plan.graph, &sortings);
        let id = PlanId {
            tool: next_tool_number(),
            outline: None,
        };
        let purpose = Purpose::Fixed {
            mapper: select.arguments.as_ref().map(|own| own.mapper.clone()),
            own_tables: select.tables().map(Into::into).collect(),
        };
        Ok(Some(Self::new(origin, name.into(), plan, id, purpose)))
    }

    pub(super) fn new(origin: Origin, name: String, plan: Plan, id: PlanId, purpose: Purpose) -> Self {
        let source = &origin.source;
        Self {
            id,
            purpose,
            name,
            fingerprint: OnceLock::new(),
            is_zoned: source.timezone.is_some() && plan.depends_on_zone(source.dialect.keeps_dates_loosely()),
            traits: Traits {
                is_skewed: plan.is_skewed(),
                has_relations: !plan.graph.links.is_empty(),
            },
            origin,
            plan,
        }
    }

    /// Where a caller's rows are. A tenant without a place is answered from the sample's, as one who sees none of its rows.
    pub(crate) async fn place_of(&self, caller: &Caller) -> Result<Arc<Place>, Error> {
        let sample = &self.origin.sample;
        let Some(placer) = &self.origin.source.placer else {
            return Ok(sample.clone());
        };
        match placer.place(caller.tenant()).await? {
            Some(place) => Ok(place),
            None => Ok(Arc::new(Place::new(
                sample.target.clone(),
                sample.site.schema.clone(),
                Occupancy::Missing,
            ))),
        }
    }

    /// Runs one call, and gives its result.
    pub(crate) async fn page(
        &self,
        place: &Place,
        caller: &Caller,
        arguments: Map<String, Value>,
        limits: Limits,
        inspection: Option<&Inspection>,
    ) -> Result<String, Error> {
        let mut started = self.start(place, caller, arguments, limits, inspection)?;
        let spelled = started.spelled.take();
        let max_rows = started.max_rows;
        let result = self.read(place, caller, started, limits).await;
        if let (Some(inspection), Some(spelled)) = (inspection, spelled) {
            let rows = result.as_deref().ok().and_then(page::rows_before_more);
            inspection.record_statement(spelled.with_limit(rows.unwrap_or(max_rows)));
        }
        result
    }

    async fn read(&self, place: &Place, caller: &Caller, started: Started, limits: Limits) -> Result<String, Error> {
        let source = &self.origin.source;
        let Started {
            mut job,
            values,
            max_rows,
            clock,
            ..
        } = started;
        let zone = self.is_zoned.then_some(&clock.zone);
        let mut page = Page::new(&self.plan, source.dialect, zone, max_rows, limits.max_bytes());
        // With no rows to read, the guard is still asked whether that is so under today's schema.
        let may_have_rows = !job.statements.is_empty();
        if !may_have_rows && let Some(witness) = &job.witness {
            job.statements.push(witness.alone.clone());
        }
        let mut take_row = |row: &dyn Row| if may_have_rows { page.push(row) } else { Ok(false) };
        if let Err(fault) = place.target.run(Some(caller.tenant()), job, &mut take_row).await {
            return Err(self.explain(fault, place, &values));
        }
        if page.is_stale {
            return Err(self.report_change("an order column is NULL", place));
        }
        if page.is_empty() {
            self.say_why_empty(place, caller, may_have_rows);
        }
        page.finish(|position| cursor::seal(&source.cursor_keys, &self.context(caller, &values), &clock, position))
    }

    /// Does all that a call needs before the database.
    pub(crate) fn start(
        &self,
        place: &Place,
        caller: &Caller,
        mut arguments: Map<String, Value>,
        limits: Limits,
        inspection: Option<&Inspection>,
    ) -> Result<Started, Error> {
        let source = &self.origin.source;
        let asked_rows = arguments.remove("limit").and_then(|limit| limit.as_f64());
        let max_rows = asked_rows.map_or(self.plan.max_rows, |rows| rows as usize);
        let cursor = arguments.remove("cursor");
        let values = self.map(arguments)?;
        let (clock, after) = match cursor.as_ref().and_then(Value::as_str) {
            // Models send an empty cursor for the first page.
            None | Some("") => (self.clock_for(caller)?, None),
            Some(cursor) => {
                let cursor = self.open(cursor, caller, &values)?;
                (cursor.clock, Some(cursor.after))
            }
        };
        let request = Request {
            caller,
            values: &values,
            max_rows,
            after,
            clock: &clock,
            site: place.site.clone(),
        };
        let (shape, params) = Shape::of(&self.plan, source.dialect, request)?;
        let spelled = inspection.map(|inspection| {
            let sample = self.origin.sample.site.schema.as_deref();
            let builder = Builder::new(source.dialect.standalone(), &self.plan, &shape, sample);
            builder.spelled(&params, &source.session, caller, inspection)
        });
        let may_be_kept = self.listed(caller, &values) + shape.words.len() <= MAX_KEPT_VALUES;
        let (prepared, is_kept) = self.prepared(shape, caller, may_be_kept)?;
        let mut session = Vec::new();
        for (name, value) in &source.session {
            session.push((name.clone(), value.text(caller)?));
        }
        let job = Job {
            statements: prepared
                .templates
                .iter()
                .map(|template| template.with(&params, is_kept))
                .collect(),
            session,
            timeout: limits.timeout(),
            locks: Locks::Wait,
            traits: Some(self.traits),
            witness: Some(prepared.witness.clone()),
        };
        Ok(Started {
            job,
            values,
            max_rows,
            clock,
            spelled,
        })
    }

    fn clock_for(&self, caller: &Caller) -> Result<Clock, Error> {
        let zone = if self.is_zoned {
            self.origin.source.zone_of(caller)?
        } else {
            Zone::UTC
        };
        Ok(Clock::new(zone))
    }

    fn open(&self, cursor: &str, caller: &Caller, values: &Map<String, Value>) -> Result<Cursor, Error> {
        let source = &self.origin.source;
        let context = self.context(caller, values);
        let advice =
            "The cursor is not from this tool with these filters. Repeat the filters, or start again without a cursor.";
        cursor::open(&self.plan, source.dialect, &source.cursor_keys, &context, cursor)
            .ok_or_else(|| Error::invalid_input(advice))
    }

    /// The statements for a shape, and whether connections keep them. Writing one takes far longer than finding it again.
    fn prepared(&self, shape: Shape, caller: &Caller, may_be_kept: bool) -> Result<(Arc<Prepared>, bool), Error> {
        let source = &self.origin.source;
        let key = StatementKey {
            plan: self.id.clone(),
            shape,
        };
        if let Some(known) = lock(&source.statements).get(&key) {
            let is_kept = match &self.purpose {
                Purpose::Fixed { .. } => true,
                Purpose::Question(allowance) => allowance.keeps(known),
            };
            return Ok((known.clone(), is_kept));
        }
        let builder = Builder::new(
            source.dialect,
            &self.plan,
            &key.shape,
            self.origin.sample.site.schema.as_deref(),
        );
        let prepared = Arc::new(builder.page());
        let is_kept = match self.purpose {
            Purpose::Fixed { .. } => may_be_kept,
            // Most questions are asked only once, so connections keep none until it comes a second time.
            Purpose::Question(_) => {
                Allowance::check_statements(&builder, &prepared)?;
                false
            }
        };
        if may_be_kept {
            let of_key = 1_000 + self.id.outline.as_ref().map_or(0, |outline| outline.len());
            lock(&source.statements).insert(&key, caller.tenant(), prepared.clone(), prepared.weight() + of_key);
        }
        Ok((prepared, is_kept))
    }

    /// How many values the lists of a call have.
    fn listed(&self, caller: &Caller, values: &Map<String, Value>) -> usize {
        let claimed = self.plan.graph.checks.iter().filter_map(|check| match &check.operand {
            Operand::Caller(field @ CallerField::Claim(_)) => Some(caller.values(field).len()),
            _ => None,
        });
        let given = values.values().filter_map(Value::as_array).map(Vec::len);
        claimed.chain(given).sum()
    }

    /// What a cursor is sealed to, so that it opens only for the same plan, caller and filters.
    fn context(&self, caller: &Caller, values: &Map<String, Value>) -> String {
        let given = match self.purpose {
            Purpose::Fixed { .. } => self
                .plan
                .filters()
                .map(|filter| json!(values.get(&filter.name)))
                .collect(),
            Purpose::Question(_) => json!(values),
        };
        let fingerprint = self.fingerprint.get_or_init(|| fingerprint(&self.name, &self.plan));
        json!([fingerprint, caller.tenant(), caller.subject(), given]).to_string()
    }

    /// The caller is told nothing but that there are no rows. The log is told if a mistake in a token is the likelier cause.
    fn say_why_empty(&self, place: &Place, caller: &Caller, may_have_rows: bool) {
        let tenant = caller.tenant().as_str();
        let rules = || self.plan.graph.tables.iter().flat_map(|table| &table.rules);
        let why = if !place.site.exists() {
            "it has no place"
        } else if uuid(tenant).is_none() && uuid(&tenant.to_lowercase()).is_some() {
            "its id is a UUID in upper case, and ids match exactly; a UUID column takes lower case"
        } else if !may_have_rows && !place.site.is_own() && rules().any(|rules| rules.owner == Owner::Placed) {
            "the directory gives its place to another tenant too"
        } else if !may_have_rows && rules().all(|rules| rules.visible.is_empty() && rules.scopes.is_empty()) {
            "the tenant column cannot hold this spelling of its id, or the token lacks what a `where` asks for"
        } else {
            return;
        };
        if self.origin.source.may_hint() {
            tracing::warn!(
                tenant,
                table = self.plan.graph[self.plan.root].name,
                "a tenant gets no rows: {why}"
            );
        }
    }

    /// The error that a caller gets for a failed job.
    fn explain(&self, fault: Fault, place: &Place, values: &Map<String, Value>) -> Error {
        if let Fault::Stale(cause) = &fault {
            return self.report_change(cause, place);
        }
        let error = Error::from(fault);
        if error.kind() != ErrorKind::InvalidInput {
            return error;
        }
        // The engine refused a value. If none came from the model, that is not the model's mistake.
        if values.is_empty() {
            return Error::internal(error.detail());
        }
        let names: Vec<&str> = values.keys().map(String::as_str).collect();
        Error::invalid_input(format!("The database refused a value. Check {}.", names.join(" and ")))
            .with_cause(error.detail())
    }

    /// Asks for the tool to be made again since its tables have changed, and gives the error for this call.
    fn report_change(&self, cause: &str, place: &Place) -> Error {
        let what = if place.is(&self.origin.sample) {
            self.raise_doubts();
            "the schema has changed"
        } else {
            // Making the tool again would not help a tenant whose tables differ from the sample's.
            "the tenant's tables are not like the sample's"
        };
        let advice = "The database's tables have just changed. Try again in a few seconds.";
        Error::new(ErrorKind::Unavailable, advice).with_cause(format!("{what}: {cause}"))
    }

    fn raise_doubts(&self) {
        let mut tables: Vec<&str> = Vec::new();
        if let Purpose::Fixed { own_tables, .. } = &self.purpose {
            tables.extend(own_tables.iter().map(String::as_str));
        }
        for place in self.plan.graph.tables.iter().filter_map(|table| table.declared) {
            let (name, declared) = self.origin.source.tables.at(place);
            tables.push(declared.stored_as(name));
        }
        self.origin.doubts.raise(tables.into_iter());
    }

    /// The value of each filter that is given.
    fn map(&self, arguments: Map<String, Value>) -> Result<Map<String, Value>, Error> {
        let Purpose::Fixed {
            mapper: Some(mapper), ..
        } = &self.purpose
        else {
            return Ok(arguments);
        };
        let mut values = mapper(&arguments)?;
        values.retain(|_, value| !value.is_null());
        if let Some(name) = values.keys().find(|name| self.plan.filter(name).is_none()) {
            return Err(Error::internal(format!(
                "the mapper gave a value for {name}, which is no filter"
            )));
        }
        match self
            .plan
            .filters()
            .find(|filter| filter.required && !values.contains_key(&filter.name))
        {
            Some(filter) => Err(Error::internal(format!("the mapper gave no value for {}", filter.name))),
            None => Ok(values),
        }
    }
}

/// A call that is ready for the database.
pub(crate) struct Started {
    pub(crate) job: Job,
    values: Map<String, Value>,
    max_rows: usize,
    clock: Clock,
    /// Only for a call that is inspected.
    spelled: Option<Spelled>,
}

/// Text that changes whenever a cursor of the tool would come to mean something else.
fn fingerprint(name: &str, plan: &Plan) -> String {
    let sortings: Vec<_> = plan.assumptions.tables.iter().map(|table| &table.sortings).collect();
    let mut text = format!("{name}\0{}\0{sortings:?}", plan.summary());
    let columns = plan.assumptions.tables.iter().flat_map(|table| &table.ordering);
    let of_columns = columns.map(|column| column.value_type());
    let of_keys = plan.order.iter().map(|key| key.value.of_type.clone());
    for of_type in of_columns.chain(of_keys) {
        let native = &of_type.native;
        text += &format!(
            "\0{:?} {} {:?}",
            discriminant(&of_type.kind),
            native.name,
            native.collation
        );
        // On MySQL, a cursor holds the number of an enum's label, so the quoted labels in its declaration count too.
        if native.declared.contains('\'') {
            text += &native.declared;
        }
    }
    text
}
