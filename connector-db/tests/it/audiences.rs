//! What a reviewer is told of who sees a table, held against the rows that callers get.

use connector_core::CallerField;
use connector_db::{Condition, Field, Operator, Query, Relation, Rule, TableReport, TableRules, Tables, Tenant};
use serde_json::json;

use crate::{
    fixture::{Engine, Fixture, user},
    query::Asking,
};

/// Each table has a row for each mix of two tenants, two owners and two kinds. Each child is there once for each parent.
const ROWS: &str = "
    CREATE TABLE parents (id integer PRIMARY KEY, tenant text, owner text, kind text);
    CREATE TABLE children (id integer PRIMARY KEY, tenant text, owner text, kind text, parent integer);
    INSERT INTO parents SELECT NULL, t.column1, o.column1, k.column1
      FROM (VALUES ('acme'), ('globex')) t, (VALUES ('ann'), ('bob')) o, (VALUES ('a'), ('b')) k;
    INSERT INTO children SELECT NULL, mix.tenant, mix.owner, mix.kind, parents.id FROM parents mix, parents";

fn owned(table: TableRules) -> TableRules {
    table.condition("owner", CallerField::Subject)
}

fn to_parent() -> Relation {
    Relation::new(["parent"], "parents")
}

fn family(parents: TableRules, children: TableRules, relation: Relation) -> Tables {
    Tables::default()
        .table("children", children.columns(["id"]).relation("up", relation))
        .table("parents", parents.columns(["id"]))
}

fn any_family(random: &mut fastrand::Rng) -> Tables {
    let by_column = || TableRules::new("tenant");
    let admin = || Rule::new().scope("admin");
    let own = || Rule::new().condition("owner", CallerField::Subject);
    let parents = [
        by_column(),
        owned(by_column()),
        by_column().visible(admin()).visible(own()),
        by_column().scope("hr"),
    ];
    let tenants = [Tenant::from("tenant"), Tenant::Via("up".into()), Tenant::Shared];
    let relations = [to_parent(), to_parent().when("owner", CallerField::Subject)];
    let mut rules = [
        admin(),
        own(),
        Rule::new().via("up"),
        Rule::new().condition("tenant", CallerField::Tenant),
        Rule::new().scope("hr").condition("kind", "a"),
        Rule::new().scope("hr").condition("kind", "b"),
        admin().condition("kind", "a"),
    ];
    random.shuffle(&mut rules);
    let children = TableRules::new(random.choice(tenants).unwrap());
    let children = rules
        .into_iter()
        .take(random.usize(..4))
        .fold(children, TableRules::visible);
    family(
        random.choice(parents).unwrap(),
        children,
        random.choice(relations).unwrap(),
    )
}

/// The children that each user of a tenant sees, with no scope first and then with each set of them.
async fn seen_in(tools: &Asking, tenant: &str) -> Vec<Vec<i64>> {
    let mut seen = Vec::new();
    for scopes in [&[][..], &["hr"], &["admin"], &["hr", "admin"]] {
        for subject in ["ann", "bob"] {
            let who = user(tenant, subject).with_scopes(scopes.iter().copied());
            // To a caller without its scopes, a table does not exist.
            let answer = tools.toolbox.call(&who, "query", json!({ "table": "children" })).await;
            let page = answer.map_or(json!({ "rows": [] }), |text| text.parse().unwrap());
            let rows = page["rows"].as_array().unwrap();
            seen.push(rows.iter().map(|row| row["id"].as_i64().unwrap()).collect());
        }
    }
    seen
}

#[tokio::test]
async fn no_table_shows_more_than_its_marks_and_words_say() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql(ROWS).await;
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..150 {
        let tables = any_family(&mut random);
        let report = tables.describe(&|_| true).remove(0);
        db.declare(tables);
        let tools = Asking::new(&db, Query::all()).await;
        let acme = seen_in(&tools, "acme").await;
        let globex = seen_in(&tools, "globex").await.concat();

        let mut answers = Vec::from_iter(acme.iter().filter(|rows| !rows.is_empty()));
        assert!(!answers.is_empty(), "{report:#?}");
        answers.dedup();
        let differs = answers.len() > 1;
        let audience = &report.audience;
        assert_eq!(
            audience.is_shared,
            acme.concat().iter().any(|id| globex.contains(id)),
            "{report:#?}"
        );
        assert_eq!(audience.is_scoped, acme[0].is_empty(), "{report:#?}");
        // Conditions are not compared with each other, so rules that happen to give the same rows are marked too.
        assert!(audience.is_per_user || !differs, "{report:#?}");
        if report
            .visible
            .iter()
            .any(|who| ["anyone of the tenant", "anyone of any tenant"].contains(&&**who))
        {
            assert!(!differs && !acme[0].is_empty(), "{report:#?}");
        }
    }
}

fn children_of(parents: TableRules, children: TableRules, relation: Relation) -> TableReport {
    family(parents, children, relation).describe(&|_| true).remove(0)
}

#[test]
fn rules_that_give_everyone_the_same_rows_are_not_per_user() {
    let of_kind = |kind: &str| Rule::new().scope("hr").condition("kind", kind);
    let by_parent = TableRules::new(Tenant::Via("up".into()));
    for children in [
        TableRules::new("tenant").visible(of_kind("a")).visible(of_kind("b")),
        by_parent
            .visible(Rule::new().scope("admin"))
            .visible(Rule::new().via("up")),
    ] {
        let report = children_of(TableRules::new("tenant"), children, to_parent());
        assert!(!report.audience.is_per_user, "{report:#?}");
    }
}

#[test]
fn the_words_name_what_a_table_takes_on_from_its_parent() {
    let by_column = || TableRules::new("tenant");
    let by_parent = || TableRules::new(Tenant::Via("up".into()));
    let for_admins = by_parent().visible(Rule::new().scope("admin"));
    assert_eq!(
        children_of(owned(by_column()), for_admins, to_parent()).visible,
        ["whoever has the scope admin and sees its up in parents"]
    );
    assert_eq!(
        children_of(
            by_column(),
            by_parent(),
            to_parent().when("owner", CallerField::Subject)
        )
        .visible,
        ["whoever sees its up in parents (joined when owner = the caller's subject)"]
    );
    assert_eq!(
        children_of(by_column(), TableRules::new(Tenant::Shared), to_parent()).visible,
        ["anyone of any tenant"]
    );
    let shared_if_null = TableRules::new(Tenant::ColumnOrShared("tenant".into()));
    assert_eq!(
        children_of(by_column(), shared_if_null, to_parent()).visible,
        ["anyone of each tenant that has the row"]
    );
}

#[test]
fn the_words_name_a_table_s_own_scopes_and_spell_out_lists_and_claims() {
    let rule = Rule::new()
        .condition("kind", Condition::new(Operator::NotIn, json!([8, 9])))
        .condition("owner", CallerField::Claim("team".into()));
    let children = TableRules::new("tenant").scope("billing").visible(rule);
    assert_eq!(
        children_of(TableRules::new("tenant"), children, to_parent()).visible,
        ["whoever has the scope billing, where kind is none of [8,9] and owner = the caller's claim team"]
    );
}

#[tokio::test]
async fn a_rule_that_passes_a_user_s_own_rows_is_per_user_however_it_is_written() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql(ROWS).await;
    for path in ["up.kind", "up . kind", "(up.kind)", "`up`.kind"] {
        let children = TableRules::new("tenant").visible(Rule::new().condition(path, "a"));
        let tables = family(
            owned(TableRules::new("tenant")).columns(["kind"]),
            children,
            to_parent(),
        );
        assert!(tables.describe(&|_| true)[0].audience.is_per_user, "{path}");
        db.declare(tables);
        let seen = seen_in(&Asking::new(&db, Query::all()).await, "acme").await;
        assert_ne!(seen[0], seen[1], "{path}");
    }
}

#[tokio::test]
async fn a_computed_column_is_reported_with_the_scopes_of_what_it_is_made_of() {
    let mut db = Fixture::new(Engine::Sqlite).await;
    db.sql(ROWS).await;
    let children = TableRules::new("tenant").columns([
        Field::new("parent").scope("pii"),
        Field::computed("twice", "parent * 2"),
        Field::computed("parent_kind", "up.kind"),
    ]);
    let parents = TableRules::new("tenant").scope("hr").columns(["kind"]);
    db.declare(family(parents, children, to_parent()));
    let report = db.database.schema().report(&[], &|_| true).await.unwrap();
    assert_eq!(
        report.tables[0].columns,
        [
            "parent (with pii)",
            "twice (with pii)",
            "parent_kind (with hr and pii)",
            "id"
        ]
    );
    assert_eq!(report.tables[1].columns, ["kind", "id"]);
}
