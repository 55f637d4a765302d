//! What all tools of one database share: its engine, its declared tables, its settings and the statements written so far.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use connector_core::{Caller, Error, ErrorKind, Keyring, Limits, Supplied, fair::Cache, lock};

use crate::{
    Placement, Tables,
    bind::Shape,
    engine::Dialect,
    place::Place,
    placement::Placer,
    plan::{Live, Resolver},
    pool::Target,
    schema::{Inspector, InspectorSettings},
    sql::Prepared,
    time::Zone,
};

/// The bytes of memory for the statements that calls have needed.
const MAX_STATEMENTS: usize = 8_000_000;
/// The least time between two hints in the log.
const HINT_INTERVAL: Duration = Duration::from_secs(10);

pub(crate) struct Source {
    pub(crate) dialect: &'static dyn Dialect,
    /// The database in the URL.
    pub(crate) target: Target,
    pub(crate) placer: Option<Placer>,
    pub(crate) tables: Tables,
    pub(crate) timezone: Option<Supplied>,
    pub(crate) session: Vec<(String, Supplied)>,
    pub(crate) limits: Limits,
    pub(crate) cursor_keys: Keyring,
    pub(crate) statements: Mutex<Cache<Arc<Prepared>, StatementKey>>,
    last_hint: Mutex<Option<Instant>>,
}

/// All that the statements of a call follow from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct StatementKey {
    pub(crate) plan: PlanId,
    pub(crate) shape: Shape,
}

/// Tells one plan from all others.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct PlanId {
    /// The number of the tool.
    pub(crate) tool: u64,
    /// For a query tool, all that the plan follows from.
    pub(crate) outline: Option<Arc<str>>,
}

impl Source {
    pub(crate) fn new(dialect: &'static dyn Dialect, target: Target, limits: Limits) -> Self {
        Self {
            dialect,
            target,
            placer: None,
            tables: Tables::default(),
            timezone: None,
            session: Vec::new(),
            limits,
            cursor_keys: Keyring::ephemeral(),
            statements: Mutex::new(Cache::new(MAX_STATEMENTS)),
            last_hint: Mutex::default(),
        }
    }

    /// The database in the URL by itself, where a directory is read. It has no placement, no declared tables, and none of the
    /// settings that come from a caller.
    pub(crate) fn home(&self) -> Self {
        let mut home = Self::new(self.dialect, self.target.clone(), self.limits);
        home.session = self.session.clone();
        home.session.retain(|(_, value)| matches!(value, Supplied::Constant(_)));
        home
    }

    pub(crate) fn placement(&self) -> Option<&Placement> {
        self.placer.as_ref().map(|placer| &placer.placement)
    }

    pub(crate) fn resolver<'a>(&'a self, live: &'a Live) -> Resolver<'a> {
        Resolver::new(self.dialect, &self.tables, live, self.placement())
    }

    pub(crate) fn inspector(&self, place: Arc<Place>) -> Inspector {
        Inspector::new(self.inspector_settings(), place)
    }

    /// An inspector has no caller, so it gets only the settings that are the same for all of them.
    pub(crate) fn inspector_settings(&self) -> InspectorSettings {
        let mut session = Vec::new();
        for (name, value) in &self.session {
            if let Supplied::Constant(value) = value {
                let text = value.as_str().map_or(value.to_string(), Into::into);
                session.push((name.clone(), text));
            }
        }
        InspectorSettings {
            session,
            timeout: self.limits.timeout(),
        }
    }

    /// The caller's time zone. A caller without the claim that names it is in UTC.
    pub(crate) fn zone_of(&self, caller: &Caller) -> Result<Zone, Error> {
        let Some(name) = self.timezone.as_ref().and_then(|zone| zone.text(caller).ok()) else {
            return Ok(Zone::UTC);
        };
        let advice =
            "The time zone in this caller's token is not known. Tell the user; it must be a name such as Europe/Paris.";
        Zone::named(&name).ok_or_else(|| Error::new(ErrorKind::Internal, advice))
    }

    /// Whether the log may get another hint. Any caller can set one off, so they are spaced out.
    pub(crate) fn may_hint(&self) -> bool {
        let mut last = lock(&self.last_hint);
        let may = last.is_none_or(|last| last.elapsed() >= HINT_INTERVAL);
        if may {
            *last = Some(Instant::now());
        }
        may
    }
}
