//! The call path.

use std::{
    fmt,
    future::pending,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    Answer, Arguments, Audit, Call, Caller, Error, ErrorKind, Inspection, Limits, Quota, Record, Tool, ToolSet, Trace,
    fair::{Admission, Rate, Share, Shares},
    tool::Behaviour,
};

/// A listing costs by its size, so each tenant may have this many bytes of tool definitions a second.
const LISTED_BYTES: u32 = 32_000_000;
/// The memory that calls in flight hold in arguments and [weighty tools](Tool::with_weight): in all, what a tenant is
/// assured of, and the most for one tenant.
const MEMORY: usize = 256 << 20;
const ASSURED_MEMORY: usize = 1 << 20;
const TENANT_MEMORY: usize = 64 << 20;

/// Lists and calls tools on behalf of callers.
pub struct Toolbox {
    tools: Box<dyn ToolSet>,
    authorizer: Option<Box<dyn Authorizer>>,
    audit: Box<dyn Audit>,
    admission: Admission,
    listed_bytes: Rate,
    memory: Shares,
}

impl Toolbox {
    /// A toolbox in which a caller may use each tool whose scopes they hold, within the default [`Quota`].
    pub fn new(tools: impl ToolSet, audit: impl Audit) -> Self {
        Self {
            tools: Box::new(tools),
            authorizer: None,
            audit: Box::new(audit),
            admission: Admission::new(1),
            listed_bytes: Rate::new(LISTED_BYTES, LISTED_BYTES),
            memory: Shares::new(MEMORY, ASSURED_MEMORY).at_most(TENANT_MEMORY),
        }
    }

    /// Also asks `authorizer`, on every call and for every listed tool. It can refuse more, never allow more.
    /// It takes the place of an authorizer that was given before.
    pub fn with_authorizer(mut self, authorizer: impl Authorizer) -> Self {
        self.authorizer = Some(Box::new(authorizer));
        self
    }

    /// Sets what each tenant may use, from the next call on.
    pub fn set_quota(&self, quota: Quota) {
        self.admission.set_quota(quota);
    }

    /// The tools that this caller may use right now.
    ///
    /// # Errors
    /// If the tool set or the authorizer fails or takes over ten seconds, or the tenant is past its quota.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Arc<Tool>>, Error> {
        let _in_flight = self.admission.admit(caller.tenant())?;
        if !self.listed_bytes.try_spend(caller.tenant()) {
            return Err(ErrorKind::RateLimited.into());
        }
        let listing = async {
            let mut visible = Vec::new();
            for tool in self.tools.list(caller).await? {
                if !tool.is_withheld() && self.allows(caller, &tool).await? {
                    visible.push(tool.shown_to(caller));
                }
            }
            self.listed_bytes.charge(
                caller.tenant(),
                visible.iter().map(|tool| tool.definition().len()).sum(),
            );
            Ok(visible)
        };
        timeout(Limits::DEFAULT_TIMEOUT, listing)
            .await
            .map_err(|_| ErrorKind::Timeout)?
    }

    /// Calls a tool, and gives its [`Answer`] as one text. Dropping the future cancels the call.
    ///
    /// # Errors
    /// See [`ErrorKind`].
    pub async fn call(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: impl Into<Arguments<'_>>,
    ) -> Result<String, Error> {
        let trace = Trace::default();
        let answer = self
            .call_with(caller, tool, arguments.into(), &trace, pending())
            .await?;
        Ok(answer.into_text())
    }

    /// Calls a tool as part of a traced request, and gives up with `cancelled` once `cancel` completes.
    ///
    /// # Errors
    /// See [`ErrorKind`].
    pub async fn call_with(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Arguments<'_>,
        trace: &Trace,
        cancel: impl Future<Output = ()>,
    ) -> Result<Answer, Error> {
        self.answer(caller, tool, arguments, trace, cancel, None).await
    }

    /// Calls a tool as [`call_with`](Self::call_with) does, and has it note in `inspection` what it ran.
    ///
    /// # Errors
    /// See [`ErrorKind`].
    pub async fn call_inspected(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Arguments<'_>,
        trace: &Trace,
        inspection: &Inspection,
    ) -> Result<Answer, Error> {
        self.answer(caller, tool, arguments, trace, pending(), Some(inspection))
            .await
    }

    async fn answer(
        &self,
        caller: &Caller,
        tool: &str,
        arguments: Arguments<'_>,
        trace: &Trace,
        cancel: impl Future<Output = ()>,
        inspection: Option<&Inspection>,
    ) -> Result<Answer, Error> {
        let started = Instant::now();
        let mut entry = Entry {
            audit: &*self.audit,
            caller,
            tool,
            trace,
            time: SystemTime::now(),
            started,
            admitted: false,
            noted: Noted {
                inspection,
                ..Noted::default()
            },
            end: None,
        };
        let _in_flight = self
            .admit(caller)
            .inspect_err(|refusal| entry.end = Some(Err(refusal.clone())))?;
        entry.admitted = true;
        let result = {
            let run = pin!(self.run(caller, tool, arguments, trace, started, &mut entry.noted));
            tokio::select! {
                biased;
                () = cancel => Err(ErrorKind::Cancelled.into()),
                result = AssertUnwindSafe(run).catch_unwind() => {
                    result.unwrap_or_else(|_| Err(Error::internal("the handler panicked")))
                }
            }
        };
        entry.end = Some(result.as_ref().map(Answer::bytes).map_err(Error::clone));
        drop(entry);
        if self.audit.written().await {
            result
        } else {
            result.and(Err(unrecorded()))
        }
    }

    fn admit(&self, caller: &Caller) -> Result<Share, Error> {
        let in_flight = self.admission.admit(caller.tenant())?;
        if self.audit.ready() {
            Ok(in_flight)
        } else {
            Err(unrecorded())
        }
    }

    async fn run(
        &self,
        caller: &Caller,
        name: &str,
        arguments: Arguments<'_>,
        trace: &Trace,
        started: Instant,
        noted: &mut Noted<'_>,
    ) -> Result<Answer, Error> {
        let tool = within(started, Limits::DEFAULT_TIMEOUT, self.tools.find(caller, name)).await?;
        let tool = tool.ok_or_else(Error::not_found)?;
        let limits = tool.limits();
        let result = within(started, limits.timeout(), async {
            if !self.allows(caller, &tool).await? {
                return Err(Error::not_found());
            }
            noted.known = true;
            let (schema, handler) = match &tool.behaviour {
                Behaviour::Run { schema, handler } => (schema, handler),
                Behaviour::Fail(error) => return Err(error.clone()),
                Behaviour::Listed { .. } => {
                    return Err(Error::internal("the tool set found a tool that is only for listing"));
                }
            };
            // A handler is likely to make a copy of the arguments.
            let weight = tool.weight + 2 * arguments.parsed_size();
            let _memory = self
                .memory
                .try_take(caller.tenant(), weight)
                .ok_or(ErrorKind::RateLimited)?;
            let mut arguments = arguments.into_object()?;
            handler.normalize(&mut arguments);
            let arguments = schema.validate(arguments)?;
            let note = OnceLock::new();
            let call = Call {
                caller,
                arguments: &arguments,
                limits,
                trace,
                tables: &noted.tables,
                note: &note,
                inspection: noted.inspection,
            };
            let text = handler.run(&call).await?;
            let answer = Answer {
                text,
                note: note.into_inner(),
            };
            if answer.bytes() > limits.max_bytes() {
                return Err(ErrorKind::TooLarge.into());
            }
            Ok(answer)
        })
        .await;
        result.map_err(|error| if noted.known { tool.advised(error) } else { error })
    }

    async fn allows(&self, caller: &Caller, tool: &Tool) -> Result<bool, Error> {
        match &self.authorizer {
            _ if !tool.admits(caller) => Ok(false),
            Some(authorizer) => authorizer.allows(caller, tool).await,
            None => Ok(true),
        }
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolbox").finish_non_exhaustive()
    }
}

/// The application's own say on who may use what.
#[async_trait]
pub trait Authorizer: Send + Sync + 'static {
    /// Whether `caller` may see and call `tool` now. An error refuses the call.
    async fn allows(&self, caller: &Caller, tool: &Tool) -> Result<bool, Error>;
}

fn unrecorded() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "Calls cannot be recorded right now, so none is answered. Try again later.",
    )
}

async fn within<T>(started: Instant, time: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout_at(started + time, work).await.map_err(|_| ErrorKind::Timeout)?
}

/// What a call finds out while it runs, for its audit record and for an engineer who inspects it.
#[derive(Default)]
struct Noted<'a> {
    inspection: Option<&'a Inspection>,
    known: bool,
    tables: OnceLock<Vec<String>>,
}

/// Writes the audit record when dropped, which covers a call that is abandoned half way.
struct Entry<'a> {
    audit: &'a dyn Audit,
    caller: &'a Caller,
    tool: &'a str,
    trace: &'a Trace,
    time: SystemTime,
    started: Instant,
    admitted: bool,
    noted: Noted<'a>,
    end: Option<Result<usize, Error>>,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let end = self.end.take().unwrap_or_else(|| Err(ErrorKind::Cancelled.into()));
        self.audit.record(&Record {
            time: self.time,
            caller: self.caller,
            tool: if Tool::is_name(self.tool) {
                self.tool
            } else {
                "(invalid)"
            },
            admitted: self.admitted,
            known: self.noted.known,
            tables: self.noted.tables.get().map_or(&[], Vec::as_slice),
            error: end.as_ref().err(),
            duration: self.started.elapsed(),
            bytes: *end.as_ref().unwrap_or(&0),
            trace: self.trace,
        });
    }
}
