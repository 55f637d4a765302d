//! The three ways to get an answer: Porthole over MCP, SLayer over its REST API, and SQL through a driver.

use std::process::Command;

use serde_json::{Value, json};
use xtask::{Outcome, Server, free_port, read};

use super::{
    desk::{Desk, Tenant},
    files::{file, python},
    rows::{Answer, Rows},
    sql_client::SqlClient,
    twelve::Query,
};
use crate::bench::{
    backends::{Bench, SECRET},
    connection::Connection,
    gateways::{Config, Gateway},
    work::{Request, Work, call_body},
};

/// One query for one tenant, ready to be run again and again.
pub(super) struct Contender<'a> {
    pub(super) name: &'static str,
    pub(super) call: Box<dyn FnMut() -> Outcome<Answer> + 'a>,
}

pub(super) struct Porthole {
    gateway: Gateway,
}

impl Porthole {
    pub(super) fn start(bench: &Bench, desk: &Desk) -> Outcome<Self> {
        let first = Work {
            marker: "Inbox ",
            count: 10,
            requests: vec![Request::call(&bench.tokens[0], "query", &json!({ "table": "inboxes" }))],
        };
        let config = Config::new("  query: { source: desk, query: all }").with_sources(desk.source()?);
        let gateway = Gateway::porthole(bench, &config, &first)?;
        Ok(Self { gateway })
    }

    pub(super) fn ask(&self, query: &Query, tenant: Tenant) -> Outcome<Contender<'_>> {
        // The label of the call's block names the scope that it is made with.
        let scope = if query.block("json member").is_ok() {
            "member"
        } else {
            "admin"
        };
        let arguments = query.block(&format!("json {scope}"))?;
        let headers = format!(
            "Authorization: Bearer {}\r\nAccept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2025-11-25\r\n",
            token(tenant, scope)?
        );
        let request = call_body(1, "query", &serde_json::from_str(arguments)?);
        let mut connection = Connection::open(&self.gateway.url)?;
        let call = move || {
            let reply = connection.post("/mcp", &headers, &request)?;
            let body: Value = reply.text.parse()?;
            let page = body["result"]["content"][0]["text"]
                .as_str()
                .and_then(|text| text.parse().ok());
            let page = page.ok_or_else(|| format!("Porthole answers {body}"))?;
            Ok(Answer {
                rows: Rows::of(page, "rows")?,
                ms: reply.ms,
            })
        };
        Ok(Contender {
            name: "Porthole",
            call: Box::new(call),
        })
    }
}

fn token(tenant: Tenant, scope: &str) -> Outcome<String> {
    let script = "import jwt, json, sys, time; now = int(time.time()); \
                  print(jwt.encode(json.loads(sys.argv[1]) | {'iat': now, 'exp': now + 3600}, sys.argv[2]))";
    let claims = json!({ "aud": "porthole", "tenant": tenant.id, "sub": tenant.user().to_string(), "scope": scope });
    let mut command = Command::new(crate::integration::python()?);
    let printed = read(command.args(["-c", script, &claims.to_string(), SECRET]))?;
    Ok(printed.trim().into())
}

pub(super) struct Slayer {
    server: Server,
}

impl Slayer {
    pub(super) fn start(bench: &Bench, desk: &Desk) -> Outcome<Self> {
        let port = free_port()?;
        let mut command = Command::new(python()?.with_file_name("slayer"));
        command.args(["serve", "--host=127.0.0.1", &format!("--port={port}"), "--storage"]);
        command
            .arg(bench.folder().join(format!("slayer-{}", desk.engine.key())))
            .env("DO_NOT_TRACK", "1");
        let server = Server::http(command, port)?;
        let mut connection = Connection::open(server.url())?;
        let source = json!({ "name": "desk", "type": desk.engine.key(), "connection_string": desk.sqlalchemy_url() });
        connection.post("/datasources", "", &source.to_string())?;
        for model in serde_json::from_str::<Vec<Value>>(&file("slayer-models.json")?)? {
            connection.post("/models", "", &model.to_string())?;
        }
        Ok(Self { server })
    }

    pub(super) fn ask(&self, query: &Query, tenant: Tenant) -> Outcome<Contender<'_>> {
        let request = tenant.fill_in(query.block("json slayer")?);
        let mut connection = Connection::open(self.server.url())?;
        let call = move || {
            let reply = connection.post("/query", "", &request)?;
            Ok(Answer {
                rows: Rows::of(reply.text.parse()?, "data")?,
                ms: reply.ms,
            })
        };
        Ok(Contender {
            name: "SLayer",
            call: Box::new(call),
        })
    }
}

/// A statement of hand-written SQL as a contender.
pub(super) fn ask_in_sql<'a>(client: &'a SqlClient, statement: &str, tenant: Tenant) -> Contender<'a> {
    let statement = tenant.fill_in(statement);
    Contender {
        name: "Other SQL",
        call: Box::new(move || client.run(&statement)),
    }
}
