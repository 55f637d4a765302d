//! Where the record of each call goes: the audit file, the log, metrics, traces and the console.

mod collector;
mod format;
mod lines;
mod metrics;
mod refusals;
mod sink;
mod throttle;
mod traces;

use std::{
    collections::VecDeque,
    env,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use connector_core::{
    Audit, Flaws, Record, Subject, TenantId, async_trait,
    fair::{Cache, Rate},
    lock,
};
use format::{json_line, rfc3339};
use lines::Lines;
use metrics::Metrics;
use refusals::Refusals;
use serde::Serialize;
pub(crate) use throttle::Throttle;
use traces::Traces;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};
use utoipa::ToSchema;

use crate::{config::Config, failure::Failure};

/// How many of a tenant's calls are kept for the console, the memory for all tenants', and what one call takes of it.
const RECENT: usize = 100;
const RECENT_BUDGET: usize = 4_000_000;
const RECENT_WEIGHT: usize = 400;
/// How many of a tenant's refused calls get a record of their own, and how many of its failures a line in the log.
const LINES_PER_SECOND: u32 = 20;
const BURST_OF_LINES: u32 = 200;

pub(crate) static STDERR: LazyLock<Lines> = LazyLock::new(Lines::stderr);

/// Logs to standard error, at the level in `PORTHOLE_LOG`. Libraries only get to report errors, since their other
/// lines quote SQL and headers. rmcp reports nothing: it is not told why a request failed, and we log that ourselves.
pub(crate) fn start_logging() {
    let level = env::var("PORTHOLE_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(Level::INFO);
    let ours = ["porthole", "connector_", "connections", "catalog_", "egress"].map(|target| (target, level));
    let lines = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(|| STDERR.clone());
    let targets = Targets::new()
        .with_targets(ours)
        .with_target("rmcp", LevelFilter::OFF)
        .with_default(LevelFilter::ERROR);
    let _ = tracing_subscriber::registry().with(targets).with(lines).try_init();
}

#[derive(Clone)]
pub(crate) struct Observer(Arc<Sinks>);

struct Sinks {
    audit: Lines,
    has_file: bool,
    /// Whether the log has been told that the audit sink is in trouble.
    alarmed: AtomicBool,
    metrics: Option<Arc<Metrics>>,
    traces: Option<Traces>,
    /// By tenant, with the newest first.
    recent: Mutex<Cache<VecDeque<RecentCall>>>,
    refusal_lines: Rate,
    refusals: Arc<Refusals>,
    failure_lines: Rate,
}

/// One call. It has no argument values and no result.
#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct RecentCall {
    /// When it began.
    #[serde(serialize_with = "rfc3339")]
    #[schema(value_type = String, format = DateTime)]
    time: SystemTime,
    /// The end user, if the token named one.
    #[schema(value_type = Option<String>, required)]
    subject: Option<Subject>,
    /// The name that was asked for.
    tool: String,
    /// `ok`, or the kind of error.
    outcome: &'static str,
    /// How long it took.
    duration_ms: f64,
    /// The size of the result.
    bytes: usize,
    /// As in the `X-Request-Id` header of its answer.
    #[schema(required)]
    request_id: Option<String>,
}

#[derive(Serialize)]
struct AuditLine<'a> {
    tenant: &'a TenantId,
    #[serde(flatten)]
    call: &'a RecentCall,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tables: &'a [String],
}

impl Observer {
    pub(crate) fn new(config: &Config, flaws: &mut Flaws) -> Option<Self> {
        let audit = match &config.audit {
            Some(file) => flaws.take("audit", Lines::file(config.folder.join(file)))?,
            None => STDERR.clone(),
        };
        let metrics = config.metrics.as_ref().map(|_| Arc::new(Metrics::new(audit.clone())));
        let traces = config
            .traces
            .as_ref()
            .and_then(|settings| Traces::new(config, settings, flaws));
        Some(Self(Arc::new(Sinks {
            refusals: Refusals::new(audit.clone()),
            audit,
            has_file: config.audit.is_some(),
            alarmed: AtomicBool::new(false),
            metrics,
            traces,
            recent: Mutex::new(Cache::new(RECENT_BUDGET)),
            refusal_lines: Rate::new(LINES_PER_SECOND, BURST_OF_LINES),
            failure_lines: Rate::new(LINES_PER_SECOND, BURST_OF_LINES),
        })))
    }

    pub(crate) fn metrics(&self) -> Option<Arc<Metrics>> {
        self.0.metrics.clone()
    }

    pub(crate) fn recent(&self, tenant: &TenantId) -> Vec<RecentCall> {
        lock(&self.0.recent)
            .get(tenant.as_str())
            .map_or_else(Vec::new, |calls| calls.clone().into())
    }

    fn remember(&self, tenant: &TenantId, call: RecentCall) {
        let mut recent = lock(&self.0.recent);
        let Some(calls) = recent.get(tenant.as_str()) else {
            return recent.insert(tenant.as_str(), tenant, [call].into(), RECENT_WEIGHT);
        };
        calls.push_front(call);
        if calls.len() > RECENT {
            calls.pop_back();
        } else {
            recent.grow(tenant.as_str(), RECENT_WEIGHT);
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        let trouble = self.0.audit.trouble();
        if self.0.alarmed.load(Ordering::Relaxed) != trouble.is_some() {
            self.0.alarmed.store(trouble.is_some(), Ordering::Relaxed);
            match &trouble {
                Some(cause) => {
                    tracing::error!(
                        cause,
                        "audit records cannot be written; calls are refused until they can. Look at where `audit` leads"
                    )
                }
                None => tracing::info!(
                    dropped = self.0.audit.dropped(),
                    "audit records are being written again"
                ),
            }
        }
        trouble.is_none()
    }

    pub(crate) async fn close(&self) -> Result<(), Failure> {
        let sinks = self.0.clone();
        let flush = move || {
            if let Some(traces) = &sinks.traces {
                traces.close();
            }
            sinks.refusals.write();
            if sinks.audit.flush() {
                return Ok(());
            }
            let cause = sinks.audit.trouble().unwrap_or("it is blocked".into());
            if sinks.has_file {
                STDERR.keep(&sinks.audit.unwritten());
            }
            Err(Failure::failed(format!(
                "audit records were not written, and are above instead: {cause}"
            )))
        };
        tokio::task::spawn_blocking(flush).await.map_err(Failure::failed)?
    }
}

#[async_trait]
impl Audit for Observer {
    fn record(&self, record: &Record<'_>) {
        let sinks = &self.0;
        let tenant = record.caller.tenant();
        if let Some(metrics) = &sinks.metrics {
            metrics.record(record);
        }
        // No quota bounds the calls that are refused, so past a rate they are only counted.
        let has_own_line = record.admitted || (sinks.audit.has_room() && sinks.refusal_lines.try_spend(tenant));
        if !has_own_line {
            return sinks.refusals.count(record);
        }
        let call = RecentCall {
            time: record.time,
            subject: record.caller.subject().cloned(),
            tool: record.tool.into(),
            outcome: record.outcome(),
            duration_ms: record.duration.as_micros() as f64 / 1_000.0,
            bytes: record.bytes,
            request_id: record.trace.request_id.clone(),
        };
        sinks.audit.keep_with_others(&json_line(&AuditLine {
            tenant,
            call: &call,
            tables: record.tables,
        }));

        if let Some(cause) = record.error.and_then(|error| error.cause())
            && record.known
            && sinks.failure_lines.try_spend(tenant)
        {
            tracing::warn!(
                request_id = call.request_id,
                tool = record.tool,
                outcome = call.outcome,
                cause,
                "a call failed"
            );
        }
        if let Some(traces) = &sinks.traces {
            traces.record(record);
        }
        self.remember(tenant, call);
    }

    fn ready(&self) -> bool {
        self.is_ready()
    }

    async fn written(&self) -> bool {
        self.0.audit.written().await
    }
}
