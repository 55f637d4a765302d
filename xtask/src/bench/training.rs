//! The calls from which a profile-guided build learns what Porthole runs most.
//!
//! Whoever builds the packages runs this, so it needs only PostgreSQL and Python, and neither nginx nor wrk. Every answer is
//! checked, because a profile of failing calls would make the wrong code fast.

use std::{fs, path::Path, process::Command, thread::scope};

use serde_json::json;
use xtask::{Outcome, Server, free_port, read};

use super::{
    backends::{Bench, TENANTS, item_json},
    gateways::{
        Config, Gateway, PROXIED_TOOL, QUERY_TOOL, both_tools, declared_source, far_source, orders_tool, start_upstream,
    },
    options::Pace,
    work::{ORDER_COLUMNS, Request, Tenancy, Work},
};

const CUSTOMERS: usize = 20;
const STARTS: usize = 10;
/// There are more clients than database connections, so that some calls wait for one.
const CLIENTS: usize = 24;
/// Each of those clients makes this many calls of each kind.
const CALLS: usize = 200;

/// Answers every GET with the same JSON: `PORT BODY`.
const WEB_SERVER: &str = "
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    wbufsize = -1

    def do_GET(self):
        self.send_response_only(200)
        self.send_header('Content-Type', 'application/json')
        self.send_header('Content-Length', str(len(sys.argv[2])))
        self.end_headers()
        self.wfile.write(sys.argv[2].encode())

ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(('127.0.0.1', int(sys.argv[1])), Handler).serve_forever()
";

/// Runs the training on `binary`. Each of its processes ends in good order, which is when it writes its counts.
pub(crate) fn train(binary: &Path) -> Outcome {
    let binary = fs::canonicalize(binary).map_err(|error| format!("{}: {error}", binary.display()))?;
    let port = free_port()?;
    let mut web_server = Command::new("python3");
    web_server.args(["-c", WEB_SERVER, &port.to_string(), &item_json()]);
    let api = Server::http(web_server, port)?;
    let bench = Bench::with(binary, Pace::default(), Server::plain_postgres(&[])?, api)?;
    bench.create_orders("orders", TENANTS, CUSTOMERS)?;
    create_sqlite_orders(&bench)?;

    let upstream = start_upstream(&bench)?;
    let in_file = orders_tool("in_file", "orders").replace("source: shop", "source: file");
    let tools = [&both_tools(), QUERY_TOOL, PROXIED_TOOL, &in_file].concat();
    let file_source = "  file: { database: 'sqlite:orders.db' }\n";
    let sources = [&declared_source(&bench), &far_source(&bench, &upstream), file_source].concat();
    let config = Config::new(tools).with_sources(sources).with_lock_file();

    let tenancy = Tenancy::Tokens(&bench.tokens);
    let orders = |tool: &str| Work::orders_in(tenancy, TENANTS, CUSTOMERS, |_| tool.into());
    let common = [
        orders("orders"),
        orders("in_file"),
        Work::query(&bench.tokens, CUSTOMERS, &ORDER_COLUMNS),
        Work::item(tenancy),
        Work::item_from(tenancy, "proxied"),
    ];
    for _ in 0..STARTS {
        Gateway::porthole(&bench, &config, &common[0])?.stop()?;
    }
    let gateway = Gateway::porthole(&bench, &config, &common[0])?;
    for work in &common {
        work.repeat(&gateway.url, CALLS)?;
        call_from_all_clients(&gateway, work)?;
    }
    for work in rarer_calls(&bench) {
        work.repeat(&gateway.url, CALLS)?;
    }
    gateway.stop()?;
    upstream.stop()
}

fn create_sqlite_orders(bench: &Bench) -> Outcome {
    let rows = TENANTS * CUSTOMERS * 20;
    let statements = format!(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant_id INT, customer_id INT, status TEXT, total REAL, created_at TEXT);
         WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
           INSERT INTO orders SELECT n, 1 + n % {TENANTS}, 1 + n / {TENANTS} % {CUSTOMERS}, 'paid', n / 100.0,
             datetime('2026-01-01', n || ' seconds') FROM numbers;
         CREATE INDEX by_customer ON orders (tenant_id, customer_id, id)"
    );
    let script = "import sqlite3, sys; sqlite3.connect('orders.db').executescript(sys.argv[1])";
    let mut python = Command::new("python3");
    read(python.args(["-c", script, &statements]).current_dir(bench.folder()))?;
    Ok(())
}

fn call_from_all_clients(gateway: &Gateway, work: &Work) -> Outcome {
    scope(|threads| {
        let start_client = |_| threads.spawn(|| work.repeat(&gateway.url, CALLS));
        let clients: Vec<_> = (0..CLIENTS).map(start_client).collect();
        for client in clients {
            client.join().map_err(|_| "a client failed")??;
        }
        Ok(())
    })
}

/// What agents also do often enough that it should not be compiled as if it never ran.
fn rarer_calls(bench: &Bench) -> [Work; 4] {
    let token = &bench.tokens[0];
    let work = |request, marker| Work {
        marker,
        count: 1,
        requests: vec![request],
    };
    let listing = Request {
        token: Some(token.clone()),
        body: json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }).to_string(),
    };
    let totals = json!({ "table": "orders", "select": ["status", "count(id) as orders", "sum(total)"] });
    [
        work(listing, "\"in_file\""),
        work(Request::call(token, "orders", &json!({})), "next_cursor"),
        work(Request::call(token, "query", &totals), "shipped"),
        work(
            Request::call(token, "orders", &json!({ "customer_id": "x" })),
            "\"isError\":true",
        ),
    ]
}
