//! Measures Porthole's memory when a source sends far too much data.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
    thread,
};

use serde_json::json;
use xtask::{Outcome, read};

use super::{
    backends::Bench,
    gateways::{Config, Gateway, ITEM_TOOL},
    report::table,
    work::{Request, Tenancy, Work},
};

/// Writes the SQLite file `huge.db` with one cell of 200 MB, and the file `bomb`, which unpacks to 500 MB.
const WRITE_HUGE_FILES: &str = "
import gzip, sqlite3
sqlite3.connect('huge.db').executescript(
    'CREATE TABLE huge (tenant INT, body TEXT); INSERT INTO huge VALUES (1, hex(zeroblob(100000000)))')
open('bomb', 'wb').write(gzip.compress(bytes(500_000_000)))
";

/// A tool whose source has too much data.
struct Case {
    name: &'static str,
    /// The tool's keys, as YAML.
    tool: String,
    /// A text that its answer must have.
    expected: &'static str,
}

pub(super) fn hostile(bench: &Bench) -> Outcome {
    bench.sql(
        "CREATE VIEW million AS SELECT id, 1 AS tenant, status FROM orders;
         CREATE TABLE huge AS SELECT 1 AS tenant, repeat('x', 200000000) AS body",
    )?;
    let mut python = Command::new(crate::integration::python()?);
    read(python.args(["-c", WRITE_HUGE_FILES]).current_dir(bench.folder()))?;
    let sources = format!(
        "  file: {{ database: 'sqlite:huge.db' }}\n  hostile: {{ http: '{}', network: private }}",
        hostile_server(bench)?
    );

    table(&["The source has", "Added MiB", "The answer"]);
    let item = Work::item(Tenancy::Tokens(&bench.tokens));
    let request = Request::call(&bench.tokens[0], "hostile", &json!({}));
    for Case { name, tool, expected } in cases() {
        let tools = format!("{ITEM_TOOL}  hostile: {{ description: d, {tool} }}");
        let gateway = Gateway::porthole(bench, &Config::new(tools).with_sources(&sources), &item)?;
        let before = gateway.memory()?;
        for _ in 0..5 {
            let answer = request.send(&gateway.url)?;
            if !answer.contains(expected) {
                return Err(format!("{name}: {answer:.300}").into());
            }
        }
        let added = gateway.peak_memory()? - before;
        println!("| {name} | {added:.1} | has `{expected}` |");
    }
    Ok(())
}

fn cases() -> [Case; 7] {
    let rows = |source, table, rest| format!("source: {source}, table: {table}, tenant: tenant, {rest}");
    let get = |path| format!("source: hostile, path: /{path}, tenant: shared, max_bytes: 1000000");
    [
        Case {
            name: "A million matching rows",
            tool: rows("shop", "million", "columns: [id, status], key: [id], limit: 1000"),
            expected: "next_cursor",
        },
        Case {
            name: "A 200 MB cell in PostgreSQL",
            tool: rows("shop", "huge", "columns: [body]"),
            expected: "too_large",
        },
        Case {
            name: "The same with `truncate`",
            tool: rows("shop", "huge", "columns: [body], truncate: { body: 200 }"),
            expected: "[cut]",
        },
        Case {
            name: "A 200 MB cell in SQLite",
            tool: rows("file", "huge", "columns: [body]"),
            expected: "too_large",
        },
        Case {
            name: "A 100 MB body",
            tool: get("large"),
            expected: "too_large",
        },
        Case {
            name: "An endless body",
            tool: get("endless"),
            expected: "too_large",
        },
        Case {
            name: "A gzip bomb of 500 MB",
            tool: get("bomb"),
            expected: "too_large",
        },
    ]
}

/// Starts a server on loopback that answers `/large`, `/bomb` and `/endless`, and gives its URL.
fn hostile_server(bench: &Bench) -> Outcome<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    let bomb = bench.folder().join("bomb");
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // An error is expected, because Porthole hangs up on each of these answers.
            let _ = answer_with_too_much(stream, &bomb);
        }
    });
    Ok(url)
}

fn answer_with_too_much(mut stream: TcpStream, bomb: &Path) -> io::Result<()> {
    let mut buffer = [0; 4_096];
    let length = stream.read(&mut buffer)?;
    let request = &buffer[..length];
    if request.starts_with(b"GET /large") {
        respond(stream, "Content-Length: 100000000", io::repeat(b'x').take(100_000_000))
    } else if request.starts_with(b"GET /bomb") {
        respond(stream, "Content-Encoding: gzip", File::open(bomb)?)
    } else {
        respond(stream, "Connection: close", io::repeat(b'x'))
    }
}

fn respond(mut stream: TcpStream, header: &str, mut body: impl Read) -> io::Result<()> {
    write!(stream, "HTTP/1.1 200 OK\r\n{header}\r\n\r\n")?;
    io::copy(&mut body, &mut stream)?;
    Ok(())
}
