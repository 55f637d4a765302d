//! Tools, and the sets that hold them.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use crate::{
    Caller, CallerField, Error, ErrorKind, Inspection, Limits, Trace,
    schema::{InputSchema, InvalidSchema},
};

/// One read that an agent may make. Only a [`Toolbox`](crate::Toolbox) can run it.
#[derive(Clone)]
pub struct Tool {
    name: String,
    description: String,
    summary: String,
    limits: Limits,
    scopes: Vec<String>,
    /// The parts of a caller without which the tool does not exist for them.
    needs: Vec<CallerField>,
    read_only: bool,
    /// The name of the tool whose tables this one describes.
    describes: Option<String>,
    pub(crate) weight: usize,
    /// Made when first asked for.
    definition: OnceLock<String>,
    pub(crate) behaviour: Behaviour,
}

#[derive(Clone)]
pub(crate) enum Behaviour {
    Run {
        schema: Arc<InputSchema>,
        handler: Arc<dyn Handler>,
    },
    Fail(Error),
    /// The schema is parsed from the definition if anyone asks for it.
    Listed {
        schema: OnceLock<Value>,
    },
}

impl Tool {
    /// A tool with the default [`Limits`] that needs no scope.
    ///
    /// # Errors
    /// If the name or the schema would not load in every model API; see [`schema`](crate::schema).
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        handler: impl Handler,
    ) -> Result<Self, InvalidTool> {
        let name = name.into();
        if !Self::is_name(&name) {
            return Err(InvalidTool::Name(name));
        }
        let behaviour = Behaviour::Run {
            schema: Arc::new(InputSchema::new(&schema)?),
            handler: Arc::new(handler),
        };
        Ok(Self {
            description: description.into(),
            behaviour,
            ..Self::withheld(name, Error::not_found())
        })
    }

    /// Stands in for a tool that cannot be offered right now. It is not listed, and an authorized call gets `error`.
    pub fn withheld(name: impl Into<String>, error: Error) -> Self {
        Self {
            name: name.into(),
            description: String::new(),
            summary: String::new(),
            limits: Limits::default(),
            scopes: Vec::new(),
            needs: Vec::new(),
            read_only: false,
            describes: None,
            weight: 0,
            definition: OnceLock::new(),
            behaviour: Behaviour::Fail(error),
        }
    }

    /// Whether every model API takes `name` for a tool: it matches `[A-Za-z0-9_-]{1,64}`.
    pub fn is_name(name: &str) -> bool {
        (1..=64).contains(&name.len())
            && name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
    }

    /// Sets the deadline and the result size.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds scopes, all of which a caller must hold.
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for scope in scopes.into_iter().map(Into::into) {
            if !self.scopes.contains(&scope) {
                self.scopes.push(scope);
            }
        }
        self
    }

    /// Hides the tool from callers who lack one of these, such as a subject or a claim.
    pub fn with_needs<'a>(mut self, fields: impl IntoIterator<Item = &'a CallerField>) -> Self {
        self.needs.extend(fields.into_iter().cloned());
        self
    }

    /// Tells clients that the tool changes nothing.
    pub fn with_read_only_hint(mut self) -> Self {
        self.read_only = true;
        self.redefined()
    }

    /// Tells clients, under `_meta`, that this tool describes what the tool named `other` can be asked.
    pub fn describing(mut self, other: impl Into<String>) -> Self {
        self.describes = Some(other.into());
        self.redefined()
    }

    /// For a tool that a tenant chose: the bytes of memory that a call keeps it holding, which count as that tenant's.
    pub fn with_weight(mut self, bytes: usize) -> Self {
        self.weight = bytes;
        self
    }

    /// Says what the tool reads, such as its SQL, for the engineer who reviews it. The model never sees this.
    pub fn with_summary(mut self, summary: impl Into<String>) -> Self {
        self.summary = summary.into();
        self
    }

    /// The same tool for [`ToolSet::list`] alone. It cannot be called, and takes little more memory than its text.
    pub fn for_listing(mut self) -> Self {
        if !self.is_withheld() {
            self.definition();
            self.behaviour = Behaviour::Listed {
                schema: OnceLock::new(),
            };
        }
        self
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The description that the model reads.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What the tool reads, for the engineer.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The JSON Schema of the arguments as a model is shown it, which is [plainer](crate::schema) than the one that the tool was
    /// made with. A withheld tool has `null`.
    pub fn input_schema(&self) -> &Value {
        match &self.behaviour {
            Behaviour::Run { schema, .. } => schema.listed(),
            Behaviour::Fail(_) => &Value::Null,
            Behaviour::Listed { schema } => schema.get_or_init(|| {
                self.definition()
                    .parse()
                    .map(|mut entry: Value| entry["inputSchema"].take())
                    .unwrap_or_default()
            }),
        }
    }

    /// All that a model is told of the tool, as the JSON of an entry in MCP's `tools/list`.
    pub fn definition(&self) -> &str {
        self.definition.get_or_init(|| {
            let mut entry =
                json!({ "name": self.name, "description": self.description, "inputSchema": self.input_schema() });
            if self.read_only {
                entry["annotations"] = json!({ "readOnlyHint": true });
            }
            if let Some(other) = &self.describes {
                entry["_meta"] = json!({ "porthole/describes": other });
            }
            entry.to_string()
        })
    }

    /// The deadline and the result size.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The scopes that a caller must hold.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// Whether this only [stands in](Self::withheld) for a tool.
    pub fn is_withheld(&self) -> bool {
        matches!(self.behaviour, Behaviour::Fail(_))
    }

    /// Whether the tool is known to change nothing.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// Drops a definition that was written before a change.
    fn redefined(mut self) -> Self {
        // A tool that is only for listing has its schema nowhere else yet.
        self.input_schema();
        self.definition.take();
        self
    }

    /// The tool as this caller is told of it.
    pub(crate) fn shown_to(self: Arc<Self>, caller: &Caller) -> Arc<Self> {
        let Behaviour::Run { handler, .. } = &self.behaviour else {
            return self;
        };
        match handler.description_for(caller) {
            Some(description) => Arc::new(Self {
                description,
                definition: OnceLock::new(),
                ..Self::clone(&self)
            }),
            None => self,
        }
    }

    /// The error, with the handler's own advice if it has some for that kind.
    pub(crate) fn advised(&self, error: Error) -> Error {
        let Behaviour::Run { handler, .. } = &self.behaviour else {
            return error;
        };
        match handler.advice(error.kind()) {
            Some(advice) => error.with_message(advice),
            None => error,
        }
    }

    pub(crate) fn admits(&self, caller: &Caller) -> bool {
        self.needs.iter().all(|field| !caller.values(field).is_empty())
            && self.scopes.iter().all(|scope| caller.scopes().contains(scope))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Does a tool's work.
#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// Gives the result as text. The future is dropped at the deadline and on cancellation.
    async fn run(&self, call: &Call<'_>) -> Result<String, Error>;

    /// What a listing tells this caller, for a tool whose description differs from one caller to another.
    fn description_for(&self, _caller: &Caller) -> Option<String> {
        None
    }

    /// Rewrites other spellings of the arguments into those of the schema, before they are held against it.
    fn normalize(&self, _arguments: &mut Map<String, Value>) {}

    /// What the model is told in place of the usual sentence for an error of this kind.
    fn advice(&self, _kind: ErrorKind) -> Option<&'static str> {
        None
    }
}

/// An authorized call with valid arguments. Only a [`Toolbox`](crate::Toolbox) can make one.
pub struct Call<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) arguments: &'a Map<String, Value>,
    pub(crate) limits: Limits,
    pub(crate) trace: &'a Trace,
    pub(crate) tables: &'a OnceLock<Vec<String>>,
    pub(crate) note: &'a OnceLock<String>,
    pub(crate) inspection: Option<&'a Inspection>,
}

impl Call<'_> {
    /// Who is calling.
    pub fn caller(&self) -> &Caller {
        self.caller
    }

    /// The arguments. They fit the schema that the tool was made with. Optional keys that were `null` are gone, and a
    /// string that spelled the number, list or object that the schema asks for has become that value.
    pub fn arguments(&self) -> &Map<String, Value> {
        self.arguments
    }

    /// The tool's limits.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The request that this call is part of.
    pub fn trace(&self) -> &Trace {
        self.trace
    }

    /// Where to note the call's statement, if an engineer has asked to see it.
    pub fn inspection(&self) -> Option<&Inspection> {
        self.inspection
    }

    /// Names in the call's audit record the tables that it reads, where the tool's name does not tell. The first list counts.
    pub fn record_tables(&self, tables: Vec<String>) {
        self.tables.get_or_init(|| tables);
    }

    /// Tells the model something beside the result, such as that there are more pages. The first note counts.
    pub fn add_note(&self, note: String) {
        self.note.get_or_init(|| note);
    }
}

/// The arguments are left out, since they must not reach a log.
impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("caller", self.caller)
            .finish_non_exhaustive()
    }
}

/// What a call gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// The result.
    pub text: String,
    /// What the handler [said beside it](Call::add_note). Show it to the model too.
    pub note: Option<String>,
}

impl Answer {
    /// The result, followed by any note after an empty line.
    pub fn into_text(self) -> String {
        match self.note {
            Some(note) => format!("{}\n\n{note}", self.text),
            None => self.text,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + self.note.as_ref().map_or(0, String::len)
    }
}

/// Where a toolbox looks for tools. Implement it for tools that differ by caller or change while you run.
#[async_trait]
pub trait ToolSet: Send + Sync + 'static {
    /// The tools that might be this caller's, in a stable order. The toolbox authorizes each.
    async fn list(&self, caller: &Caller) -> Result<Vec<Arc<Tool>>, Error>;

    /// One of them.
    async fn find(&self, caller: &Caller, name: &str) -> Result<Option<Arc<Tool>>, Error>;
}

/// A fixed set of tools, listed by name.
#[derive(Clone, Debug, Default)]
pub struct Tools(BTreeMap<String, Arc<Tool>>);

impl Tools {
    /// Collects tools.
    ///
    /// # Errors
    /// If two have the same name.
    pub fn new(tools: impl IntoIterator<Item = Tool>) -> Result<Self, InvalidTool> {
        let mut by_name = BTreeMap::new();
        for tool in tools {
            if let Some(twin) = by_name.insert(tool.name.clone(), Arc::new(tool)) {
                return Err(InvalidTool::Repeated(twin.name.clone()));
            }
        }
        Ok(Self(by_name))
    }
}

#[async_trait]
impl ToolSet for Tools {
    async fn list(&self, _: &Caller) -> Result<Vec<Arc<Tool>>, Error> {
        Ok(self.0.values().cloned().collect())
    }

    async fn find(&self, _: &Caller, name: &str) -> Result<Option<Arc<Tool>>, Error> {
        Ok(self.0.get(name).cloned())
    }
}

/// Why a tool cannot be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidTool {
    /// Some model API would refuse the name.
    #[error("the tool name {0:?} must be 1 to 64 letters, digits, `_` or `-`")]
    Name(String),
    /// Two tools have this name.
    #[error("two tools are named {0:?}")]
    Repeated(String),
    /// The input schema is wrong.
    #[error(transparent)]
    Schema(#[from] InvalidSchema),
}
