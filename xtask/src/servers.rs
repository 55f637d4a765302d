//! Starts throwaway databases and web servers on loopback, for tests and benchmarks.

use std::{
    fmt,
    fs::{self, File},
    mem,
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use tempfile::TempDir;
use url::Url;

use crate::{
    command::{Outcome, read},
    install::{conda, conda_into, is_root, program},
};

/// The user and group id of `nobody`. PostgreSQL and PgBouncer refuse to run as root.
const UNPRIVILEGED: u32 = 65_534;

/// A running server. It can be killed, frozen and started again on the same port and files.
pub struct Server {
    command: Command,
    /// A command that succeeds once the server is ready, for a server that listens before it is.
    probe: Option<Command>,
    /// The process, while it runs.
    child: Option<Child>,
    port: u16,
    url: String,
    folder: TempDir,
}

/// The programs and options in which MySQL and MariaDB differ.
struct MySqlLike<'a> {
    server: &'a Path,
    server_options: &'a [&'a str],
    /// The program that creates the data folder.
    installer: &'a Path,
    installer_options: &'a [&'a str],
}

impl Server {
    /// Debian's PostgreSQL with a password and optional TLS, whose URL is a superuser's.
    pub fn postgres() -> Outcome<Self> {
        Self::postgres_with_tls(folder()?, &program("postgres")?.with_file_name(""))
    }

    /// The same without TLS, so that it needs no OpenSSL, and with these settings, each as `name=value`.
    pub fn plain_postgres(settings: &[&str]) -> Outcome<Self> {
        Self::postgres_in(folder()?, &program("postgres")?.with_file_name(""), settings)
    }

    /// Like [`Self::postgres`], with PostgreSQL 18 from conda-forge.
    pub fn postgres18() -> Outcome<Self> {
        let folder = folder()?;
        // It is installed beside its data, because `nobody` may not be able to read the workspace.
        let prefix = folder.path().join("programs");
        conda_into(&prefix, "postgresql=18")?;
        Self::postgres_with_tls(folder, &prefix.join("bin"))
    }

    fn postgres_with_tls(folder: TempDir, programs: &Path) -> Outcome<Self> {
        write_certificates(folder.path())?;
        give_to_unprivileged(&folder.path().join("key.pem"))?;
        let settings = ["ssl=on", "ssl_cert_file=../cert.pem", "ssl_key_file=../key.pem"];
        Self::postgres_in(folder, programs, &settings)
    }

    /// `programs` is the folder that has `postgres` and `initdb`.
    fn postgres_in(folder: TempDir, programs: &Path, settings: &[&str]) -> Outcome<Self> {
        let port = free_port()?;
        let dir = folder.path();
        fs::write(dir.join("password"), "porthole")?;
        let init = "--username=porthole --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --locale=C.UTF-8";
        let mut initdb = unprivileged(&programs.join("initdb"), dir)?;
        read(initdb.args(init.split(' ')).args(["--no-sync", "data"]))?;

        let mut command = unprivileged(&programs.join("postgres"), dir)?;
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        // The zone is not UTC, so that no test can come to rely on UTC.
        let always = ["fsync=off", "max_connections=400", "timezone=Asia/Kolkata"];
        for setting in always.iter().chain(settings) {
            command.args(["-c", setting]);
        }
        let mut probe = Command::new(programs.join("pg_isready"));
        probe.args(["-h", "127.0.0.1", "-p", &port.to_string()]);
        probe.args(["-U", "porthole", "-d", "postgres"]);
        let url = format!("postgres://porthole:porthole@127.0.0.1:{port}/postgres");
        Self::launch(command, Some(probe), port, url, folder)
    }

    /// PgBouncer in transaction mode, with two server connections to the PostgreSQL at `upstream`. It asks that server
    /// for the password of any account but the URL's, so a test can make its own.
    pub fn pgbouncer(upstream: &str) -> Outcome<Self> {
        let folder = folder()?;
        let port = free_port()?;
        let mut url = Url::parse(upstream)?;
        let host = url.host_str().ok_or("the URL has no host")?;
        let upstream_port = url.port().unwrap_or(5432);
        let user = url.username();
        let settings = format!(
            "[databases]\n* = host={host} port={upstream_port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
             auth_user = {user}\npool_mode = transaction\ndefault_pool_size = 2\nmax_client_conn = 500\n\
             ignore_startup_parameters = extra_float_digits\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), settings)?;
        let users = format!("{user:?} {:?}\n", url.password().unwrap_or(""));
        fs::write(folder.path().join("users"), users)?;
        let mut command = unprivileged(&program("pgbouncer")?, folder.path())?;
        command.arg("pgbouncer.ini");
        url.set_host(Some("127.0.0.1"))?;
        url.set_port(Some(port)).map_err(|()| "the URL takes no port")?;
        url.set_query(None);
        Self::launch(command, None, port, url.into(), folder)
    }

    /// MariaDB with optional TLS, whose URL is an administrator's.
    pub fn mariadb() -> Outcome<Self> {
        Self::mysql_like(&MySqlLike {
            server: &program("mariadbd")?,
            server_options: &[],
            installer: &program("mariadb-install-db")?,
            installer_options: &["--skip-test-db", "--auth-root-authentication-method=normal"],
        })
    }

    /// MySQL with optional TLS, whose URL is an administrator's.
    pub fn mysql() -> Outcome<Self> {
        let mysqld = conda("mysql-server", "mysqld")?;
        Self::mysql_like(&MySqlLike {
            server: &mysqld,
            server_options: &["--mysqlx=OFF", "--skip-log-bin"],
            installer: &mysqld,
            installer_options: &["--initialize-insecure"],
        })
    }

    /// nginx with one worker, serving on a free port. `http` and `server` are added to the blocks of those names.
    pub fn nginx(http: &str, server: &str) -> Outcome<Self> {
        let folder = folder()?;
        let port = free_port()?;
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path tmp;"));
        let settings = format!(
            "daemon off; pid nginx.pid; error_log stderr; events {{ worker_connections 4096; }}\n\
             http {{ access_log off; keepalive_requests 10000000; {} {http}\n\
             server {{ listen 127.0.0.1:{port}; {server} }} }}\n",
            temporary.concat()
        );
        fs::write(folder.path().join("nginx.conf"), settings)?;
        let mut command = unprivileged(&program("nginx")?, folder.path())?;
        command
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path());
        Self::launch(command, None, port, format!("http://127.0.0.1:{port}"), folder)
    }

    /// Any program that speaks HTTP on `port` of 127.0.0.1.
    pub fn http(command: Command, port: u16) -> Outcome<Self> {
        Self::launch(command, None, port, format!("http://127.0.0.1:{port}"), folder()?)
    }

    /// Where it listens, with the account if it has one.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its folder. A database's has `ca.pem`, the authority of its certificate for 127.0.0.1.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Its process id, while it runs.
    pub fn pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// What it has printed.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.folder().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Sends a signal, such as `STOP` or `CONT`, to the server and the processes that it started.
    pub fn signal(&self, name: &str) -> Outcome {
        let pid = self.pid().ok_or("the server is not running")?;
        // PostgreSQL's children each lead a process group of their own, so they are named one by one.
        let script = "kill -s $0 $1 $(pgrep -P $1); true";
        read(Command::new("sh").args(["-c", script, name, &pid.to_string()]))?;
        Ok(())
    }

    /// Ends it at once, as a crash would.
    pub fn kill(&mut self) -> Outcome {
        // It is frozen first, so that it cannot start a child that would outlive it.
        self.signal("STOP")?;
        self.signal("KILL")?;
        self.wait()
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> Outcome {
        if let Some(mut child) = self.child.take() {
            child.wait()?;
        }
        Ok(())
    }

    /// Kills it if it runs, starts it again, and waits until it answers.
    pub fn restart(&mut self) -> Outcome {
        if self.child.is_some() {
            self.kill()?;
        }
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder().join("log"))?;
        let child = self
            .command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()?;
        let child = self.child.insert(child);
        let began = Instant::now();
        while child.try_wait()?.is_none() && began.elapsed() < Duration::from_secs(120) {
            let listens = TcpStream::connect(("127.0.0.1", self.port)).is_ok();
            if listens && self.probe.as_mut().is_none_or(|probe| read(probe).is_ok()) {
                return Ok(());
            }
            sleep(Duration::from_millis(25));
        }
        Err(format!("{:?} did not come up:\n{}", self.command.get_program(), self.log()).into())
    }

    /// Shuts PostgreSQL down in good order, which keeps its unlogged tables, and starts it as the last argument of
    /// `wrapper`, such as a profiler. With an empty `wrapper`, it runs by itself again.
    pub fn restart_postgres_under(&mut self, wrapper: &[String]) -> Outcome {
        let pid = self.pid().ok_or("the server is not running")?;
        read(Command::new("sh").args(["-c", "kill -s INT $0", &pid.to_string()]))?;
        self.wait()?;
        let Some((program, options)) = wrapper.split_first() else {
            return self.restart();
        };
        let mut wrapped = unprivileged(program.as_ref(), self.folder())?;
        wrapped.args(options).arg(self.command.get_program());
        wrapped.args(self.command.get_args());
        let plain = mem::replace(&mut self.command, wrapped);
        let outcome = self.restart();
        self.command = plain;
        outcome
    }

    fn mysql_like(programs: &MySqlLike<'_>) -> Outcome<Self> {
        let folder = folder()?;
        let port = free_port()?;
        let dir = folder.path();
        write_certificates(dir)?;
        let file = |option: &str, name: &str| format!("--{option}={}", dir.join(name).display());
        let mut common = vec!["--no-defaults".into(), file("datadir", "data"), file("tmpdir", "")];
        if is_root()? {
            common.push("--user=root".into());
        }
        let mut installer = Command::new(programs.installer);
        read(installer.args(&common).args(programs.installer_options))?;

        let account = "CREATE DATABASE IF NOT EXISTS porthole CHARACTER SET utf8mb4;\n\
                       CREATE USER IF NOT EXISTS porthole@'127.0.0.1' IDENTIFIED BY 'porthole';\n\
                       GRANT ALL ON *.* TO porthole@'127.0.0.1' WITH GRANT OPTION;\n";
        fs::write(dir.join("init.sql"), account)?;
        let settings = "--bind-address=127.0.0.1 --skip-name-resolve --max-connections=400 --max-allowed-packet=512M \
                        --default-time-zone=+05:30 --innodb-flush-log-at-trx-commit=2 --character-set-server=utf8mb4";
        let mut command = Command::new(programs.server);
        command
            .args(&common)
            .args(settings.split_whitespace())
            .args(programs.server_options)
            .arg(format!("--port={port}"));
        command.args([
            file("socket", "socket"),
            file("pid-file", "pid"),
            file("init-file", "init.sql"),
        ]);
        command.args([
            file("ssl-ca", "ca.pem"),
            file("ssl-cert", "cert.pem"),
            file("ssl-key", "key.pem"),
        ]);
        let url = format!("mysql://porthole:porthole@127.0.0.1:{port}/porthole");
        Self::launch(command, None, port, url, folder)
    }

    fn launch(command: Command, probe: Option<Command>, port: u16, url: String, folder: TempDir) -> Outcome<Self> {
        let mut server = Self {
            command,
            probe,
            child: None,
            port,
            url,
            folder,
        };
        server.restart()?;
        Ok(server)
    }
}

/// The URL and the command are left out, because they may hold a password.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("program", &self.command.get_program())
            .field("port", &self.port)
            .finish_non_exhaustive()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// A loopback port that nothing listens on right now.
pub fn free_port() -> Outcome<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn folder() -> Outcome<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix("porthole-")
        .permissions(fs::Permissions::from_mode(0o755))
        .tempdir()?;
    give_to_unprivileged(folder.path())?;
    Ok(folder)
}

/// If we run as root, makes `nobody` the owner, so that a server which runs as `nobody` can use the file or folder.
fn give_to_unprivileged(path: &Path) -> Outcome {
    if is_root()? {
        chown(path, Some(UNPRIVILEGED), Some(UNPRIVILEGED))?;
    }
    Ok(())
}

/// A command that runs in `dir`, and as `nobody` if we run as root.
fn unprivileged(program: &Path, dir: &Path) -> Outcome<Command> {
    let mut command = Command::new(program);
    if is_root()? {
        command.uid(UNPRIVILEGED).gid(UNPRIVILEGED);
    }
    command.current_dir(dir);
    Ok(command)
}

/// Writes `ca.pem`, and `cert.pem` and `key.pem` for 127.0.0.1.
fn write_certificates(dir: &Path) -> Outcome {
    let new = "req -x509 -newkey rsa:2048 -nodes -days 2";
    let authority = "-subj /CN=authority -keyout ca.key -out ca.pem";
    let leaf = "-subj /CN=127.0.0.1 -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for arguments in [authority, leaf] {
        let mut openssl = Command::new("openssl");
        openssl.args(new.split(' ')).args(arguments.split_whitespace());
        read(openssl.current_dir(dir))?;
    }
    Ok(())
}
