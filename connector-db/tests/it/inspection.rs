//! The SQL that an engineer is shown for a call. It is run on a plain connection, and must give the call's rows.

use connector_core::{Caller, CallerField, Inspection, Toolbox, Trace};
use connector_db::{Filter, Operator, Query, Select};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Column, Connection, MySqlConnection, PgConnection, Row, SqliteConnection, raw_sql};

use crate::{
    desk,
    fixture::{Engine, Fixture, Reader, caller, user},
    placement::{self, Places},
    query::{Asking, admin},
};

on_every_engine!(
    the_sql_of_a_query_gives_its_rows,
    the_sql_of_a_fixed_tool_has_that_call_s_values_and_no_secret,
    the_sql_ends_where_a_full_page_does
);

on_every_server!(the_sql_names_the_tenant_s_own_schema);

/// The call's page and its SQL. Every text is public but `Crossed` and `Deleted`.
async fn inspect(toolbox: &Toolbox, who: &Caller, tool: &str, arguments: &Value) -> (Value, String) {
    let inspection = Inspection::new(|text| !["Crossed", "Deleted"].contains(&text));
    let trace = Trace::default();
    let answer = toolbox.call_inspected(who, tool, arguments.clone().into(), &trace, &inspection);
    let answer = answer.await.unwrap_or_else(|error| panic!("{arguments}: {error:?}"));
    (answer.text.parse().unwrap(), inspection.statement().unwrap().into())
}

/// The rows that the engine's own client gets, in a session that is not in UTC. Each cell is text or null.
async fn run(db: &Fixture, sql: &str) -> Vec<Value> {
    macro_rules! run {
        ($connection:ty, $first:expr) => {{
            let mut connection = <$connection>::connect(&db.admin_url).await.unwrap();
            raw_sql($first).execute(&mut connection).await.unwrap();
            let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await;
            let rows = rows.unwrap_or_else(|error| panic!("{sql}\n{error}"));
            let mut objects = Vec::new();
            for row in rows {
                let text = |place: usize| json!(row.try_get_unchecked::<Option<String>, _>(place).unwrap());
                let cells = row
                    .columns()
                    .iter()
                    .map(|column| (column.name().to_owned(), text(column.ordinal())));
                objects.push(Value::Object(cells.collect()));
            }
            objects
        }};
    }
    match db.pick("sqlite", "postgres", "mysql") {
        "sqlite" => run!(SqliteConnection, "SELECT 1"),
        "postgres" => run!(PgConnection, "SET TimeZone = 'Asia/Tokyo'"),
        _ => run!(MySqlConnection, "SET time_zone = '+09:00'"),
    }
}

/// Numbers are compared by their value, since the engines print them in different ways.
fn comparable(rows: &[Value]) -> Vec<Vec<(String, String)>> {
    let cell = |value: &Value| {
        let text = value.as_str().map_or(value.to_string(), Into::into);
        text.parse::<f64>().map_or(text, |number| format!("{number:.4}"))
    };
    let cells = |row: &Value| {
        let mut cells = Vec::from_iter(
            row.as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name.clone(), cell(value))),
        );
        cells.sort();
        cells
    };
    rows.iter().map(cells).collect()
}

async fn assert_same_rows(db: &Fixture, page: &Value, sql: &str) {
    let rows = page["rows"].as_array().unwrap();
    assert_eq!(comparable(&run(db, sql).await), comparable(rows), "{sql}");
}

async fn the_sql_of_a_query_gives_its_rows(mut db: Fixture) {
    desk::create(&mut db).await;
    db.sql(r"UPDATE contacts SET name = 'O''Fay \ FROM x' WHERE id = 3")
        .await;
    let toolbox = Asking::new(&db, Query::all()).await.toolbox;
    let filter = |field: &str, op: &str, value: &str| json!([{ "field": field, "op": op, "value": value }]);
    let periods =
        ["day", "week", "month", "quarter", "year", "weekday", "hour"].map(|period| format!("{period}(created_at)"));
    let calls = [
        json!({ "table": "conversations", "select": ["id", "contact.name", "hours_open"], "order_by": ["hours_open"] }),
        json!({ "table": "conversations", "select": ["id"], "filters": filter("created_at", ">=", "2026-03-02"), "limit": 1 }),
        json!({ "table": "conversations", "select": ["id"], "filters": filter("created_at", "=", "2026-03-01") }),
        json!({ "table": "conversations", "select": periods }),
        json!({ "table": "conversations", "select": ["inbox.name", "open", "count(messages)", "avg(id)", "median(id)"] }),
        json!({ "table": "conversations", "select": ["month(created_at) as m", "sum(id * -1.5) as n"], "order_by": ["n desc"] }),
        json!({ "table": "conversations", "select": ["id"], "search": "DEE ref" }),
        json!({ "table": "conversations", "select": ["id"], "related": [{ "path": "messages", "at_least": 2 }] }),
        json!({ "table": "contacts", "select": ["id", "plan"], "order_by": ["plan desc"], "limit": 1 }),
        json!({ "table": "contacts", "select": ["name"], "filters": filter("name", "=", r"O'Fay \ FROM x") }),
        json!({ "table": "contacts", "select": ["id"], "filters": filter("name", "prefix", "o'f") }),
        json!({ "table": "contacts", "select": ["id"], "filters": filter("name", "suffix", "EE") }),
        json!({ "table": "messages", "select": ["id", "agent.name"], "order_by": ["agent.name"], "limit": 2 }),
    ];
    for call in calls {
        let mut rows = 0;
        for who in [admin(), user("1", "7"), user("2", "9")] {
            let mut call = call.clone();
            loop {
                let (page, sql) = inspect(&toolbox, &who, "query", &call).await;
                assert_same_rows(&db, &page, &sql).await;
                rows += page["rows"].as_array().unwrap().len();
                let Some(cursor) = page.get("next_cursor") else { break };
                call["cursor"] = cursor.clone();
            }
        }
        assert!(rows > 0, "{call} finds nothing, so it shows nothing");
    }
}

async fn the_sql_of_a_fixed_tool_has_that_call_s_values_and_no_secret(mut db: Fixture) {
    desk::create(&mut db).await;
    let other_than = |text: &str| connector_db::Condition::new(Operator::NotEqual, text);
    let select = Select::of("conversations")
        .columns(["id"])
        .condition("subject", other_than("Crossed"))
        .condition("inbox.name", other_than("Deleted"))
        .condition("contact.name", json!(["Dee", "Crossed", "Deleted"]))
        .filter(Filter::new("since", "created_at", Operator::GreaterOrEqual));
    let tool = db.database.tool("read", "", &select).await.unwrap();
    for placeholder in [
        "subject != :fixed\n",
        "inbox.name != :fixed2\n",
        "contact.name IN (:fixed3)\n",
    ] {
        assert!(tool.summary().contains(placeholder), "{}", tool.summary());
    }
    let toolbox = Reader::of(tool).toolbox;

    let (page, sql) = inspect(
        &toolbox,
        &admin(),
        "read",
        &json!({ "since": "2026-03-02", "limit": 2 }),
    )
    .await;
    assert_eq!(page["rows"], json!([{ "id": 2 }]));
    assert!(sql.ends_with("\nLIMIT 2;") && sql.contains("'Dee'"), "{sql}");
    assert!(!sql.contains("Crossed") && !sql.contains("Deleted"), "{sql}");
    assert!(!sql.contains(":secret3"), "{sql}");
    let filled = sql.replace(":secret1", "'Crossed'").replace(":secret2", "'Deleted'");
    assert_same_rows(&db, &page, &filled).await;

    // No rule holds for a caller with neither a subject nor a scope.
    let (page, sql) = inspect(&toolbox, &caller("1"), "read", &json!({})).await;
    assert_eq!(page["rows"], json!([]));
    assert!(sql.starts_with("-- No row"), "{sql}");
}

async fn the_sql_ends_where_a_full_page_does(db: Fixture) {
    let rows = Vec::from_iter((1..=5).map(|id| format!("({id}, 1, '{}')", "x".repeat(12_000)))).join(", ");
    db.sql(&format!(
        "CREATE TABLE t (id integer PRIMARY KEY, tenant int, body text); INSERT INTO t VALUES {rows}"
    ))
    .await;
    let toolbox = db.tool(db.select("t", "tenant", &["id", "body"])).await.toolbox;
    let (page, sql) = inspect(&toolbox, &caller("1"), "read", &json!({})).await;
    assert_eq!(page["rows"].as_array().unwrap().len(), 2);
    assert_same_rows(&db, &page, &sql).await;
}

async fn the_sql_names_the_tenant_s_own_schema(db: Fixture) {
    let mut places = Places::new(&db);
    places.add("a", [1, 2]).await;
    places.add("b", [3, 4]).await;
    let database = placement::builder(&db, places.placement("a", "{tenant}"))
        .build()
        .unwrap();
    let select = Select::of("notes").filter(Filter::new("kind", "kind", Operator::Equal));
    let toolbox = Reader::new(&database, select).await.toolbox;
    for (tenant, id) in [("a", 2), ("b", 4)] {
        let (page, sql) = inspect(&toolbox, &caller(tenant), "read", &json!({ "kind": "b" })).await;
        assert_eq!(page["rows"], json!([{ "id": id, "kind": "b" }]));
        assert_same_rows(&db, &page, &sql).await;
    }
    places.remove().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn the_sql_has_the_session_s_settings_and_no_secret_one() {
    let mut db = Fixture::new(Engine::Postgres).await;
    db.sql(
        "CREATE TABLE t (id int PRIMARY KEY, tenant text, owner text); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
         CREATE POLICY own ON t USING (owner = current_setting('app.user') AND current_setting('app.key') = 'Crossed');
         INSERT INTO t VALUES (1, 'a', 'o''neil'), (2, 'a', 'ann')",
    )
    .await;
    db.rebuild(|builder| {
        builder
            .session("role", "pg_read_all_data")
            .session("app.user", CallerField::Subject)
            .session("app.key", "Crossed")
    });
    let toolbox = db.tool(db.select("t", "tenant", &["id"])).await.toolbox;
    let (page, sql) = inspect(&toolbox, &user("a", "o'neil"), "read", &json!({})).await;
    assert_eq!(page["rows"], json!([{ "id": 1 }]));
    assert!(!sql.contains("Crossed"), "{sql}");
    let mut rows = run(&db, &sql.replace(":secret", "'Crossed'")).await;
    rows.retain(|row| row.get("set_config").is_none());
    assert_eq!(rows, [json!({ "id": "1" })], "{sql}");
}

#[tokio::test]
async fn sqlite_s_own_functions_order_times_by_their_meaning() {
    let db = Fixture::new(Engine::Sqlite).await;
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, tenant int, at datetime);
         INSERT INTO t VALUES (1, 1, '2024-01-05 10:00:00'), (2, 1, '2024-01-05T09:00:00Z')",
    )
    .await;
    let toolbox = db.tool(db.select("t", "tenant", &["min(at) as first"])).await.toolbox;
    let (_, sql) = inspect(&toolbox, &caller("1"), "read", &json!({})).await;
    assert_eq!(
        run(&db, &sql).await,
        [json!({ "first": "2024-01-05T09:00:00.000000000" })]
    );
}
