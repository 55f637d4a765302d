//! The MCP calls that the benchmark makes, and how to tell that an answer is right.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};
use xtask::Outcome;

use super::{
    backends::{CUSTOMERS, ITEM_ENTRIES, TENANTS},
    connection::Connection,
};

/// This text occurs once for each order in an answer, and not in the SQL that some contenders repeat there.
pub(super) const ORDER_MARKER: &str = "created_at\\\"";
/// The columns that every form of `orders` reads.
pub(super) const ORDER_COLUMNS: [&str; 4] = ["id", "status", "total", "created_at"];
/// Each customer has this many orders. `bench/calls.lua` knows a call for a customer's orders by this count too.
const ORDERS: usize = 20;
/// This many different calls reach most of a table's customers.
const CALLS: usize = 50_000;

/// One POST to a contender's MCP endpoint.
#[derive(Clone)]
pub(super) struct Request {
    /// The peers run without authentication, and get no token.
    pub(super) token: Option<String>,
    pub(super) body: String,
}

impl Request {
    /// A call of one of Porthole's tools.
    pub(super) fn call(token: &str, tool: &str, arguments: &Value) -> Self {
        Self {
            token: Some(token.into()),
            body: call_body(1, tool, arguments),
        }
    }

    /// Sends it on a new connection, and gives the body of the answer.
    pub(super) fn send(&self, url: &str) -> Outcome<String> {
        let host = url.trim_start_matches("http://").trim_end_matches("/mcp");
        let mut stream = TcpStream::connect(host)?;
        let request = format!(
            "POST /mcp HTTP/1.0\r\nHost: {host}\r\n{}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
            self.headers(),
            self.body.len(),
            self.body
        );
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let (_head, body) = answer.split_once("\r\n\r\n").ok_or("the answer has no body")?;
        Ok(body.into())
    }

    /// The headers that MCP needs, each with its line break.
    fn headers(&self) -> String {
        let always = "Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2025-11-25\r\n";
        match &self.token {
            Some(token) => format!("Authorization: Bearer {token}\r\n{always}"),
            None => always.into(),
        }
    }
}

/// How a contender learns which tenant is calling.
#[derive(Clone, Copy)]
pub(super) enum Tenancy<'a> {
    /// From a token, as Porthole does. There is one for each tenant, in order.
    Tokens(&'a [String]),
    /// From an argument, if the tool needs it at all. The peers work this way.
    Argument,
}

impl Tenancy<'_> {
    fn token(self, tenant_index: usize) -> Option<String> {
        match self {
            Self::Tokens(tokens) => Some(tokens[tenant_index].clone()),
            Self::Argument => None,
        }
    }
}

/// Requests to send in turn. An answer is right if `marker` occurs in it exactly `count` times.
pub(super) struct Work {
    pub(super) marker: &'static str,
    pub(super) count: usize,
    pub(super) requests: Vec<Request>,
}

impl Work {
    /// Calls of the tool `orders`, for the customers in the table of that name.
    pub(super) fn orders(tenancy: Tenancy<'_>) -> Self {
        Self::orders_in(tenancy, TENANTS, CUSTOMERS, |_| "orders".into())
    }

    /// Calls that each read one customer's orders, from a table with this many tenants and customers for each. `tool`
    /// gives the tool's name for a call's number.
    pub(super) fn orders_in(
        tenancy: Tenancy<'_>,
        tenants: usize,
        customers: usize,
        tool: impl Fn(usize) -> String,
    ) -> Self {
        let arguments = |tenant, customer| match tenancy {
            Tenancy::Tokens(_) => json!({ "customer_id": customer }),
            Tenancy::Argument => json!({ "tenant_id": tenant, "customer_id": customer }),
        };
        Self::for_each_customer(tenancy, tenants, customers, tool, arguments)
    }

    /// The same reads through the tool `query`, from a table `orders` with this many customers for each tenant.
    pub(super) fn query(tokens: &[String], customers: usize, select: &[&str]) -> Self {
        let arguments = |_, customer: usize| {
            let filter = json!({ "field": "customer_id", "op": "=", "value": customer.to_string() });
            json!({ "table": "orders", "select": select, "filters": [filter], "order_by": ["id"] })
        };
        Self::for_each_customer(
            Tenancy::Tokens(tokens),
            TENANTS,
            customers,
            |_| "query".into(),
            arguments,
        )
    }

    /// `arguments` gives a call's arguments for a tenant and a customer.
    fn for_each_customer(
        tenancy: Tenancy<'_>,
        tenants: usize,
        customers: usize,
        tool: impl Fn(usize) -> String,
        arguments: impl Fn(usize, usize) -> Value,
    ) -> Self {
        let all_customers = tenants * customers;
        let mut requests = Vec::new();
        for number in 0..CALLS.min(all_customers) {
            // A prime multiplier visits the customers in a scattered order.
            let index = number * 7_919 % all_customers;
            let tenant_index = index % tenants;
            let customer = index / tenants + 1;
            let arguments = arguments(tenant_index + 1, customer);
            // The request's id is the id of this customer's first order, so that wrk can tell whose rows it got.
            let first_order = if index == 0 { all_customers } else { index };
            requests.push(Request {
                token: tenancy.token(tenant_index),
                body: call_body(first_order, &tool(number), &arguments),
            });
        }
        Self {
            marker: ORDER_MARKER,
            count: ORDERS,
            requests,
        }
    }

    /// A call of the tool `item` for each tenant.
    pub(super) fn item(tenancy: Tenancy<'_>) -> Self {
        Self::item_from(tenancy, "item")
    }

    /// The same for a tool of another name.
    pub(super) fn item_from(tenancy: Tenancy<'_>, tool: &str) -> Self {
        let request = |tenant_index| Request {
            token: tenancy.token(tenant_index),
            body: call_body(1, tool, &json!({})),
        };
        Self {
            marker: "SKU-",
            count: ITEM_ENTRIES,
            requests: (0..TENANTS).map(request).collect(),
        }
    }

    /// Sends the first request, and checks its answer.
    pub(super) fn once(&self, url: &str) -> Outcome {
        self.check(&self.requests[0].send(url)?)
    }

    /// Makes this many calls, one after another on one connection, and checks each answer.
    pub(super) fn repeat(&self, url: &str, calls: usize) -> Outcome {
        let mut connection = Connection::open(url)?;
        for request in self.requests.iter().cycle().take(calls) {
            let reply = connection.post("/mcp", &request.headers(), &request.body)?;
            self.check(&reply.text)?;
        }
        Ok(())
    }

    /// Checks an answer as `bench/calls.lua` does.
    pub(super) fn check(&self, answer: &str) -> Outcome {
        let is_theirs = self.count != ORDERS || number_after(answer, "\"id\":") == number_after(answer, "id\\\":");
        if answer.matches(self.marker).count() != self.count || !is_theirs {
            return Err(format!("a wrong answer: {answer:.500}").into());
        }
        Ok(())
    }
}

/// The first run of digits that follows `label`.
fn number_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(label)?;
    let mut runs = rest.split(|character: char| !character.is_ascii_digit());
    runs.find(|digits| !digits.is_empty())
}

/// The JSON-RPC request for a `tools/call`.
pub(super) fn call_body(id: usize, tool: &str, arguments: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": { "name": tool, "arguments": arguments } })
        .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(id: usize, first_order: usize, rows: usize) -> String {
        let rows: Vec<Value> = (0..rows)
            .map(|n| json!({ "id": first_order + n, "created_at": "" }))
            .collect();
        json!({ "id": id, "result": { "text": json!({ "rows": rows }).to_string() } }).to_string()
    }

    #[test]
    fn an_answer_is_wrong_with_another_customer_s_orders_or_too_few() {
        let work = Work::orders_in(Tenancy::Argument, 1, 1, |_| "orders".into());
        work.check(&answer(7, 7, ORDERS)).unwrap();
        work.check(&answer(7, 70, ORDERS)).unwrap_err();
        work.check(&answer(7, 7, ORDERS - 1)).unwrap_err();
    }
}
