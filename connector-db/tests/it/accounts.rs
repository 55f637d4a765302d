//! The account that is proposed in place of one that can write.

use connector_db::{Database, Query, Schema, Select};
use serde_json::{Value, json};

use crate::{
    desk,
    fixture::{Engine, Fixture, Reader, admin, user},
    query::{self, Asking},
};

on_every_server!(the_proposed_account_gets_the_same_answers_from_the_used_columns_alone);

/// What the tools and the review say, over every table, relation and rule of the help desk.
async fn answers(db: &Fixture, fixed: &Select) -> Vec<Value> {
    let tools = Asking::new(db, Query::all()).await;
    let mut answers = Vec::new();
    for question in [
        json!({ "table": "conversations", "search": "e", "order_by": ["created_at desc"] }),
        json!({ "table": "conversations", "select": ["inbox.name", "assignee.name", "open_share"] }),
        json!({ "table": "contacts", "select": ["name", "email", "plan", "count(conversations.messages) as n"] }),
        json!({ "table": "messages", "select": ["body", "agent.name", "conversation.contact.name"] }),
        json!({ "table": "users" }),
    ] {
        for who in [query::admin(), user("1", "7").with_scopes(["pii"])] {
            answers.push(tools.page(&who, question.clone()).await["rows"].take());
        }
    }
    let pages = Reader::new(&db.database, fixed.clone()).await;
    answers.push(pages.rows("1", json!({ "limit": 1 })).await.into());

    let schema = db.database.schema();
    let report = schema.query_report(&Query::all()).await.unwrap();
    assert!(report.losses.is_empty(), "{report:?}");
    answers.push(json!(crate::fixture::texts(&report.advice)));
    answers.push(json!(schema.findings(&[fixed]).await.unwrap()));
    answers
}

async fn the_proposed_account_gets_the_same_answers_from_the_used_columns_alone(mut db: Fixture) {
    if db.url.starts_with("postgres") {
        db.move_to_own_database("").await;
    }
    desk::create(&mut db).await;
    db.sql(
        "ALTER TABLE users ADD password_hash varchar(20);
         CREATE TABLE notes (code varchar(9) PRIMARY KEY, tenant int, secret int, \"the `body\" varchar(9), data json);
         CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1), (2);
         ALTER TABLE notes ADD FOREIGN KEY (tenant) REFERENCES owners (id) ON DELETE SET NULL;
         CREATE UNIQUE INDEX with_a_secret ON notes (tenant, secret);
         INSERT INTO notes VALUES ('a', 1, 1, 'x', '[1]'), ('b', 1, 2, 'y', '{}'), ('c', 2, 1, 'z', NULL)",
    )
    .await;
    let fixed = db.select("notes", "tenant", &["the `body", "data"]);
    let expected = answers(&db, &fixed).await;

    let name = db.schema.to_lowercase();
    let sql = db.database.schema().reader_sql(&[&fixed], &name).await;
    let sql = sql.unwrap().unwrap();
    assert!(!sql.contains("password_hash") && !sql.contains("secret"), "{sql}");
    db.sql(&sql.replace(Schema::PASSWORD_PLACEHOLDER, "'reader'")).await;

    let (_, server) = db.url.split_once('@').unwrap();
    db.url = match db.engine {
        Engine::MariaDb | Engine::MySql => {
            let (host, _) = server.split_once('/').unwrap();
            format!("mysql://{name}:reader@{host}/{}", db.schema)
        }
        _ => format!("postgres://{name}:reader@{server}"),
    };
    db.declare(desk::tables(&db));
    assert_eq!(answers(&db, &fixed).await, expected);
    assert_eq!(db.database.schema().reader_sql(&[&fixed], &name).await.unwrap(), None);

    // Without this rule, `shared_if_null` would not be refused on the column.
    let notes = db.database.schema().table(&db.table("notes")).await.unwrap().unwrap();
    assert!(notes.foreign_keys.iter().any(|key| key.sets_null), "{notes:?}");

    if db.engine == Engine::MariaDb {
        // An account that can only select sees the key and not its rule, which must not be taken for a harmless one.
        let narrow = format!("{name}_narrow");
        let grant = format!("GRANT SELECT ON `{}`.notes TO {narrow}", db.schema);
        admin(
            &db.admin_url,
            &format!("CREATE USER {narrow} IDENTIFIED BY 'reader'; {grant}"),
        )
        .await;
        let database = Database::builder(db.url.replacen(&name, &narrow, 1)).build().unwrap();
        let notes = database.schema().table(&db.table("notes")).await.unwrap().unwrap();
        admin(&db.admin_url, &format!("DROP USER {narrow}")).await;
        assert!(notes.foreign_keys.iter().any(|key| key.sets_null), "{notes:?}");
    }

    let undeclared = Database::builder(&db.url).build().unwrap();
    let unused = db.select("notes", "tenant", &["secret"]);
    let refusal = undeclared.tool("read", "", &unused).await.unwrap_err().to_string();
    assert!(
        refusal.contains(db.pick("", "permission denied", "has no column secret")),
        "{refusal}"
    );
    let drop = db.pick(String::new(), format!("DROP OWNED BY {name};"), String::new());
    admin(&db.admin_url, &format!("{drop} DROP USER {name}")).await;
}
