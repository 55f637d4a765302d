//! Sets up and starts each contender, which is Porthole or a peer, and reads its memory and sockets from `/proc`.

use std::{
    ffi::OsStr,
    fs,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use url::Url;
use xtask::{Outcome, free_port, install, read, root};

use super::{
    backends::{Bench, SECRET},
    work::{Tenancy, Work},
};

/// The statement that the peers run for `orders`.
const ORDERS: &str =
    "SELECT id, status, total, created_at FROM orders WHERE tenant_id = $1 AND customer_id = $2 ORDER BY id LIMIT 100";

/// What a part of the benchmark adds to Porthole's config, as lines of YAML. The sources `shop` and `api` are always there.
pub(super) struct Config {
    tools: String,
    sources: String,
    /// More keys of the source `shop`, each followed by a comma.
    shop_keys: &'static str,
    needs_lock_file: bool,
    wrapper: Vec<String>,
}

impl Config {
    pub(super) fn new(tools: impl Into<String>) -> Self {
        Self {
            tools: tools.into(),
            sources: String::new(),
            shop_keys: "",
            needs_lock_file: false,
            wrapper: Vec::new(),
        }
    }

    pub(super) fn with_sources(mut self, sources: impl Into<String>) -> Self {
        self.sources = sources.into();
        self
    }

    pub(super) fn with_shop_keys(mut self, keys: &'static str) -> Self {
        self.shop_keys = keys;
        self
    }

    /// Runs `porthole lock` before serving, which the tools of an MCP source need.
    pub(super) fn with_lock_file(mut self) -> Self {
        self.needs_lock_file = true;
        self
    }

    /// Serves as the last argument of this command, such as a profiler.
    pub(super) fn under(mut self, wrapper: Vec<String>) -> Self {
        self.wrapper = wrapper;
        self
    }

    /// Writes the config of the Porthole on `port`. It is renamed into place, which makes a running one reload it.
    fn write(&self, bench: &Bench, port: u16) -> Outcome<PathBuf> {
        let Self {
            tools,
            sources,
            shop_keys,
            ..
        } = self;
        let yaml = format!(
            "listen: 127.0.0.1:{port}\naudit: audit-{port}.jsonl\n\
             limits: {{ calls_per_second: 1000000, concurrent_calls: 2000 }}\n\
             sources:\n  shop: {{ {shop_keys} database: '{}' }}\n  api: {{ http: '{}', network: private }}\n{sources}\n\
             tools:\n{tools}\n",
            bench.database(),
            bench.api.url()
        );
        let file = bench.folder().join(format!("porthole-{port}.yaml"));
        fs::rename(bench.write("unfinished.yaml", yaml)?, &file)?;
        Ok(file)
    }
}

/// A running contender. It is killed when this is dropped.
pub(super) struct Gateway {
    child: Child,
    /// Its MCP endpoint.
    pub(super) url: String,
    /// From starting the process to its first right answer.
    pub(super) ready: Duration,
}

impl Gateway {
    /// Porthole with its default checks, an audit file and a raised rate limit. Like each contender below, it counts as
    /// started once it answers the first request of `first`.
    pub(super) fn porthole(bench: &Bench, config: &Config, first: &Work) -> Outcome<Self> {
        let port = free_port()?;
        let file = config.write(bench, port)?;
        let command = |wrapper: &[String], name: &str| {
            let mut words: Vec<&OsStr> = wrapper.iter().map(OsStr::new).collect();
            words.push(bench.binary.as_os_str());
            let mut command = Command::new(words[0]);
            command.args(&words[1..]).args([name, "--config"]).arg(&file);
            command.env("PORTHOLE_TOKEN_SECRET", SECRET);
            command
        };
        if config.needs_lock_file {
            read(&mut command(&[], "lock"))?;
        }
        Self::start(&mut command(&config.wrapper, "serve"), port, first)
    }

    /// Gives a Porthole a new config. It applies that soon after this returns.
    pub(super) fn reconfigure(&self, bench: &Bench, config: &Config) -> Outcome {
        config.write(bench, port_of(&self.url)?)?;
        Ok(())
    }

    /// Shuts it down in good order. Profiles and counts are written only then.
    pub(super) fn stop(mut self) -> Outcome {
        self.signal("TERM")?;
        let status = self.child.wait()?;
        if !status.success() {
            return Err(format!("{} ended with {status}", self.url).into());
        }
        Ok(())
    }

    /// Does `work` while this server's process is suspended.
    pub(super) fn paused_during<T>(&self, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        self.signal("STOP")?;
        let outcome = work();
        self.signal("CONT")?;
        outcome
    }

    fn signal(&self, name: &str) -> Outcome {
        read(Command::new("sh").args(["-c", "kill -s $0 $1", name, &self.pid().to_string()]))?;
        Ok(())
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn toolbox(bench: &Bench, first: &Work) -> Outcome<Self> {
        let database_port = port_of(bench.postgres.url())?;
        let config = format!(
            "sources:\n  shop: {{ kind: postgres, host: 127.0.0.1, port: {database_port}, database: postgres, user: porthole, \
             password: porthole, queryParams: {{ sslmode: disable, pool_max_conns: '16' }} }}\n  \
             api: {{ kind: http, baseUrl: '{}', allowedIpRanges: [127.0.0.1/32] }}\n\
             tools:\n  item: {{ kind: http, source: api, method: GET, path: /item.json, description: Items. }}\n  \
             orders: {{ kind: postgres-sql, source: shop, description: Orders., statement: '{ORDERS}', parameters: [\
             {{ name: tenant_id, type: integer, description: t }}, {{ name: customer_id, type: integer, description: c }}] }}\n",
            bench.api.url()
        );
        // The package's own entry point is a Python wrapper, which would count towards start-up and memory.
        let locate = "import toolbox_server as package; print(package.__path__[0])";
        let package = read(peers_python()?.args(["-c", locate]))?;
        let port = free_port()?;
        let mut command = Command::new(format!("{}/bin/toolbox", package.trim()));
        command.args(["--disable-version-check", "--log-level=WARN"]);
        command.args(["--address=127.0.0.1", &format!("--port={port}")]);
        command.arg("--config").arg(bench.write("toolbox.yaml", config)?);
        Self::start(&mut command, port, first)
    }

    pub(super) fn dbhub(bench: &Bench, first: &Work) -> Outcome<Self> {
        let parameter = |name| format!("[[tools.parameters]]\nname = '{name}'\ntype = 'integer'\ndescription = 'd'\n");
        let config = format!(
            "[[sources]]\nid = 'shop'\ndsn = '{}'\npool_max_connections = 16\n\
             [[tools]]\nname = 'orders'\ndescription = 'Orders.'\nsource = 'shop'\nstatement = '{ORDERS}'\n{}{}",
            bench.database(),
            parameter("tenant_id"),
            parameter("customer_id")
        );
        let mut command = install::with_node("node")?;
        let port = free_port()?;
        command.arg(install::node_modules("bench")?.join("@bytebase/dbhub/dist/index.js"));
        command.args(["--transport=http", "--host=127.0.0.1", &format!("--port={port}")]);
        command.arg("--config").arg(bench.write("dbhub.toml", config)?);
        Self::start(&mut command, port, first)
    }

    /// `mode` and `arguments` are those of `fastmcp_server.py`.
    pub(super) fn fastmcp(mode: &str, arguments: [&str; 2], first: &Work) -> Outcome<Self> {
        let mut command = peers_python()?;
        let port = free_port()?;
        command.arg(root().join("bench/fastmcp_server.py"));
        command.args([mode, &port.to_string()]).args(arguments);
        command.env("FASTMCP_CHECK_FOR_UPDATES", "off");
        command.env("FASTMCP_LOG_LEVEL", "WARNING");
        Self::start(&mut command, port, first)
    }

    /// Its resident memory now, in MiB.
    pub(super) fn memory(&self) -> Outcome<f64> {
        self.status_in_mib("VmRSS")
    }

    /// The most resident memory that it has had, in MiB.
    pub(super) fn peak_memory(&self) -> Outcome<f64> {
        self.status_in_mib("VmHWM")
    }

    /// How many file descriptors it has open.
    pub(super) fn descriptors(&self) -> Outcome<usize> {
        Ok(fs::read_dir(self.proc_file("fd"))?.count())
    }

    /// How many of its sockets are connected to the port of `url`.
    pub(super) fn connections_to(&self, url: &str) -> Outcome<usize> {
        let sockets = sockets_connected_to(port_of(url)?)?;
        let mut count = 0;
        // A descriptor may be closed while we look, so one that cannot be read is skipped.
        for descriptor in fs::read_dir(self.proc_file("fd"))?.flatten() {
            if fs::read_link(descriptor.path()).is_ok_and(|target| sockets.contains(&target)) {
                count += 1;
            }
        }
        Ok(count)
    }

    fn status_in_mib(&self, figure: &str) -> Outcome<f64> {
        let status = fs::read_to_string(self.proc_file("status"))?;
        let line = status.lines().find(|line| line.starts_with(figure));
        let line = line.ok_or("no such figure")?;
        let kib: f64 = line.split_whitespace().nth(1).ok_or("no number")?.parse()?;
        Ok(kib / 1_024.0)
    }

    fn proc_file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }

    fn start(command: &mut Command, port: u16, first: &Work) -> Outcome<Self> {
        let began = Instant::now();
        let child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut gateway = Self {
            child,
            url: format!("http://127.0.0.1:{port}/mcp"),
            ready: Duration::ZERO,
        };
        while let Err(failure) = first.once(&gateway.url) {
            if gateway.child.try_wait()?.is_some() || began.elapsed() > Duration::from_secs(60) {
                return Err(format!("{command:?} does not answer: {failure}").into());
            }
            sleep(Duration::from_millis(1));
        }
        gateway.ready = began.elapsed();
        Ok(gateway)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Porthole's tool for one customer's orders in `table`.
pub(super) fn orders_tool(name: &str, table: &str) -> String {
    format!(
        "  {name}: {{ source: shop, description: Orders., table: {table}, tenant: tenant_id, \
         columns: [id, status, total, created_at], filters: {{ customer_id: customer_id }} }}\n"
    )
}

/// Porthole's tools `orders` and `item`.
pub(super) fn both_tools() -> String {
    orders_tool("orders", "orders") + ITEM_TOOL
}

/// Porthole's tool that GETs `item.json` from nginx.
pub(super) const ITEM_TOOL: &str =
    "  item: { source: api, description: Items., path: /item.json, tenant: { header: X-Tenant } }\n";

/// Porthole's query tool on the source `declared`.
pub(super) const QUERY_TOOL: &str = "  query: { source: declared, query: all }\n";

/// The keys that declare a table of orders.
pub(super) const ORDERS_DECLARED: &str = "tenant: tenant_id, columns: [id, customer_id, status, total, created_at]";

/// The source `declared`, with the table `orders`.
pub(super) fn declared_source(bench: &Bench) -> String {
    declared_source_with(bench, "")
}

/// The same with more keys, each followed by a comma.
pub(super) fn declared_source_with(bench: &Bench, keys: &str) -> String {
    let url = bench.database();
    format!("  declared: {{ {keys} database: '{url}', tables: {{ orders: {{ {ORDERS_DECLARED} }} }} }}\n")
}

/// Porthole's tool that passes a call on to `item` of the source `far`.
pub(super) const PROXIED_TOOL: &str = "  proxied: { source: far, remote: item, tenant: shared }\n";

/// Starts another Porthole that serves `item`, to be an MCP source. It is the fastest MCP server at hand.
pub(super) fn start_upstream(bench: &Bench) -> Outcome<Gateway> {
    Gateway::porthole(
        bench,
        &Config::new(ITEM_TOOL),
        &Work::item(Tenancy::Tokens(&bench.tokens)),
    )
}

/// The MCP source `far`. Its config needs a lock file.
pub(super) fn far_source(bench: &Bench, upstream: &Gateway) -> String {
    let headers = format!("{{ Authorization: Bearer {} }}", bench.tokens[0]);
    format!(
        "  far: {{ mcp: '{}', network: private, headers: {headers} }}\n",
        upstream.url
    )
}

fn port_of(url: &str) -> Outcome<u16> {
    Ok(Url::parse(url)?.port().ok_or("no port")?)
}

/// This machine's sockets that are connected to `port`, each named as the target of a link in `/proc/PID/fd`.
fn sockets_connected_to(port: u16) -> Outcome<Vec<PathBuf>> {
    // The kernel writes ports in hexadecimal.
    let port = format!(":{port:04X}");
    let mut sockets = Vec::new();
    for line in fs::read_to_string("/proc/net/tcp")?.lines() {
        let columns: Vec<&str> = line.split_whitespace().collect();
        let remote_address = columns[2];
        if remote_address.ends_with(&port) {
            let inode = columns[9];
            sockets.push(format!("socket:[{inode}]").into());
        }
    }
    Ok(sockets)
}

fn peers_python() -> Outcome<Command> {
    Ok(Command::new(install::python("peers", &["bench/requirements.txt"])?))
}
