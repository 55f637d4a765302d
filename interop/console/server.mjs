// A Porthole that a browser test starts, stops and configures by itself. The script's one argument is the JSON that
// `browse_own_server` in porthole/tests/it/console.rs makes.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";

export const settings = JSON.parse(process.argv[2]);
const { binary, folder } = settings;

/** The server's address is that of a proxy, so it stays the same over a restart. */
export async function startPorthole(config, prefix = "") {
  let child;
  let port;
  const proxy = await listen((request, response) => {
    if (!request.url.startsWith(`${prefix}/`)) return response.writeHead(404).end();
    const { method, headers } = request;
    const onward = forward(
      { host: "127.0.0.1", port, method, headers, path: request.url.slice(prefix.length) },
      (answer) => {
        answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      },
    );
    onward.on("error", () => response.writeHead(502).end("<h1>Bad gateway</h1>"));
    request.pipe(onward);
  });
  const base = proxy + prefix;
  write("porthole.yaml", `public_url: ${base}\n${config}`);
  process.on("exit", () => child?.kill("SIGKILL"));

  const porthole = {
    base,
    origin: proxy,
    async start() {
      child = spawn(binary, ["serve", "--listen", "127.0.0.1:0"], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
      let log = "";
      child.stderr.on("data", (text) => (log += text));
      await until(() => {
        assert.equal(child.exitCode, null, log);
        return (port = /listening on http:\/\/127.0.0.1:(\d+)/.exec(log)?.[1]);
      });
      await until(async () => (await fetch(`${base}/readyz`)).ok);
    },
    async stop() {
      child.kill("SIGKILL");
      await once(child, "exit");
    },
    run: (line) => execFileSync(binary, line.split(" "), { cwd: folder, encoding: "utf8", stdio: "pipe" }).trim(),
    token: (who) => porthole.run(`token --tenant ${who}`),
    edit: (change) => write("porthole.yaml", change(readFileSync(join(folder, "porthole.yaml"), "utf8"))),
    async request(token, path, body, method = body ? "POST" : "GET") {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const response = await fetch(`${base}/${path}`, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      assert(response.ok, `${path}: ${response.status} ${text}`);
      return text && JSON.parse(text);
    },
  };
  await porthole.start();
  return porthole;
}

/** Serves on loopback for as long as the script runs, and gives the origin. */
export async function listen(answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  server.on("connection", (socket) => socket.unref());
  return `http://127.0.0.1:${server.address().port}`;
}

export function write(name, text) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text);
}

/** A plain SQLite connection, without any of Porthole's functions. */
export function sqlite(name) {
  return new DatabaseSync(join(folder, name), { timeout: 30_000 });
}

/** Waits for a condition. The deadline is only there to end a test that would hang. */
export async function until(holds) {
  const began = Date.now();
  while (!(await holds())) {
    assert(Date.now() - began < 60_000, `gave up waiting until ${holds}`);
    await sleep(50);
  }
}
