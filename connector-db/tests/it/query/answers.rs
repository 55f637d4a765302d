//! What calls of the query tool answer.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use connector_core::{ErrorKind, Limits, Record, Toolbox, Tools};
use connector_db::{Field, Query, Relation, Tables};
use serde_json::{Value, json};

use super::{Asking, admin};
use crate::{
    desk,
    fixture::{Engine, Fixture, Reader, caller, user},
};

on_every_engine!(
    a_member_and_an_admin_get_their_own_answers,
    totals_over_a_polymorphic_relation_leave_out_its_other_kinds,
    no_text_of_the_model_s_is_in_a_statement,
    pages_follow_each_other_and_a_cursor_is_for_one_question,
    values_are_taken_as_text_numbers_and_booleans,
    groups_are_ranked_across_pages_and_months_are_the_calendar_s,
);

async fn desk(db: &mut Fixture) -> Asking {
    desk::create(db).await;
    Asking::new(db, Query::all()).await
}

async fn a_member_and_an_admin_get_their_own_answers(mut db: Fixture) {
    let tools = desk(&mut db).await;
    let threads = json!({
        "table": "contacts",
        "select": ["id", "name", "count(conversations) as threads", "open", "count(conversations.messages) - id as odd"],
        "totals": [{ "name": "open", "of": "count(conversations)",
                     "filters": [{ "field": "conversations.status", "op": "in", "values": ["open"] }] }],
        "filters": [{ "field": "threads", "op": ">", "value": "0" }],
        "order_by": ["threads desc", "plan"],
    });
    let dee = |threads, odd| json!([{ "id": 1, "name": "Dee", "threads": threads, "open": 1, "odd": odd }]);
    assert_eq!(tools.rows(&admin(), threads.clone()).await, dee(2, 2));
    assert_eq!(tools.rows(&user("1", "7"), threads.clone()).await, dee(1, 1));
    assert_eq!(tools.rows(&user("2", "9"), threads).await, json!([]));

    let ids = async |related: Value| {
        tools
            .rows(
                &admin(),
                json!({ "table": "conversations", "select": ["id"], "related": [related] }),
            )
            .await
    };
    assert_eq!(
        ids(json!({ "path": "messages", "match": "none" })).await,
        json!([{ "id": 3 }])
    );
    assert_eq!(
        ids(json!({ "path": "messages", "at_least": 2 })).await,
        json!([{ "id": 1 }])
    );
    assert_eq!(
        ids(json!({ "path": "contact", "match": "none" })).await,
        json!([{ "id": 3 }]),
        "its contact is another tenant's"
    );
    let both = json!([{ "field": "messages.body", "op": "=", "value": "b" }, { "field": "messages.agent.name", "op": "is_not_null" }]);
    assert_eq!(
        ids(json!({ "path": "messages", "filters": both })).await,
        json!([]),
        "they hold for different messages"
    );

    let shares = json!({ "table": "conversations", "select": ["inbox.name", "open_share"], "search": "DEE" });
    let shares = tools.rows(&admin(), shares).await;
    assert_eq!(
        (&shares[0]["inbox.name"], shares[0]["open_share"].as_f64()),
        (&json!("Chat"), Some(0.0))
    );
    assert_eq!((shares[1]["open_share"].as_f64(), shares.get(2)), (Some(1.0), None));

    let note = async |total: &str| {
        tools
            .page(&admin(), json!({ "table": "conversations", "select": [total] }))
            .await["note"]
            .take()
    };
    assert!(
        note("sum(contact.id)")
            .await
            .as_str()
            .unwrap()
            .contains("once for each row of conversations")
    );
    assert_eq!(note("sum(id * contact.id)").await, Value::Null);
    let noted =
        json!({ "table": "contacts", "select": ["count(conversations)"], "related": [{ "path": "conversations" }] });
    assert!(
        tools.page(&admin(), noted).await["note"]
            .as_str()
            .unwrap()
            .contains("`totals`")
    );
    let count = |name| json!({ "table": "contacts", "select": ["count"], "filters": [{ "field": "name", "op": "=", "value": name }] });
    assert!(
        tools.page(&admin(), count("De")).await["note"]
            .as_str()
            .unwrap()
            .contains("`contains`")
    );
    assert_eq!(
        tools.page(&admin(), count("Dee")).await,
        json!({ "rows": [{ "count": 1 }], "has_more": false })
    );
}

async fn totals_over_a_polymorphic_relation_leave_out_its_other_kinds(mut db: Fixture) {
    // With an index on the tenant, all of its messages may be counted in one pass, and not for each user.
    db.sql(
        "CREATE TABLE users (id integer PRIMARY KEY, account_id int);
         CREATE TABLE messages (id integer PRIMARY KEY, account_id int, sender_id int, sender_type varchar(9));
         CREATE INDEX of_account ON messages (account_id);
         INSERT INTO users VALUES (7, 1), (8, 1);
         INSERT INTO messages VALUES (1, 1, 7, 'User'), (2, 1, 7, 'Contact'), (3, 1, 8, 'Contact'), (4, 2, 8, 'User')",
    )
    .await;
    let agent = Relation::new(["sender_id"], "users")
        .when("sender_type", "User")
        .reverse("replies");
    let tables = Tables::default()
        .table("users", db.rules("users", "account_id").columns(["id"]))
        .table(
            "messages",
            db.rules("messages", "account_id")
                .columns(["id"])
                .relation("agent", agent),
        );
    db.declare(tables);
    let call = json!({ "table": "users", "select": ["id", "count(replies) as replies"], "order_by": ["id"] });
    let rows = Asking::new(&db, Query::all()).await.rows(&admin(), call).await;
    assert_eq!(rows, json!([{ "id": 7, "replies": 1 }, { "id": 8, "replies": 0 }]));
}

async fn no_text_of_the_model_s_is_in_a_statement(mut db: Fixture) {
    let tools = desk(&mut db).await;
    let call = json!({
        "table": "CONVERSATIONS",
        "select": ["ID * 7771 + 0.7772 as `x7773'; --`"],
        "filters": [{ "field": "subject", "op": "!=", "value": "7774' OR 1=1" }],
        "related": [{ "path": "messages", "at_least": 2 }, { "path": "contact.conversations", "match": "some" }],
        "any_of": [{ "field": "id", "op": "<", "value": "7775" }],
        "limit": 777,
    });
    let value = tools.rows(&admin(), call.clone()).await[0]["x7773'; --"].take();
    assert_eq!(
        value.as_f64().or(value.as_str().and_then(|text| text.parse().ok())),
        Some(7771.7772)
    );
    let explained = db
        .database
        .schema()
        .explain_query("query", &Query::all(), &admin(), call.as_object().unwrap())
        .await
        .unwrap();
    let sql = explained[0].sql.replace(&db.schema, "");
    assert!(
        !["777", "778", "ID", ">= 2", "CONVERSATIONS"]
            .iter()
            .any(|text| sql.contains(text)),
        "{sql}"
    );
}

async fn pages_follow_each_other_and_a_cursor_is_for_one_question(mut db: Fixture) {
    let tools = desk(&mut db).await;
    let mut call = json!({ "table": "messages", "select": ["body", "count"], "order_by": ["body desc"], "limit": 2 });
    let first = tools.page(&admin(), call.clone()).await;
    assert_eq!(
        first["rows"],
        json!([{ "body": "c", "count": 1 }, { "body": "b", "count": 1 }])
    );
    call["cursor"] = first["next_cursor"].clone();
    assert_eq!(
        tools.page(&admin(), call.clone()).await,
        json!({ "rows": [{ "body": "a", "count": 1 }], "has_more": false })
    );
    assert!(tools.refusal(&user("1", "7"), call.clone()).await.contains("cursor"));
    call["filters"] = json!([{ "field": "id", "op": ">", "value": "0" }]);
    assert!(tools.refusal(&admin(), call.clone()).await.contains("cursor"));

    // Two questions that differ only in a value have one plan, and still not each other's cursors.
    call["cursor"] = "".into();
    call["cursor"] = tools.page(&admin(), call.clone()).await["next_cursor"].take();
    assert_eq!(
        tools.rows(&admin(), call.clone()).await,
        json!([{ "body": "a", "count": 1 }])
    );
    call["filters"][0]["value"] = "-1".into();
    assert!(tools.refusal(&admin(), call).await.contains("cursor"));
}

/// Each call must get from a tool that has seen all the others just what it gets from a new tool.
#[tokio::test]
async fn a_kept_plan_carries_nothing_from_one_call_to_the_next() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, tenant int, name text, pay int, note text);
         INSERT INTO t VALUES (1, 1, 'ann', 5, 'bob'), (2, 1, 'bob', 7, 'x'), (3, 2, 'ann', 9, 'y')",
    )
    .await;
    let guarded = ["pay", "note"].map(|name| Field::new(name).scope("hr"));
    let rules = db.rules("t", "tenant").columns(["id", "name"]).columns(guarded);
    db.declare(Tables::default().table("t", rules));
    let filter = |field: &str, op: &str, value: &str| json!([{ "field": field, "op": op, "value": value }]);
    let mut calls = vec![json!({ "table": "t" })];
    for value in ["1", "2", "ann", "bob", "a%", "", " ", "7"] {
        calls.extend([
            json!({ "table": "t", "search": value }),
            json!({ "table": "t", "filters": filter("id", "=", value) }),
            json!({ "table": "t", "filters": filter("pay", ">", value) }),
            json!({ "table": "t", "filters": filter("name", "prefix", value) }),
            json!({ "table": "t", "filters": filter("name", "is_null", value) }),
            json!({ "table": "t", "any_of": [{ "field": "id", "op": "in", "values": [value, "3"] }] }),
            json!({ "table": "t", "select": ["n"], "filters": filter("id", ">", "0"),
                    "totals": [{ "name": "n", "of": "count", "filters": filter("name", "=", value) }] }),
        ]);
    }

    let used = Asking::new(&db, Query::all()).await;
    let mut answers = HashSet::new();
    for who in [caller("1").with_scopes(["hr"]), caller("1"), caller("2")] {
        for call in &calls {
            let new = Asking::new(&db, Query::all()).await;
            let ask = async |tools: &Asking| format!("{:?}", tools.call(&who, "query", call.clone()).await);
            let answer = ask(&used).await;
            assert_eq!(answer, ask(&new).await, "{call}");
            answers.insert(answer);
        }
    }
    assert!(answers.len() > 15, "{answers:?}");
}

async fn values_are_taken_as_text_numbers_and_booleans(mut db: Fixture) {
    db.sql(
        r#"CREATE TABLE t (id integer PRIMARY KEY, tenant int, ok boolean, "a b" decimal(6, 2), count int);
              INSERT INTO t VALUES (1, 1, true, 1.5, 9), (2, 1, false, 2, 9), (3, 2, true, 1.5, 9)"#,
    )
    .await;
    db.declare(Tables::default().table("t", db.rules("t", "tenant").columns(["id", "ok", "a b", "count"])));
    let tools = Asking::new(&db, Query::all()).await;
    for (field, value) in [
        ("ok", json!(true)),
        ("ok", json!("true")),
        ("a b", json!(1.5)),
        ("`a b` * 2", json!("3")),
        ("t.id", json!(1.0)),
    ] {
        // This is how a call looks where the model has to fill in every key.
        let call = json!({
            "table": "t", "select": ["id", "count(*)"], "filters": [{ "field": field, "op": "=", "value": value, "values": null }],
            "any_of": [], "related": [], "totals": [], "search": "", "distinct": false, "order_by": [], "limit": null, "cursor": "",
        });
        assert_eq!(
            tools.rows(&caller("1"), call).await,
            json!([{ "id": 1, "count(*)": 1 }]),
            "{field}"
        );
    }
}

async fn groups_are_ranked_across_pages_and_months_are_the_calendar_s(mut db: Fixture) {
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, tenant int, n int, a date, b date);
         INSERT INTO t VALUES (1, 1, 5, '2025-12-31', '2026-01-01'), (2, 1, 5, '2026-01-01', '2026-01-31'),
           (3, 1, NULL, '2026-03-01', '2025-02-28'), (4, 1, -1, NULL, NULL), (5, 1, 9, NULL, NULL), (6, 2, 99, NULL, NULL)",
    )
    .await;
    db.declare(Tables::default().table("t", db.rules("t", "tenant").columns(["id", "n", "a", "b"])));
    let tool = Reader::of(db.database.query_tool("read", "", &Query::all()).await.unwrap());
    let each = async |expression: &str, filters: Value| {
        let call = json!({ "table": "t", "select": ["id", format!("{expression} as v")], "filters": filters, "order_by": ["id"], "limit": 2 });
        tool.each(&caller("1"), "v", call).await
    };
    assert_eq!(each("months(a, b)", json!([])).await, json!([1, 0, -13, null, null]));
    assert_eq!(each("rank(sum(n))", json!([])).await, json!([2, 2, 5, 4, 1]));
    assert_eq!(
        each("dense_rank(coalesce(sum(n), 0))", json!([])).await,
        json!([2, 2, 3, 4, 1])
    );
    let late =
        json!({ "table": "t", "select": ["id"], "filters": [{ "field": "days(a, now)", "op": ">", "value": 0 }] });
    assert!(
        tool.page("1", late).await["note"]
            .as_str()
            .unwrap()
            .contains("from its midnight")
    );
    let filters = json!([{ "field": "v", "op": "=", "value": 1 }, { "field": "max(n)", "op": "<", "value": 9 }]);
    assert_eq!(
        each("rank(sum(n))", filters).await,
        json!([1, 1]),
        "only the groups that pass are ranked"
    );
}

#[tokio::test]
async fn a_key_with_nulls_does_not_make_each_row_a_group() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE TABLE t (k text PRIMARY KEY, tenant int, count int); INSERT INTO t VALUES (NULL, 1, 5), (NULL, 1, 5), ('a', 1, 5)").await;
    db.declare(Tables::default().table("t", db.rules("t", "tenant").columns(["k", "count"])));
    let page = Asking::new(&db, Query::all())
        .await
        .page(
            &caller("1"),
            json!({ "table": "t", "select": ["k", "count"], "distinct": true }),
        )
        .await;
    assert_eq!(
        page["rows"],
        json!([{ "k": "a", "count": 5 }, { "k": null, "count": 5 }])
    );
    assert!(page["note"].as_str().unwrap().contains("`count(*)`"));
}

#[tokio::test]
async fn a_heavy_query_ends_with_advice_and_its_record_names_tables_and_no_values() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE VIEW endless AS WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, 1 AS tenant FROM n").await;
    db.declare(Tables::default().table("endless", db.rules("endless", "tenant").columns(["id"])));
    let query = Query::all().limits(Limits::default().with_timeout(Duration::from_millis(200)).unwrap());
    let records = Arc::new(Mutex::new(String::new()));
    let audit = {
        let records = records.clone();
        move |record: &Record<'_>| *records.lock().unwrap() += &format!("{record:?}")
    };
    let toolbox = Toolbox::new(
        Tools::new([db.database.query_tool("query", "", &query).await.unwrap()]).unwrap(),
        audit,
    );
    let call = json!({ "table": "endless", "select": ["count"], "filters": [{ "field": "id", "op": "!=", "value": "87654321" }] });
    let error = toolbox.call(&caller("1"), "query", call).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Timeout && error.message().contains("Narrow it"),
        "{error}"
    );
    let records = records.lock().unwrap();
    assert!(
        records.contains(r#"tables: ["endless"]"#) && !records.contains("87654321"),
        "{records}"
    );
}

#[tokio::test]
async fn a_key_that_may_be_null_still_gives_its_row_s_other_columns_on_every_page() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql("CREATE TABLE t (k text PRIMARY KEY, tenant int, n int); INSERT INTO t VALUES (NULL, 1, 2), (NULL, 1, 3), (NULL, 1, 3), ('a', 1, 5)").await;
    db.declare(Tables::default().table("t", db.rules("t", "tenant").columns(["k", "n"])));
    let tools = Asking::new(&db, Query::all()).await;
    let mut call = json!({ "table": "t", "select": ["k", "count"], "order_by": ["k", "n"], "limit": 1 });
    for expected in [
        json!([{ "k": "a", "count": 1 }]),
        json!([{ "k": null, "count": 1 }]),
        json!([{ "k": null, "count": 2 }]),
    ] {
        let mut page = tools.page(&caller("1"), call.clone()).await;
        assert_eq!(page["rows"], expected);
        call["cursor"] = page["next_cursor"].take();
    }
    let weighted = json!({ "table": "t", "select": ["n", "n * count(n) as all"], "order_by": ["n"] });
    assert_eq!(tools.rows(&caller("1"), weighted).await[1], json!({ "n": 3, "all": 6 }));
}
