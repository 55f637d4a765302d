//! A schema, a database, a file or a shard for each tenant.

use std::time::Duration;

use connector_core::ErrorKind;
use connector_db::{
    Aggregate, Builder, Database, Directory, Filter, Finding, Operator, Placement, Select, TableRules, Tables, Tenant,
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::fixture::{Engine, Fixture, Reader, admin, caller};

on_every_engine!(
    each_tenant_reads_only_the_place_of_exactly_its_name,
    a_directory_says_who_is_where_and_is_followed,
    tenants_share_a_shard_by_their_column,
);

/// Schemas, or files on SQLite, whose names begin with that of the test's own schema.
pub(crate) struct Places<'a> {
    db: &'a Fixture,
    names: Vec<String>,
}

impl<'a> Places<'a> {
    pub(crate) fn new(db: &'a Fixture) -> Self {
        Self { db, names: Vec::new() }
    }

    fn name(&self, place: &str) -> String {
        self.db.pick(
            format!("{place}.db"),
            format!("{}_{place}", self.db.schema),
            format!("{}_{place}", self.db.schema),
        )
    }

    pub(crate) fn placement(&self, sample: &str, mark: &str) -> Placement {
        let placement = Placement::new(sample.parse().unwrap());
        if self.db.engine == Engine::Sqlite {
            placement.database(self.name(mark))
        } else {
            placement.schema(self.name(mark))
        }
    }

    /// Makes a place whose two notes have these ids. On PostgreSQL, it has a type of its own.
    pub(crate) async fn add(&mut self, place: &str, ids: [i64; 2]) {
        let name = self.name(place);
        let kind = self.db.pick("text", "kind", "enum('a', 'b')");
        let tables = format!(
            "{} CREATE TABLE notes (id integer PRIMARY KEY, tenant varchar(9), kind {kind});
             INSERT INTO notes VALUES ({}, 'x', 'a'), ({}, 'y', 'b')",
            self.db.pick("", "CREATE TYPE kind AS ENUM ('a', 'b');", ""),
            ids[0],
            ids[1]
        );
        if self.db.engine == Engine::Sqlite {
            admin(
                &format!("sqlite:{}", self.db.folder.path().join(&name).display()),
                &tables,
            )
            .await;
        } else {
            let enter = self.db.pick("", "SET search_path =", "USE");
            admin(
                &self.db.admin_url,
                &format!("CREATE SCHEMA \"{name}\"; {enter} \"{name}\"; {tables}"),
            )
            .await;
            self.names.push(name);
        }
    }

    pub(crate) async fn remove(self) {
        for name in &self.names {
            admin(
                &self.db.admin_url,
                &format!("DROP SCHEMA \"{name}\" {}", self.db.pick("", "CASCADE", "")),
            )
            .await;
        }
    }
}

pub(crate) fn builder(db: &Fixture, placement: Placement) -> Builder {
    let notes = TableRules::new(Tenant::Placed).columns(["id", "kind"]);
    let tables = Tables::default()
        .table("notes", notes)
        .table("own", TableRules::new("tenant").table("notes").columns(["id"]));
    Database::builder(&db.url)
        .relative_to(db.folder.path())
        .placement(placement)
        .tables(tables)
}

/// Waits until a tenant's rows are these.
async fn until(tool: &Reader, tenant: &str, ids: &[i64]) {
    let follow = async {
        while tool.ids(tenant, json!({})).await != ids {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(Duration::from_secs(30), follow).await.unwrap();
}

async fn each_tenant_reads_only_the_place_of_exactly_its_name(db: Fixture) {
    let mut places = Places::new(&db);
    // With the start of its name, this one is as long as PostgreSQL allows.
    let longest = "l".repeat(63 - places.name("").len());
    for (place, ids) in [("acme", [1, 2]), ("globex", [3, 4]), (&longest, [5, 6])] {
        places.add(place, ids).await;
    }
    let database = builder(&db, places.placement("acme", "{tenant}")).build().unwrap();
    let tool = Reader::new(
        &database,
        Select::of("notes")
            .order_by("kind".into())
            .filter(Filter::new("kind", "kind", Operator::Equal)),
    )
    .await;
    let count = Reader::new(&database, Select::of("notes").total("n", Aggregate::Count(None))).await;
    assert_eq!(tool.ids("acme", json!({ "limit": 1 })).await, [1, 2]);
    assert_eq!(tool.ids("globex", json!({ "limit": 1 })).await, [3, 4]);
    assert_eq!(tool.ids("globex", json!({ "kind": "b" })).await, [4]);
    assert_eq!(tool.ids(&longest, json!({})).await, [5, 6]);
    for stranger in [
        "ACME",
        "acmé",
        "acm_",
        "./acme",
        "x/../acme",
        "acme\"",
        "🦀",
        "new",
        &format!("{longest}l"),
    ] {
        assert_eq!(tool.ids(stranger, json!({})).await, [0; 0], "{stranger}");
        assert_eq!(count.rows(stranger, json!({})).await, [json!({ "n": 0 })], "{stranger}");
    }
    // Without a place, not even the sample's rows with one's own id in their tenant column are seen.
    assert_eq!(
        Reader::new(&database, Select::of("own"))
            .await
            .ids("x", json!({}))
            .await,
        [0; 0]
    );
    places.add("new", [7, 8]).await;
    until(&tool, "new", &[7, 8]).await;

    if db.engine != Engine::Sqlite {
        admin(
            &db.admin_url,
            &format!("DROP TABLE \"{}\".notes", places.name("globex")),
        )
        .await;
        assert_eq!(
            tool.text("globex", json!({})).await.unwrap_err().kind(),
            ErrorKind::Unavailable
        );
    }
    let unplaced = builder(&db, places.placement("nobody", "{tenant}")).build().unwrap();
    assert!(
        unplaced
            .tool("read", "", &Select::of("notes"))
            .await
            .unwrap_err()
            .to_string()
            .starts_with("placement.sample")
    );
    places.remove().await;
}

async fn a_directory_says_who_is_where_and_is_followed(db: Fixture) {
    let mut places = Places::new(&db);
    for (place, ids) in [("a", [1, 2]), ("b", [3, 4]), ("pool", [5, 6])] {
        places.add(place, ids).await;
    }
    let [a, b, pool] = ["a", "b", "pool"].map(|place| places.name(place));
    let home = db.pick("test.db", &db.schema, &db.schema);
    let system = db.pick("..", "pg_catalog", "mysql");
    db.sql(&format!(
        "CREATE TABLE notes (id integer PRIMARY KEY, tenant varchar(9), kind text); INSERT INTO notes VALUES (9, 'home', 'a');
         CREATE TABLE accounts (id varchar(9), place varchar(99));
         INSERT INTO accounts VALUES ('7', '{a}'), ('x', '{pool}'), ('y', '{pool}'), ('home', '{home}'), ('system', '{system}'),
           ('none', NULL), ('twice', 'p'), ('twice', 'q')"
    ))
    .await;
    let placement = Placement::new("7".parse().unwrap()).directory(Directory {
        table: db.table("accounts"),
        key: "id".into(),
        column: "place".into(),
    });
    let database = builder(
        &db,
        if db.engine == Engine::Sqlite {
            placement.database("{place}")
        } else {
            placement.schema("{place}")
        },
    )
    .build()
    .unwrap();
    let schema = database.schema();
    let placed = Reader::of(schema.tool("read", "", &Select::of("notes")).await.unwrap());
    let own = Reader::new(&database, Select::of("own")).await;
    assert_eq!(placed.ids("7", json!({})).await, [1, 2]);
    for tenant in ["x", "y", "home", "system", "none", "twice", "07", "X"] {
        assert_eq!(placed.ids(tenant, json!({})).await, [0; 0], "{tenant}");
    }
    assert_eq!(
        (
            own.ids("x", json!({})).await,
            own.ids("y", json!({})).await,
            own.ids("home", json!({})).await
        ),
        (vec![5], vec![6], vec![])
    );
    assert_eq!(schema.findings(&[]).await.unwrap(), [Finding::SharedPlace { count: 1 }]);

    db.sql(&format!(
        "UPDATE accounts SET place = '{b}' WHERE id = '7'; DELETE FROM accounts WHERE id = 'y'"
    ))
    .await;
    until(&placed, "7", &[3, 4]).await;
    until(&placed, "x", &[5, 6]).await;
    assert!(
        timeout(Duration::from_secs(30), schema.changed())
            .await
            .unwrap()
            .touch(&Select::of("notes")),
        "the sample has moved"
    );
    places.remove().await;
}

async fn tenants_share_a_shard_by_their_column(db: Fixture) {
    let names = ["eu", "us"].map(|shard| format!("{}_{shard}", db.schema.to_lowercase()));
    let mut placement = Placement::new("1".parse().unwrap()).directory(Directory {
        table: db.table("accounts"),
        key: "id".into(),
        column: "region".into(),
    });
    for (place, (shard, name)) in ["eu", "us"].into_iter().zip(&names).enumerate() {
        let url = if db.engine == Engine::Sqlite {
            format!("{}.{shard}", db.url)
        } else {
            db.url_of(name)
        };
        if db.engine != Engine::Sqlite {
            admin(&db.admin_url, &format!("CREATE DATABASE {name}")).await;
        }
        admin(&url, &format!("CREATE TABLE notes (id integer PRIMARY KEY, tenant int); INSERT INTO notes VALUES ({place}1, 1), ({place}2, 2), ({place}3, 3), ({place}4, NULL)")).await;
        placement = placement.shard(shard, url);
    }
    db.sql("CREATE TABLE accounts (id integer PRIMARY KEY, region varchar(9)); INSERT INTO accounts VALUES (1, 'eu'), (2, 'us'), (3, 'EU')").await;
    let tables = Tables::default().table("notes", TableRules::new("tenant").columns(["id"]));
    let database = Database::builder(&db.url)
        .placement(placement)
        .tables(tables)
        .build()
        .unwrap();
    let tool = Reader::new(&database, Select::of("notes")).await;
    for (tenant, ids) in [("1", json!([1])), ("2", json!([12])), ("3", json!([]))] {
        assert_eq!(tool.each(&caller(tenant), "id", json!({})).await, ids);
    }
    assert_eq!(
        database.schema().findings(&[]).await.unwrap(),
        [Finding::BelongsToNobody {
            table: "notes".into(),
            count: 2
        }]
    );
    database.close().await;
    for name in names.iter().filter(|_| db.engine != Engine::Sqlite) {
        admin(
            &db.admin_url,
            &format!("DROP DATABASE {name} {}", db.pick("", "WITH (FORCE)", "")),
        )
        .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run cargo xtask integration"]
async fn all_databases_of_a_server_share_its_connections() {
    let db = Fixture::new(Engine::Postgres).await;
    let prefix = db.schema.to_lowercase();
    for tenant in 0..8 {
        admin(&db.url, &format!("CREATE DATABASE {prefix}_{tenant}")).await;
        let notes = format!(
            "CREATE TYPE kind AS ENUM ('a'); CREATE TABLE notes (id int PRIMARY KEY, kind kind); INSERT INTO notes VALUES ({tenant}, 'a')"
        );
        admin(&db.url_of(&format!("{prefix}_{tenant}")), &notes).await;
    }
    let placement = Placement::new("0".parse().unwrap()).database(format!("{prefix}_{{tenant}}"));
    let database = builder(&db, placement)
        .max_connections(3.try_into().unwrap())
        .build()
        .unwrap();
    let tool = Reader::new(&database, Select::of("notes")).await;
    let tenants: Vec<String> = (0..40).map(|call| (call % 8).to_string()).collect();
    let answers = futures_util::future::join_all(tenants.iter().map(|tenant| tool.ids(tenant, json!({})))).await;
    assert_eq!(answers.concat(), Vec::from_iter((0..40).map(|call| call % 8)));
    // A backend outlives its connection for a moment.
    let settle = async {
        while db
            .sql(&format!(
                "SELECT 'x' FROM pg_stat_activity WHERE datname LIKE '{prefix}%' AND application_name = 'porthole'"
            ))
            .await
            .len()
            > 3
        {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(Duration::from_secs(20), settle).await.unwrap();
    for tenant in 0..8 {
        admin(&db.url, &format!("DROP DATABASE {prefix}_{tenant} WITH (FORCE)")).await;
    }
}
