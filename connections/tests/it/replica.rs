//! One process's parts, wired as the binary wires them, and the backend, browser and agent that use it.

use std::{
    ops::Deref,
    sync::{Arc, Mutex},
};

use axum::body::to_bytes;
use catalog_store::Store;
use connections::{Bearer, Connections, NoAuth, Settings, Setup};
use connector_core::{
    Caller, Keyring, Record, TenantId, Toolbox,
    catalog::CatalogStore,
    connection::{Approval, Connection, ConnectionError, ConnectionService, NewConnection, Status},
    http::Transport,
    lock,
};
use connector_mcp::ConnectionClient;
use connector_oauth::AuthorizationCode;
use http::{HeaderMap, Request};
use serde_json::{Value, json};
use tower_service::Service;
use url::Url;

pub(crate) struct Replica {
    pub(crate) connections: Connections,
    pub(crate) store: Arc<Store>,
    pub(crate) toolbox: Toolbox,
    pub(crate) audit: Arc<Mutex<Vec<String>>>,
}

pub(crate) struct Page {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
}

impl Replica {
    pub(crate) fn new(store: Store, transport: Arc<dyn Transport>, keyring: Keyring, settings: Settings) -> Self {
        let store = Arc::new(store);
        let connections = Connections::new(Setup {
            store: store.clone(),
            catalog: store.clone(),
            keyring,
            schemes: vec![
                Arc::new(NoAuth),
                Arc::new(Bearer),
                Arc::new(AuthorizationCode::new(transport.clone())),
            ],
            transport,
            upstream: Arc::new(ConnectionClient),
            settings,
        });
        let audit: Arc<Mutex<Vec<String>>> = Arc::default();
        let records = audit.clone();
        let record = move |record: &Record<'_>| {
            lock(&records).push(format!("{} {} {:?}", record.tool, record.outcome(), record.error));
        };
        Self {
            toolbox: Toolbox::new(connections.clone(), record),
            connections,
            store,
            audit,
        }
    }

    /// Saves a custom connector of `tenant`.
    pub(crate) async fn define(&self, tenant: &TenantId, manifest: Value) {
        self.store
            .save(tenant, &serde_json::from_value(manifest).unwrap())
            .await
            .unwrap();
    }

    /// `createConnection`, with the body that the REST API takes.
    pub(crate) async fn add(&self, tenant: &TenantId, body: Value) -> Result<Connection, ConnectionError> {
        let new = NewConnection {
            connector_id: body["connector_id"].as_str().unwrap_or("example").into(),
            scheme: body["scheme"].as_str().unwrap_or("oauth2_code").into(),
            subject: body["subject"].as_str().map(|subject| subject.parse().unwrap()),
            inputs: serde_json::from_value(body["inputs"].clone()).unwrap_or_default(),
            credentials: serde_json::from_value(body["credentials"].clone()).unwrap_or_default(),
            ..NewConnection::default()
        };
        self.create(tenant, new).await
    }

    /// An OAuth connection that has been consented to, confirmed and approved.
    pub(crate) async fn connect(&self, body: Value) -> Connection {
        let connection = self.add(&acme(), body).await.unwrap();
        self.reconnect(&connection).await.unwrap();
        self.approve_all(&connection).await;
        connection
    }

    pub(crate) async fn reconnect(&self, connection: &Connection) -> Result<Connection, ConnectionError> {
        let code = self.consent(connection).await;
        self.confirm(&connection.tenant, &connection.id, &code, connection.subject.as_ref())
            .await
    }

    /// Goes from the launch URL to the code.
    pub(crate) async fn consent(&self, connection: &Connection) -> String {
        let launched = self.browse("POST", &self.launch_url(connection).await, &[]).await;
        self.come_back(&launched, "code=c").await.param("code")
    }

    pub(crate) async fn launch_url(&self, connection: &Connection) -> String {
        let return_url = Some("https://app.test/done?tab=1");
        self.authorize(&connection.tenant, &connection.id, return_url)
            .await
            .unwrap()
            .launch_url
    }

    pub(crate) async fn come_back(&self, launched: &Page, query: &str) -> Page {
        self.browse("GET", &launched.callback(query), &[("cookie", &launched.cookie())])
            .await
    }

    pub(crate) async fn browse(&self, method: &str, url: &str, headers: &[(&str, &str)]) -> Page {
        let request = Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |request, (name, value)| {
            request.header(*name, value.as_bytes())
        });
        let response = self
            .router()
            .call(request.body(axum::body::Body::empty()).unwrap())
            .await
            .unwrap();
        let (head, body) = response.into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        Page {
            status: head.status.as_u16(),
            headers: head.headers,
            text,
        }
    }

    pub(crate) async fn offers(&self, connection: &Connection) -> Result<Vec<Approval>, ConnectionError> {
        let offered = self.tools(&connection.tenant, &connection.id).await?.into_iter();
        Ok(offered
            .map(|tool| Approval::new(tool.definition.name, tool.digest))
            .collect())
    }

    pub(crate) async fn approve_all(&self, connection: &Connection) {
        let offers = self.offers(connection).await.unwrap();
        self.approve(&connection.tenant, &connection.connector_id, offers)
            .await
            .unwrap();
    }

    pub(crate) async fn status(&self, connection: &Connection) -> Status {
        self.get(&connection.tenant, &connection.id).await.unwrap().status
    }

    /// Calls `example__search`, and gives the token that reached the server, or the error's kind.
    pub(crate) async fn search_as(&self, caller: &Caller) -> String {
        match self.toolbox.call(caller, "example__search", json!({})).await {
            Ok(text) => text.split(' ').next().unwrap().to_owned(),
            Err(error) => error.kind().as_str().to_owned(),
        }
    }

    pub(crate) async fn search(&self) -> String {
        self.search_as(&Caller::new(acme())).await
    }

    pub(crate) async fn names(&self, caller: &Caller) -> Vec<String> {
        self.toolbox
            .list(caller)
            .await
            .unwrap()
            .iter()
            .map(|tool| tool.name().to_owned())
            .collect()
    }
}

impl Deref for Replica {
    type Target = Connections;

    fn deref(&self) -> &Connections {
        &self.connections
    }
}

impl Page {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// A parameter of the URL that this redirects to.
    pub(crate) fn param(&self, name: &str) -> String {
        let location = Url::parse(self.header("location")).unwrap();
        location.query_pairs().find(|(key, _)| key == name).unwrap().1.into()
    }

    pub(crate) fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().to_owned()
    }

    /// Where the provider would send the browser back to.
    pub(crate) fn callback(&self, query: &str) -> String {
        format!("{}?state={}&{query}", self.param("redirect_uri"), self.param("state"))
    }
}

pub(crate) fn acme() -> TenantId {
    "acme".parse().unwrap()
}

pub(crate) fn user(subject: &str) -> Caller {
    Caller::new(acme()).with_subject(subject.parse::<connector_core::Subject>().unwrap())
}
