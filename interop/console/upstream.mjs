// A small MCP server over TLS on loopback, with an OAuth provider.
// `/none`, `/bearer` and `/oauth` differ in who may call.
import { once } from "node:events";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";

export const BEARER = "wiki-secret";
const GRANTED = "granted-token";

const SEARCH = {
  type: "object",
  required: ["query"],
  properties: {
    query: { type: "string", description: "Words to look for." },
    space: { type: "string", enum: ["docs", "blog"] },
    archived: { type: "boolean" },
    kinds: { type: "array", items: { enum: ["page", "comment"] } },
    authors: { type: "array", items: { type: "integer" } },
    after: { anyOf: [{ type: "integer" }, { type: "null" }] },
    version: { anyOf: [{ type: "number" }, { type: "string" }] },
    range: { type: "object" },
  },
};

/** A test may change `tools`, `consents`, `grants` and `isDown` while it runs. `calls` has the body of each `tools/call`. */
export async function startUpstream(tls) {
  const upstream = {
    tools: [
      { name: "search", description: "Finds pages by their text.", inputSchema: SEARCH },
      { name: "erase", description: "Erases <b>all</b> pages.\u202E\u{E0041}", inputSchema: { type: "object" } },
    ],
    consents: true,
    grants: true,
    isDown: false,
    calls: [],
  };
  const server = createServer(tls, async (request, response) => {
    const [status, body, headers] = answer(upstream, request, await text(request));
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  server.on("connection", (socket) => socket.unref());
  return Object.assign(upstream, { origin: `https://127.0.0.1:${server.address().port}` });
}

function answer(upstream, request, body) {
  const { origin } = upstream;
  const { pathname, searchParams } = new URL(request.url, origin);
  const guarded = (token) =>
    request.headers.authorization === `Bearer ${token}`
      ? mcp(upstream, body)
      : [401, {}, { "www-authenticate": "Bearer" }];
  if (upstream.isDown) return [503, {}];
  switch (pathname) {
    case "/none":
      return mcp(upstream, body);
    case "/bearer":
      return guarded(BEARER);
    case "/oauth":
      return guarded(GRANTED);
    case "/.well-known/oauth-protected-resource/oauth":
      return [200, { resource: `${origin}/oauth`, authorization_servers: [origin] }];
    case "/.well-known/oauth-authorization-server":
      return [200, metadata(origin)];
    case "/register":
      return [201, { ...JSON.parse(body), client_id: "console-test", token_endpoint_auth_method: "none" }];
    case "/authorize":
    case "/authorize/docks": {
      upstream.authorizedAt = pathname;
      const outcome = upstream.consents ? { code: "the-code" } : { error: "access_denied" };
      const query = new URLSearchParams({ ...outcome, state: searchParams.get("state") });
      return [302, "", { location: `${searchParams.get("redirect_uri")}?${query}` }];
    }
    case "/token":
      upstream.tokenRequest = body;
      if (!upstream.grants) return [400, { error: "invalid_client" }];
      return [200, { access_token: GRANTED, token_type: "Bearer", expires_in: 3600 }];
    default:
      return [404, {}];
  }
}

function metadata(origin) {
  return {
    issuer: origin,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
    response_types_supported: ["code"],
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["none", "client_secret_post"],
  };
}

function mcp(upstream, body) {
  if (body === "") return [405, {}];
  const { id, method } = JSON.parse(body);
  if (id === undefined) return [202, ""];
  if (method === "tools/call") upstream.calls.push(body);
  const result = {
    initialize: {
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "wiki", version: "1" },
    },
    "tools/list": { tools: upstream.tools },
    "tools/call": { content: [{ type: "text", text: '[{"id":123456789012345678901234567890,"score":1.10}]' }] },
  }[method];
  return [
    200,
    { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "No such method." } }) },
  ];
}
