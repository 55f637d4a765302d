//! Measures how throughput changes with ten times as many tools, tables, relations, tenants, schemas, clients or rows.

use serde_json::{Value, json};
use xtask::Outcome;

use super::{
    backends::{Bench, CUSTOMERS, TENANTS},
    gateways::{Config, Gateway, ORDERS_DECLARED, QUERY_TOOL, orders_tool},
    load::{BUSY, Figures, Load, in_turn},
    report::table,
    work::{ORDER_COLUMNS, ORDER_MARKER, Request, Tenancy, Work},
};

/// The customers of each tenant where it is the declarations that grow. Few rows make the cost of those show more.
const FEW_CUSTOMERS: usize = 5;

pub(super) fn tenfold(bench: &Bench) -> Outcome {
    table(&[
        "Change",
        "Calls/s before",
        "Calls/s after",
        "Ratio",
        "Range",
        "Own CPU, ratio",
        "Database CPU, ratio",
    ]);
    grow(bench, "100 to 1,000 tools", Setup::with_tools)?;
    grow(
        bench,
        "100 to 1,000 declared tables, with the query tool",
        Setup::with_tables,
    )?;
    grow(
        bench,
        "100 to 1,000 relations of the table that is queried",
        Setup::with_relations,
    )?;
    grow(
        bench,
        "100 to 1,000 tenants, each with its own schema",
        Setup::with_schemas,
    )?;
    grow_data(bench)
}

/// Compares what `setup` starts for 100 of something with what it starts for 1,000.
fn grow(bench: &Bench, name: &str, setup: fn(&Bench, usize) -> Outcome<Setup>) -> Outcome {
    let few = setup(bench, 100)?;
    let many = setup(bench, 1_000)?;
    compare(
        bench,
        name,
        few.load().pausing(&many.gateway),
        many.load().pausing(&few.gateway),
    )
}

fn grow_data(bench: &Bench) -> Outcome {
    let orders = Work::orders(Tenancy::Tokens(&bench.tokens));
    let few_tenants = new_table(bench, "few_tenants", 1_000, 50)?;
    let many_tenants = new_table(bench, "many_tenants", 10_000, 5)?;
    let many_rows = new_table(bench, "many_rows", TENANTS, 10 * CUSTOMERS)?;
    let tools = ["orders", "few_tenants", "many_tenants", "many_rows"].map(|table| orders_tool(table, table));
    let gateway = Gateway::porthole(bench, &Config::new(tools.concat()), &orders)?;
    let busy = |work| Load::new(&gateway, work, BUSY);

    let name = "1,000 to 10,000 tenants, each with its own token";
    compare(bench, name, busy(&few_tenants), busy(&many_tenants))?;
    let clients = |count| Load::new(&gateway, &orders, count);
    compare(bench, "100 to 1,000 clients", clients(100), clients(1_000))?;
    compare(bench, "1 to 10 million rows", busy(&orders), busy(&many_rows))?;

    bench.sql("CREATE INDEX ON many_rows (tenant_id, id)")?;
    let token = &bench.tokens[0];
    let first_page = page(token, &json!({}));
    let last_page = page(token, &arguments_of_last_page(&gateway.url, token)?);
    let name = "The first to the last page of 100,000 rows";
    compare(bench, name, busy(&first_page), busy(&last_page))
}

/// Creates a table of orders, and gives the work that reads it through the tool of the same name.
fn new_table(bench: &Bench, name: &str, tenants: usize, customers: usize) -> Outcome<Work> {
    bench.create_orders(name, tenants, customers)?;
    bench.prewarm(name)?;
    let tenancy = Tenancy::Tokens(&bench.tokens);
    Ok(Work::orders_in(tenancy, tenants, customers, |_| name.into()))
}

fn compare(bench: &Bench, name: &str, before: Load<'_>, after: Load<'_>) -> Outcome {
    let [before, after] = in_turn(bench, [before, after])?;
    let ratio = |figure: fn(&Figures) -> f64| after.of(figure).over(&before.of(figure));
    println!(
        "| {name} | {} | {} | {} | {} | {} |",
        before.rates().cell(0),
        after.rates().cell(0),
        ratio(|turn| turn.rate).cells_with_range(2),
        ratio(|turn| turn.own_cpu).cell(2),
        ratio(|turn| turn.database_cpu).cell(2)
    );
    Ok(())
}

/// A Porthole with many of something, and the work that it is measured with.
struct Setup {
    gateway: Gateway,
    work: Work,
}

impl Setup {
    /// Many tools on the table `orders`, which are called in turn.
    fn with_tools(bench: &Bench, count: usize) -> Outcome<Self> {
        let name = |number: usize| format!("orders_{}", number % count);
        let work = Work::orders_in(Tenancy::Tokens(&bench.tokens), TENANTS, CUSTOMERS, name);
        let tools: String = (0..count).map(|number| orders_tool(&name(number), "orders")).collect();
        Self::start(bench, &Config::new(tools), work)
    }

    /// A query tool that reads `orders`, and is offered many other tables.
    fn with_tables(bench: &Bench, count: usize) -> Outcome<Self> {
        let source = source_with_tables(bench, &format!("tables_{count}"), count, "")?;
        let work = Work::query(&bench.tokens, FEW_CUSTOMERS, &ORDER_COLUMNS);
        Self::start(bench, &Config::new(QUERY_TOOL).with_sources(source), work)
    }

    /// A query tool that reads `orders`, and follows the last of its many relations to 100 other tables.
    fn with_relations(bench: &Bench, count: usize) -> Outcome<Self> {
        let relation = |number| {
            format!(
                "link_{number}: {{ through: customer_id, table: other_{} }}",
                number % 100
            )
        };
        let relations: Vec<String> = (0..count).map(relation).collect();
        let relations = format!(", relations: {{ {} }}", relations.join(", "));
        let source = source_with_tables(bench, &format!("relations_{count}"), 100, &relations)?;
        let path = format!("link_{}.name", count - 1);
        let select = [&ORDER_COLUMNS[..], &[&path]].concat();
        let work = Work::query(&bench.tokens, FEW_CUSTOMERS, &select);
        Self::start(bench, &Config::new(QUERY_TOOL).with_sources(source), work)
    }

    /// Many tenants that each have 20 orders in a schema of their own, and call in turn.
    fn with_schemas(bench: &Bench, count: usize) -> Outcome<Self> {
        let database = format!("schemas_{count}");
        bench.sql(&format!("CREATE DATABASE {database}"))?;
        bench.create_orders_in(&database, "orders", count, 1)?;
        let create = |tenant| {
            format!(
                "CREATE SCHEMA tenant_{tenant};
                 CREATE TABLE tenant_{tenant}.orders AS SELECT * FROM public.orders WHERE tenant_id = {tenant};
                 ALTER TABLE tenant_{tenant}.orders ADD PRIMARY KEY (id)"
            )
        };
        create_and_analyze(bench, &database, (1..=count).map(create).collect())?;
        let source = format!(
            "  placed:\n    database: '{}'\n    placement: {{ schema: 'tenant_{{tenant}}', sample: '1' }}\n    \
             tables: {{ orders: {{ tenant: placed, columns: [id, customer_id, status, total, created_at] }} }}",
            bench.database_named(&database)
        );
        let tool = "  orders: { source: placed, description: Orders., table: orders, \
                    columns: [id, status, total, created_at], filters: { customer_id: customer_id } }";
        let work = Work::orders_in(Tenancy::Tokens(&bench.tokens), count, 1, |_| "orders".into());
        Self::start(bench, &Config::new(tool).with_sources(source), work)
    }

    fn start(bench: &Bench, config: &Config, work: Work) -> Outcome<Self> {
        let gateway = Gateway::porthole(bench, config, &work)?;
        Ok(Self { gateway, work })
    }

    fn load(&self) -> Load<'_> {
        Load::new(&self.gateway, &self.work, BUSY)
    }
}

/// Creates a database with `orders` and `count` other tables, and gives the source `declared` that has them all. The
/// database is new so that its catalog grows with the declarations. `more` is added to the keys that declare `orders`.
fn source_with_tables(bench: &Bench, database: &str, count: usize, more: &str) -> Outcome<String> {
    bench.sql(&format!("CREATE DATABASE {database}"))?;
    bench.create_orders_in(database, "orders", TENANTS, FEW_CUSTOMERS)?;
    let mut statements = Vec::new();
    let mut source = format!(
        "  declared:\n    database: '{}'\n    tables:\n      orders: {{ {ORDERS_DECLARED}{more} }}\n",
        bench.database_named(database)
    );
    for number in 0..count {
        statements.push(format!(
            "CREATE TABLE other_{number} (id int PRIMARY KEY, tenant_id int NOT NULL, name varchar(20) NOT NULL);
             INSERT INTO other_{number} SELECT n, n, 'Other' FROM generate_series(1, {FEW_CUSTOMERS}) AS n"
        ));
        source += &format!("      other_{number}: {{ tenant: tenant_id, columns: [id, name] }}\n");
    }
    create_and_analyze(bench, database, statements)?;
    Ok(source)
}

fn create_and_analyze(bench: &Bench, database: &str, mut statements: Vec<String>) -> Outcome {
    statements.push("VACUUM ANALYZE".into());
    bench.sql_in(database, &statements)
}

/// The work that reads one full page of `many_rows` again and again.
fn page(token: &str, arguments: &Value) -> Work {
    Work {
        marker: ORDER_MARKER,
        count: 100,
        requests: vec![Request::call(token, "many_rows", arguments)],
    }
}

/// Follows the cursors through all of one tenant's rows in `many_rows`.
fn arguments_of_last_page(url: &str, token: &str) -> Outcome<Value> {
    let mut arguments = json!({});
    loop {
        let answer: Value = Request::call(token, "many_rows", &arguments).send(url)?.parse()?;
        let text = answer["result"]["content"][0]["text"].as_str().ok_or("no page")?;
        let page: Value = text.parse()?;
        if page["has_more"] == false {
            return Ok(arguments);
        }
        arguments["cursor"] = page["next_cursor"].clone();
    }
}
