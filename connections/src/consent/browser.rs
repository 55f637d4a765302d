//! The steps of a consent that the user's browser takes: it sees the launch page, goes to the provider and comes back.

use std::collections::BTreeMap;

use connector_core::{
    Error, ErrorKind,
    connection::{Connection, SchemeError},
};
use url::Url;

use super::{attempts, ticket::Ticket};
use crate::{
    context::Context,
    state::{Attempt, Held, Plan, Stage, digest, unguessable},
    vault::Record,
};

/// Why a browser gets no further.
pub(super) enum Stop {
    /// The attempt never existed, is spent or has expired. The browser is not told which.
    NoAttempt,
    OtherBrowser,
    Fault(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::NotFound {
            Self::NoAttempt
        } else {
            Self::Fault(error)
        }
    }
}

/// The attempt that a browser's ticket leads to.
pub(super) struct Visit {
    pub(super) connection: Connection,
    pub(super) plan: Plan,
}

/// Finds what the launch page shows. It spends nothing, so a link preview does no harm.
pub(super) async fn preview(context: &Context, ticket: &Ticket) -> Result<Visit, Stop> {
    let Record { connection, state } = context.vault.read(ticket.connection_id()).await?;
    let attempt = attempts::find(&state, ticket.as_str(), context.now()).ok_or(Stop::NoAttempt)?;
    let Stage::Opened(plan) = &attempt.stage else {
        return Err(Stop::NoAttempt);
    };
    Ok(Visit {
        connection,
        plan: plan.clone(),
    })
}

/// Spends the ticket without going to the provider.
pub(super) async fn cancel(context: &Context, ticket: &Ticket) -> Result<Visit, Stop> {
    let spend = |record: &mut Record| {
        let attempt = attempts::take(&mut record.state, ticket.as_str(), context.now()).ok_or(Stop::NoAttempt)?;
        let Stage::Opened(plan) = attempt.stage else {
            return Err(Stop::NoAttempt);
        };
        Ok(Visit {
            connection: record.connection.clone(),
            plan,
        })
    };
    context.vault.update(ticket.connection_id(), spend).await
}

/// Spends the ticket and gives the provider's URL. The browser that has `cookie` gets the same URL again, as after a
/// double click.
pub(super) async fn launch(context: &Context, ticket: &Ticket, cookie: &str) -> Result<Url, Stop> {
    let oauth_state = ticket.state_for(cookie);
    let advance = |record: &mut Record| {
        let now = context.now();
        if let Some(earlier) = attempts::find(&record.state, oauth_state.as_str(), now)
            && let Stage::Launched { plan, .. } = &earlier.stage
        {
            return Ok(plan.provider_url.clone());
        }
        let attempt = attempts::take(&mut record.state, ticket.as_str(), now).ok_or(Stop::NoAttempt)?;
        let Stage::Opened(plan) = attempt.stage else {
            return Err(Stop::NoAttempt);
        };
        let provider_url = plan.provider_url.clone();
        record.state.attempts.push(Attempt {
            key: digest(oauth_state.as_str()),
            until: attempt.until,
            stage: Stage::Launched {
                plan,
                browser: digest(cookie),
            },
        });
        Ok(provider_url)
    };
    let mut provider_url = context.vault.update(ticket.connection_id(), advance).await?;
    provider_url
        .query_pairs_mut()
        .append_pair("state", oauth_state.as_str());
    Ok(provider_url)
}

/// Spends the attempt that `oauth_state` names, if `cookie` shows that this is the browser that launched it.
pub(super) async fn come_back(context: &Context, oauth_state: &Ticket, cookie: Option<&str>) -> Result<Visit, Stop> {
    let spend = |record: &mut Record| {
        let attempt = attempts::take(&mut record.state, oauth_state.as_str(), context.now()).ok_or(Stop::NoAttempt)?;
        let Stage::Launched { plan, browser } = attempt.stage else {
            return Err(Stop::NoAttempt);
        };
        if cookie.map(digest) != Some(browser) {
            return Err(Stop::OtherBrowser);
        }
        Ok(Visit {
            connection: record.connection.clone(),
            plan,
        })
    };
    context.vault.update(oauth_state.connection_id(), spend).await
}

/// Gets the grant from the provider and stores it unused. Gives the code with which the backend confirms it.
pub(super) async fn exchange(
    context: &Context,
    visit: &Visit,
    query: &BTreeMap<String, String>,
) -> Result<String, SchemeError> {
    let connection = &visit.connection;
    let manifest = context.manifest(connection).await?;
    let asked_at = context.now();
    let finishing = context
        .consent(connection)?
        .finish(&manifest, &visit.plan.secret, query);
    let outcome = context.ask_provider(connection, "code exchange", finishing).await;
    if matches!(outcome, Err(SchemeError::Forgotten)) {
        context.forget_clients(connection).await;
    }
    let grant = outcome?;

    let code = unguessable();
    let stage = Stage::Granted(Held::new(grant.clone(), asked_at));
    if let Err(error) = attempts::add(context, &connection.id, &code, stage).await {
        tracing::warn!(
            connection = connection.id,
            cause = error.detail(),
            "a consent was not stored"
        );
        if error.kind() == ErrorKind::NotFound {
            // The connection has been deleted meanwhile, so nobody else could revoke this grant.
            context.revoke(connection, &manifest, &grant).await;
        }
        return Err(SchemeError::Refused("the consent could not be stored".into()));
    }
    Ok(code)
}
