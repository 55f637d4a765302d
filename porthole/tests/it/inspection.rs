//! The operations that look behind the tools, and the preconditions that keep a write from undoing another.

use serde_json::{Value, json};

use crate::{
    fixture::{Answer, Project, Running, until},
    tables::desk,
};

const TOOLS: &str = "
  query: { source: desk, query: all, scopes: [ask], timeout: 5s }
  narrow: { source: desk, query: [conversations], limit: 5 }
  hushed: { source: desk, description: d, table: contacts, columns: [id], where: { name: ['${HUSHED}', 'O''Neil'] } }
";
const INSPECTOR: &str = "1 --server --scope porthole:inspect --scope ask --scope admin";

/// The secret is also a part of a description in the file.
async fn served() -> (Project, Running) {
    let project = desk(|config| config.to_owned() + TOOLS)
        .await
        .with("HUSHED", "Null while");
    let server = project.serve().await;
    (project, server)
}

#[tokio::test]
async fn only_a_server_token_with_the_scope_looks_behind_the_tools() {
    let (project, server) = served().await;
    let call = json!({ "name": "query", "arguments": { "table": "contacts", "select": ["id"] } });
    let [inspector, backend, agent] = [
        INSPECTOR,
        "1 --server --scope ask",
        "1 --scope porthole:inspect --scope ask",
    ]
    .map(|who| project.token(who));
    for (line, body) in [
        ("GET /v1/agents/tables", &Value::Null),
        ("GET /v1/agents/tools", &Value::Null),
        ("POST /v1/agents/inspections", &call),
        ("POST /v1/agents/drafts", &call),
    ] {
        for (token, status) in [(&inspector, 200), (&backend, 403), (&agent, 403)] {
            assert_eq!(server.api(token, line, body.clone()).await.status, status, "{line}");
        }
    }
    let session = async |token| server.api(token, "GET /v1/agents/session", Value::Null).await;
    assert_eq!(session(&agent).await.status, 403);
    assert_eq!(
        session(&backend).await.json,
        json!({ "tenant": "1", "subject": null, "scopes": ["ask"] })
    );
    assert_eq!(session(&inspector).await.json["config"]["withheld"], json!([]));
}

#[tokio::test]
async fn an_inspected_call_is_authorized_and_audited_and_shows_no_secret() {
    let (project, server) = served().await;
    let inspect = async |who, name| {
        let call = json!({ "name": name });
        server
            .api(&project.token(who), "POST /v1/agents/inspections", call)
            .await
    };
    let answer = inspect(INSPECTOR, "hushed").await;
    let sql = answer.json["sql"].as_str().unwrap_or_else(|| panic!("{answer:?}"));
    assert!(
        sql.contains(":secret1") && sql.contains("'O''Neil'") && !sql.contains("Null while"),
        "{sql}"
    );
    let calls = server
        .api(&project.token(INSPECTOR), "GET /v1/agents/calls", Value::Null)
        .await;
    assert_eq!(
        calls.json["items"][0]["request_id"],
        answer.headers["x-request-id"].to_str().unwrap()
    );

    let refused = inspect("1 --server --scope porthole:inspect", "query").await.json;
    assert_eq!((&refused["is_error"], &refused["sql"]), (&json!(true), &Value::Null));
    assert!(
        refused["texts"][0].as_str().unwrap().starts_with("not_found"),
        "{refused}"
    );
}

#[tokio::test]
async fn a_drafted_tool_loads_and_gives_the_query_s_rows() {
    let (project, server) = served().await;
    let token = project.token(INSPECTOR);
    let filter = |field: &str, op: &str, value: &str| json!({ "field": field, "op": op, "value": value });
    let questions = [
        json!({ "table": "conversations", "select": ["id", "contact.name as `who: ${HOME} #`"], "order_by": ["id desc"], "limit": 1,
                "filters": [filter("created_at", ">=", "2000"), filter("created_at", "<", "now"), filter("id", ">", "0")] }),
        json!({ "table": "conversations", "select": ["month(created_at) as month", "inbox.name", "count", "open", "sum(id) as n"],
                "filters": [filter("sum(id)", ">", "0"), { "field": "status", "op": "in", "values": ["open", "resolved"] }],
                "order_by": ["n desc", "month"] }),
        json!({ "table": "conversations", "select": ["id", "count(messages) as count_messages"], "search": "e",
                "filters": [{ "field": "subject", "op": "is_not_null" }, { "field": "subject", "op": "is_not_null", "values": null }] }),
        json!({ "table": "conversations", "select": ["id"],
                "filters": [filter("id", "<", "+3"), filter("id", ">=", "2.0"), filter("days(created_at, now)", ">", ".5"),
                            filter("days(created_at, now)", "<", "inf")] }),
    ];
    for question in questions {
        let call = json!({ "name": "query", "arguments": question });
        let draft = server.api(&token, "POST /v1/agents/drafts", call).await;
        let [name, yaml] = ["name", "yaml"].map(|key| draft.json[key].as_str().unwrap_or_else(|| panic!("{draft:?}")));
        project.write("porthole.yaml", project.read("porthole.yaml") + yaml);
        until("the tool is there", async || {
            server.tools(&token).await.contains(&name.into())
        })
        .await;

        let rows = async |tool, arguments| {
            let page: Value = server.call(&token, tool, arguments).await.unwrap().parse().unwrap();
            page["rows"].clone()
        };
        let asked = rows("query", question).await;
        assert_ne!(asked, json!([]));
        assert_eq!(rows(name, draft.json["arguments"].clone()).await, asked, "{yaml}");
        // The draft is guarded as the query tool is.
        assert!(
            !server
                .tools(&project.token("1 --scope admin"))
                .await
                .contains(&name.into())
        );
    }
}

#[tokio::test]
async fn a_query_that_no_fixed_tool_can_be_gets_the_reason() {
    let (project, server) = served().await;
    let token = project.token(INSPECTOR);
    let filter = json!({ "field": "name", "op": "is_null" });
    for (more, reason) in [
        (json!({ "select": [] }), "name the fields"),
        (json!({ "any_of": [filter, filter] }), "any one of several"),
        (json!({ "related": [{ "path": "conversations" }] }), "related rows"),
        (json!({ "totals": [{ "name": "n", "of": "count" }] }), "takes no values"),
        (json!({ "distinct": true }), "`distinct`"),
        (json!({ "select": ["nmae"] }), "did you mean `name`"),
    ] {
        let mut arguments = json!({ "table": "contacts", "select": ["name"] });
        arguments
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        let call = json!({ "name": "query", "arguments": arguments });
        let Answer { status, text, .. } = server.api(&token, "POST /v1/agents/drafts", call).await;
        assert!(status == 409 && text.contains(reason), "{status} {text}");
    }
}

#[tokio::test]
async fn no_tool_is_drafted_that_would_answer_otherwise_than_the_query_tool() {
    let (project, server) = served().await;
    let token = project.token(INSPECTOR);
    let filter = |field: &str, value: &str| json!([{ "field": field, "op": "=", "value": value }]);
    for (key, value, reason) in [
        ("search", json!("dee"), "searches all of subject, contact.name"),
        ("limit", json!(6), "limit must be from 1 to 5"),
        ("filters", filter("id", "abc"), "must be a whole number"),
        ("filters", filter("status", "0"), "only a column's labels"),
        ("select", json!(["contact.name"]), "no relation `contact`"),
    ] {
        let mut arguments = json!({ "table": "conversations", "select": ["id"] });
        arguments[key] = value;
        let call = json!({ "name": "narrow", "arguments": arguments });
        let Answer { status, text, .. } = server.api(&token, "POST /v1/agents/drafts", call).await;
        assert!(status == 409 && text.contains(reason), "{status} {text}");
    }
}

#[tokio::test]
async fn a_precondition_is_honoured_or_refused() {
    let project = Project::new("egress: { allow: [127.0.0.1/32] }");
    let server = project.serve().await;
    let authorization = format!("Bearer {}", project.token("acme --server"));
    let send = async |line: &str, precondition: &[(&str, &str)], body: Value| {
        let headers = [
            &[("authorization", &*authorization), ("content-type", "application/json")],
            precondition,
        ]
        .concat();
        server.send(line, &headers, body.to_string()).await
    };
    let post = async |name: &str, precondition: &[(&str, &str)]| {
        let body = json!({ "id": "custom_a", "name": name, "endpoint": "https://127.0.0.1/mcp", "schemes": ["none"] });
        let answer = send("POST /v1/agents/connectors", precondition, body).await;
        (answer.status, answer.json["revision"].as_u64())
    };
    let read_version = async || {
        let answer = send("GET /v1/agents/connectors/custom_a", &[], Value::Null).await;
        answer.headers["etag"].to_str().unwrap().to_owned()
    };
    assert_eq!(post("One", &[("if-match", "\"0\"")]).await, (412, None));
    assert_eq!(post("One", &[("if-none-match", "*")]).await, (200, Some(1)));
    let first = read_version().await;
    assert_eq!(post("Two", &[("if-none-match", "*")]).await, (412, None));
    assert_eq!(post("Two", &[]).await, (200, Some(2)));
    let second = read_version().await;
    assert_eq!(post("Three", &[("if-match", &first)]).await, (412, None));
    assert_eq!(
        post("Three", &[("if-match", second.trim_matches('"'))]).await,
        (400, None)
    );
    assert_eq!(post("Three", &[("if-none-match", &second)]).await, (400, None));
    assert_eq!(post("Three", &[("if-match", &second)]).await, (200, Some(3)));

    // Another connector with the same id has a first revision too, and no approvals either.
    let old_approvals = send("GET /v1/agents/connectors/custom_a/tools", &[], Value::Null).await;
    send("DELETE /v1/agents/connectors/custom_a", &[], Value::Null).await;
    assert_eq!(post("Another", &[]).await, (200, Some(1)));
    assert_eq!(post("Two", &[("if-match", &first)]).await, (412, None));

    for (version, status) in [(first, 412), (read_version().await, 201)] {
        let body = json!({ "connector_id": "custom_a", "scheme": "none" });
        let answer = send("POST /v1/agents/connections", &[("if-match", &version)], body).await;
        assert_eq!(answer.status, status, "{answer:?}");
    }

    let listed = send("GET /v1/agents/connectors/custom_a/tools", &[], Value::Null).await;
    let version = listed.headers["etag"].to_str().unwrap();
    for (precondition, status) in [
        (("if-match", version), 200),
        (("if-match", "\"stale\""), 412),
        (("if-match", old_approvals.headers["etag"].to_str().unwrap()), 412),
        (("if-none-match", "*"), 400),
    ] {
        let answer = send(
            "PUT /v1/agents/connectors/custom_a/tools",
            &[precondition],
            json!({ "approved": [] }),
        )
        .await;
        assert_eq!(answer.status, status, "{answer:?}");
    }
}

#[tokio::test]
async fn the_config_s_version_follows_its_variables() {
    let (mut project, _) = served().await;
    let version = async |project: &Project| {
        let server = project.serve().await;
        let session = server
            .api(&project.token(INSPECTOR), "GET /v1/agents/session", Value::Null)
            .await;
        session.json["config"]["version"].as_str().unwrap().to_owned()
    };
    let first = version(&project).await;
    assert_eq!(version(&project).await, first);
    project.set("HUSHED", "another");
    assert_ne!(version(&project).await, first);
}
