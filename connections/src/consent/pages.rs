//! The routes that a browser passes through.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    extract::{Path, RawQuery, State, rejection::PathRejection},
    response::{AppendHeaders, IntoResponse, IntoResponseParts, Response},
    routing::get,
};
use connector_core::{Error, catalog::Manifest, connection::SchemeError};
use http::{
    HeaderMap, StatusCode,
    header::{CACHE_CONTROL, COOKIE, SET_COOKIE},
};
use url::{Url, form_urlencoded};

use super::{
    attempts::LIFE,
    browser::{self, Stop, Visit},
    html::{Fact, FormTargets, Page, redirect},
    ticket::Ticket,
};
use crate::{context::Context, settings::Settings, state::unguessable};

type TicketPath = Result<Path<String>, PathRejection>;

pub(crate) fn router(context: Arc<Context>) -> Router {
    Router::new()
        .route("/oauth/launch/{ticket}", get(preview).post(launch))
        .route("/oauth/callback", get(callback))
        .route("/oauth/client.json", get(client_document))
        .with_state(context)
}

async fn preview(
    State(context): State<Arc<Context>>,
    ticket: TicketPath,
    headers: HeaderMap,
) -> Result<Response, Stop> {
    let ticket = read_ticket(ticket)?;
    let visit = browser::preview(&context, &ticket).await?;
    let manifest = context.manifest(&visit.connection).await?;
    let page = Page::new(StatusCode::OK, &format!("Connect {}", manifest.name))
        .with_facts(&facts(&visit, &manifest))
        .with_text("An AI agent will be able to use this account. Go on only if you asked for this yourself.")
        .with_buttons(form_targets(&context.settings, &visit));
    // The cookie is set before the button is pressed, so that both requests of a double click carry it.
    let cookie = cookie_or_new(&context.settings, &ticket, &headers);
    Ok((set_cookie(&context.settings, &ticket, &cookie, LIFE.as_secs()), page).into_response())
}

/// What the user is told before they go on.
fn facts(visit: &Visit, manifest: &Manifest) -> Vec<Fact> {
    let used_by = match &visit.connection.subject {
        Some(subject) => subject.as_str(),
        None => "Everyone in the tenant",
    };
    let mut scopes = visit.plan.scopes.clone();
    if scopes.is_empty() {
        scopes.push("Those that the provider shows next".into());
    }
    let mut facts = vec![
        Fact::new("Connector", &manifest.name),
        Fact::new("Tenant", visit.connection.tenant.as_str()),
        Fact::new("Used by", used_by),
        Fact {
            name: "Scopes",
            values: scopes,
        },
        Fact::new("Sign in at", visit.plan.provider_url.authority()),
    ];
    // A tenant can give its own connector any name, so the user is also told who gets the token.
    if Manifest::is_custom_id(&manifest.id)
        && let Ok(server) = Url::parse(&manifest.endpoints.mcp)
    {
        facts.push(Fact::new("Custom server", server.host_str().unwrap_or_default()));
    }
    facts
}

fn form_targets(settings: &Settings, visit: &Visit) -> FormTargets {
    let is_http = |url: &Url| url.scheme() == "http";
    let plan = &visit.plan;
    if is_http(&plan.provider_url) || is_http(&settings.public_url) || plan.return_url.as_ref().is_some_and(is_http) {
        FormTargets::HttpsAndHttp
    } else {
        FormTargets::Https
    }
}

async fn launch(
    State(context): State<Arc<Context>>,
    ticket: TicketPath,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Stop> {
    let ticket = read_ticket(ticket)?;
    // Another site must not press the button for a user who never saw the page.
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
        let page = Page::new(StatusCode::FORBIDDEN, "Open the link yourself")
            .with_text("Another site tried to start this for you. Nothing was connected.");
        return Ok(page.into_response());
    }
    if query.as_deref() == Some("cancel") {
        let visit = browser::cancel(&context, &ticket).await?;
        let delete_cookie = set_cookie(&context.settings, &ticket, "", 0);
        return Ok((delete_cookie, ending(visit, &Err(SchemeError::Denied))).into_response());
    }
    let cookie = cookie_or_new(&context.settings, &ticket, &headers);
    let provider_url = browser::launch(&context, &ticket, &cookie).await?;
    let cookie_header = set_cookie(&context.settings, &ticket, &cookie, LIFE.as_secs());
    Ok((cookie_header, redirect(&provider_url)).into_response())
}

async fn callback(
    State(context): State<Arc<Context>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Stop> {
    let query = query.unwrap_or_default();
    let query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    // The provider's code works once, so a browser that goes away must not cut the exchange short.
    let finished = context.tasks.spawn(finish(context.clone(), query, headers));
    finished.await.map_err(Error::internal)?
}

async fn finish(context: Arc<Context>, query: BTreeMap<String, String>, headers: HeaderMap) -> Result<Response, Stop> {
    let oauth_state = Ticket::received(query.get("state").cloned().unwrap_or_default());
    let cookie = read_cookie(&context.settings, &oauth_state, &headers);
    let visit = browser::come_back(&context, &oauth_state, cookie).await?;
    let outcome = browser::exchange(&context, &visit, &query).await;
    let delete_cookie = set_cookie(&context.settings, &oauth_state, "", 0);
    Ok((delete_cookie, ending(visit, &outcome)).into_response())
}

/// Where the browser ends up, with the code that confirms the consent or the reason that there is none.
fn ending(visit: Visit, outcome: &Result<String, SchemeError>) -> Response {
    match visit.plan.return_url {
        Some(return_url) => back_to_application(return_url, &visit.connection.id, outcome),
        None => last_page(outcome).into_response(),
    }
}

fn back_to_application(mut url: Url, connection_id: &str, outcome: &Result<String, SchemeError>) -> Response {
    let (name, value) = match outcome {
        Ok(code) => ("code", code.as_str()),
        Err(SchemeError::Denied) => ("error", "access_denied"),
        Err(_) => ("error", "consent_failed"),
    };
    url.query_pairs_mut()
        .append_pair("connection_id", connection_id)
        .append_pair(name, value);
    if let Err(cause) = outcome
        && !matches!(cause, SchemeError::Denied)
    {
        url.query_pairs_mut()
            .append_pair("error_description", &cause.to_string());
    }
    redirect(&url)
}

/// Where a consent without a `return_url` ends.
fn last_page(outcome: &Result<String, SchemeError>) -> Page {
    match outcome {
        Ok(code) => Page::new(StatusCode::OK, "One more step")
            .with_text("Enter this code in the application where you began. It works once, for ten minutes.")
            .with_code(code)
            .with_text("Do not send it to anyone who asks for it: that would connect your account for them."),
        Err(SchemeError::Denied) => {
            Page::new(StatusCode::OK, "Nothing was connected").with_text("Access was denied. You can close this page.")
        }
        Err(error) => Page::new(StatusCode::BAD_GATEWAY, "Nothing was connected")
            .with_text(&format!("It failed because {error}. Start again from the application.")),
    }
}

async fn client_document(State(context): State<Arc<Context>>) -> Response {
    match context.schemes.iter().find_map(|scheme| scheme.consent()) {
        Some(consent) => {
            let document = Json(consent.client_document(&context.settings.site()));
            ([(CACHE_CONTROL, "public, max-age=3600")], document).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

impl IntoResponse for Stop {
    fn into_response(self) -> Response {
        let page = match self {
            Self::NoAttempt => Page::new(StatusCode::GONE, "This link no longer works")
                .with_text("It has been used, or is over ten minutes old. Start again from the application."),
            Self::OtherBrowser => Page::new(StatusCode::FORBIDDEN, "This is not the browser that began").with_text(
                "Nothing was connected. Start again from the application, in one browser that allows cookies.",
            ),
            Self::Fault(error) => {
                tracing::error!(cause = error.detail(), "a consent page failed");
                Page::new(StatusCode::SERVICE_UNAVAILABLE, "This does not work right now")
                    .with_text("Nothing was connected. Try again in a moment.")
            }
        };
        page.into_response()
    }
}

fn read_ticket(path: TicketPath) -> Result<Ticket, Stop> {
    let Path(text) = path.map_err(|_| Stop::NoAttempt)?;
    Ok(Ticket::received(text))
}

fn cookie_or_new(settings: &Settings, ticket: &Ticket, headers: &HeaderMap) -> String {
    read_cookie(settings, ticket, headers).map_or_else(unguessable, String::from)
}

fn read_cookie<'a>(settings: &Settings, ticket: &Ticket, headers: &'a HeaderMap) -> Option<&'a str> {
    let prefix = format!("{}=", cookie_name(settings, ticket));
    // The lines are split as bytes, since some other application's cookie on this host may not be ASCII.
    let lines = headers.get_all(COOKIE).iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut readable = cookies.filter_map(|cookie| str::from_utf8(cookie).ok());
    let value = readable.find_map(|cookie| cookie.trim().strip_prefix(&prefix));
    value.filter(|value| !value.is_empty())
}

/// The cookie is `Lax` and not `Strict`, since the browser comes back from the provider's site.
fn set_cookie(settings: &Settings, ticket: &Ticket, value: &str, seconds: u64) -> impl IntoResponseParts + use<> {
    let secure = if is_secure(settings) { "; Secure" } else { "" };
    let name = cookie_name(settings, ticket);
    AppendHeaders([(
        SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"),
    )])
}

/// Each attempt has its own cookie, so that two tabs do not undo each other. The prefix `__Host-` keeps a sibling domain
/// from setting it.
fn cookie_name(settings: &Settings, ticket: &Ticket) -> String {
    let prefix = if is_secure(settings) { "__Host-" } else { "" };
    format!("{prefix}porthole-consent-{}", ticket.label())
}

fn is_secure(settings: &Settings) -> bool {
    settings.public_url.scheme() == "https"
}
