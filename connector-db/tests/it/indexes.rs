//! What the engines' own plans say: that indexes serve our statements.

use connector_core::CallerField;
use connector_db::{Aggregate, Field, Filter, Operator, Relation, Rule, Select, Stored, Tables, Tenant};
use serde_json::{Value, json};

use crate::fixture::{Engine, Fixture, texts, user};

on_every_engine!(
    the_tenant_s_index_serves_a_page_a_path_and_a_rule_at_a_million_rows,
    an_order_of_mixed_directions_gets_its_index_named
);

/// The numbers from 0 to below `count`, which is a million at most, as `n`.
fn numbers(db: &Fixture, count: usize) -> String {
    let thousand = "WITH RECURSIVE k (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM k WHERE i < 999)";
    let crossed = format!(
        "({thousand} SELECT a.i * 1000 + b.i AS n FROM k a, k b WHERE a.i * 1000 < {count} ORDER BY 1) AS numbers"
    );
    db.pick(
        crossed.clone(),
        format!("generate_series(0, {count} - 1) AS n"),
        crossed,
    )
}

async fn plans(db: &Fixture, select: &Select, arguments: Value) -> Vec<String> {
    let explained = db
        .database
        .schema()
        .explain("read", select, &user("7", "3"), arguments.as_object().unwrap().clone())
        .await
        .unwrap();
    explained.into_iter().map(|statement| statement.plan).collect()
}

/// Whether a plan reads all of a table or of an index, where it should seek. Our tables go by the aliases `t0`, `t1` and so on.
fn scans(db: &Fixture, plan: &str) -> bool {
    fn has_scan(node: &Value) -> bool {
        let is_ours = [&node["table_name"], &node["alias"]].iter().any(|name| {
            name.as_str()
                .is_some_and(|name| name.starts_with('t') && name.len() <= 3)
        });
        let is_whole = match node["access_type"].as_str() {
            Some("index") => node["index_access_type"].as_str().is_none_or(|how| how == "index_scan"),
            how => matches!(how, Some("ALL" | "table")),
        };
        let inner = node
            .as_object()
            .into_iter()
            .flat_map(|members| members.values())
            .chain(node.as_array().into_iter().flatten());
        is_ours && is_whole || inner.into_iter().any(has_scan)
    }
    let lines: Vec<&str> = plan.lines().collect();
    let is_unbounded = |pair: &[&str]| {
        pair[0].contains("Scan") && pair[0].contains(" t") && pair[0].contains("threads") && !pair[1].contains("Cond")
    };
    db.pick(
        plan.contains("SCAN t"),
        lines.windows(2).any(is_unbounded),
        serde_json::from_str(plan).is_ok_and(|plan| has_scan(&plan)),
    )
}

async fn the_tenant_s_index_serves_a_page_a_path_and_a_rule_at_a_million_rows(mut db: Fixture) {
    // PostgreSQL has the full size once. A tenth of the rows show a pooler's plans, and those of another version.
    let rows = if matches!(db.engine, Engine::PgBouncer | Engine::Postgres18) {
        100_000
    } else {
        1_000_000
    };
    let analyze = db.pick(
        "ANALYZE",
        "ANALYZE threads, members, lines",
        "ANALYZE TABLE threads, members, \"lines\"",
    );
    db.sql(&format!(
        "CREATE TABLE threads (id integer PRIMARY KEY, tenant int, inbox int, parent int, at bigint);
         INSERT INTO threads SELECT n, n % 1000, n % 5000, (n + 1000) % {rows}, CASE WHEN n / 1000 % 2 = 0 THEN n * 60 END FROM {};
         CREATE INDEX by_tenant ON threads (tenant, at, id);
         CREATE TABLE members (id integer PRIMARY KEY, tenant int, user_id int);
         INSERT INTO members SELECT n, n % 1000, n / 1000 FROM {}; CREATE INDEX of_tenant ON members (tenant);
         CREATE TABLE \"lines\" (id integer PRIMARY KEY, thread int);
         INSERT INTO \"lines\" SELECT n, n / 2 FROM {}; CREATE INDEX by_thread ON \"lines\" (thread); {analyze}",
        numbers(&db, rows),
        numbers(&db, 5_000),
        numbers(&db, 100_000),
    ))
    .await;
    let threads = db
        .rules("threads", "tenant")
        .columns([Field::new("id"), Field::new("at").stored(Stored::Unix)]);
    let threads = threads
        .relation("parent", Relation::new(["parent"], "threads"))
        .relation("inbox", Relation::new(["inbox"], "members"));
    let lines = db
        .rules("lines", Tenant::Via("of".into()))
        .columns(["id", "thread"])
        .relation("of", Relation::new(["thread"], "threads"));
    let tables = Tables::default()
        .table("threads", threads.clone())
        .table("members", db.rules("members", "tenant"))
        .table("lines", lines);
    db.declare(tables.table(
        "mine",
        threads.visible(Rule::new().condition("inbox.user_id", CallerField::Subject)),
    ));

    let newest = |table: &str| {
        Select::of(table)
            .columns(["id"])
            .order_by("at desc".into())
            .limit(rows / 1_600)
    };
    let tool = db.tool(newest("threads")).await;
    let who = user("7", "3");
    let among_nulls =
        serde_json::from_str::<Value>(&tool.toolbox.call(&who, "read", "{}").await.unwrap()).unwrap()["next_cursor"]
            .take();
    let day = Select::of("threads")
        .total("n", Aggregate::Count(None))
        .group_by("hour(at)".into())
        .filter(Filter::new("on", "at", Operator::Equal));
    let cases = [
        ("a page", newest("threads"), json!({})),
        (
            "a page among NULLs",
            newest("threads"),
            json!({ "cursor": among_nulls }),
        ),
        (
            "a page the other way",
            Select::of("threads").order_by("at".into()),
            json!({}),
        ),
        ("a path", newest("threads").columns(["parent.parent.at"]), json!({})),
        ("a rule", newest("mine"), json!({})),
        ("a day's total", day, json!({ "on": "1970-02-01" })),
    ];
    for (what, select, arguments) in &cases {
        for plan in plans(&db, select, arguments.clone()).await {
            assert!(plan.contains("by_tenant") && !scans(&db, &plan), "{what}: {plan}");
            assert!(
                !what.contains("NULLs") || !plan.contains("TEMP B-TREE") && !plan.contains("\"filesort\""),
                "{what}: {plan}"
            );
        }
    }
    assert_eq!(
        db.tool(newest("mine"))
            .await
            .try_rows(&who, json!({}))
            .await
            .unwrap()
            .len(),
        rows / 5_000
    );
    let of_thread = Select::of("lines").filter(Filter::new("thread", "thread", Operator::Equal));
    let plan = plans(&db, &of_thread, json!({ "thread": 7 })).await.concat();
    assert!(
        plan.contains("by_thread") && !scans(&db, &plan) && !plan.contains("LIST SUBQUERY"),
        "{plan}"
    );

    db.sql(&format!("DROP INDEX by_tenant {}", db.pick("", "", "ON threads")))
        .await;
    let (_, first_case, ..) = &cases[0];
    let plan = plans(&db, first_case, json!({})).await.remove(0);
    assert!(scans(&db, &plan), "without the index: {plan}");
}

async fn an_order_of_mixed_directions_gets_its_index_named(db: Fixture) {
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, tenant int, a int, b int, at date); CREATE INDEX plain ON t (tenant, a, b)").await;
    let select = db.select("t", "tenant", &["id"]).order_by("a desc".into());
    assert_eq!(
        db.database
            .schema()
            .advice(&select.clone().order_by("b desc".into()))
            .await
            .unwrap(),
        []
    );
    let mixed = select.order_by("b".into());
    let advice = texts(&db.database.schema().advice(&mixed).await.unwrap()).concat();
    assert!(
        advice.contains("directions are mixed") && advice.contains(" DESC, "),
        "{advice}"
    );
    db.sql(advice.lines().last().unwrap()).await;
    assert_eq!(db.database.schema().advice(&mixed).await.unwrap(), []);

    let dated = db
        .database
        .schema()
        .advice(&mixed.filter(Filter::new("on", "at", Operator::Equal)))
        .await
        .unwrap();
    assert_eq!(
        texts(&dated).concat().contains("at: { stored: text }"),
        db.engine == Engine::Sqlite
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn a_big_tenant_beside_small_ones_gets_plans_of_its_own() {
    let mut db = Fixture::new(Engine::Postgres).await;
    db.sql(
        "CREATE TABLE even AS SELECT id, id % 500 AS tenant FROM generate_series(1, 20000) AS id;
         CREATE TABLE skewed AS SELECT id, CASE WHEN id % 2 = 0 THEN 1 ELSE id % 1000 END AS tenant FROM generate_series(1, 20000) AS id;
         CREATE INDEX ON even (tenant); CREATE INDEX ON skewed (tenant); ANALYZE even, skewed;
         CREATE VIEW kept AS SELECT 1 AS tenant, statement ~ '\"skewed\"' AS is_skewed, generic_plans > 0 AS is_generic
           FROM pg_prepared_statements WHERE statement ~ '\"(even|skewed)\" AS'",
    )
    .await;
    db.rebuild(|builder| builder.max_connections(1.try_into().unwrap()));
    let tools = [
        db.tool(db.select("even", "tenant", &["id"])).await,
        db.tool(db.select("skewed", "tenant", &["id"])).await,
    ];
    for _ in 0..12 {
        for tool in &tools {
            tool.page("3", json!({})).await;
        }
    }
    let kept = db
        .tool(
            db.select("kept", "tenant", &["is_skewed", "is_generic"])
                .order_by("is_skewed".into()),
        )
        .await
        .rows("1", json!({}))
        .await;
    assert_eq!(
        kept,
        [
            json!({ "is_skewed": false, "is_generic": true }),
            json!({ "is_skewed": true, "is_generic": false })
        ]
    );
}
