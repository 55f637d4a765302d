// Reads what a token says of itself. That is only for labels: the server judges every request.
import { isObject, spell, tryParse } from "../parts/json.js";

/**
 * @typedef {object} Caller
 * @property {string} token
 * @property {string | undefined} issuer The identity provider, unless the token is one of Porthole's own.
 * @property {string | undefined} tenant An identity provider names it in a claim that only the server knows.
 * @property {string | undefined} subject
 * @property {string[]} scopes
 * @property {string[]} claims The other claims of one of Porthole's own tokens, each as `name=value`.
 * @property {boolean} server
 * @property {number} expires In milliseconds since the epoch.
 */

export const INSPECT_SCOPE = "porthole:inspect";
const RESERVED = ["iss", "aud", "exp", "iat", "nbf", "jti", "sub", "tenant", "scope", "scp", "server"];

/**
 * Takes a token as people paste it: quoted, wrapped over lines, or after `Bearer`.
 * @param {string} text
 * @returns {Caller | undefined}
 */
export function read(text) {
  const token = text.replace(/^.*?\bBearer\s/is, "").replace(/[\s"']/g, "");
  const [header, claims] = /^([\w-]+)\.([\w-]+)\.[\w-]+$/.exec(token)?.slice(1).map(decode) ?? [];
  if (!isObject(header) || !isObject(claims)) return undefined;
  const common = {
    token,
    subject: claims.sub == null ? undefined : spell(claims.sub),
    expires: Number(spell(claims.exp)) * 1000,
  };
  if (header.alg !== "HS256") {
    const issuer = spell(claims.iss ?? "an unknown issuer");
    return {
      ...common,
      issuer: URL.parse(issuer)?.host ?? issuer,
      tenant: undefined,
      scopes: [],
      claims: [],
      server: false,
    };
  }
  const others = Object.entries(claims).filter(([name]) => !RESERVED.includes(name));
  return {
    ...common,
    issuer: undefined,
    tenant: spell(claims.tenant),
    scopes: [claims.scope ?? claims.scp ?? []].flat().flatMap((scope) => spell(scope).match(/\S+/g) ?? []),
    claims: others.map(([name, value]) => `${name}=${spell(value)}`),
    server: claims.server === true,
  };
}

/** @param {string} part */
function decode(part) {
  if (part.length % 4 === 1) return undefined;
  const bytes = Uint8Array.from(atob(part.replaceAll("-", "+").replaceAll("_", "/")), (one) => one.charCodeAt(0));
  return tryParse(new TextDecoder().decode(bytes));
}

/**
 * Two tokens for which this is the same stand for the same caller. Of an identity provider's token too little
 * is known, so its end stands for it.
 * @param {Caller} caller
 */
export function identity({ token, issuer, tenant, subject, scopes, claims, server }) {
  return issuer ? token.slice(-16) : JSON.stringify([tenant, subject, scopes.toSorted(), claims, server]);
}

/**
 * A caller in words. The brackets tell a scope from a subject of the same name.
 * @param {Caller} caller
 */
export function label({ token, issuer, tenant, subject, scopes, claims, server }) {
  const held = [...scopes, ...claims].join(" ");
  const who = [tenant, subject].filter(Boolean).join(" / ") + (held && ` [${held}]`);
  const kind = server ? "server" : "agent";
  return issuer ? `${who} (${kind}, from ${issuer}, …${token.slice(-6)})`.trim() : `${who} (${kind})`;
}

/**
 * The command that makes a token for this caller with which every screen works.
 * @param {Pick<Caller, "tenant" | "subject" | "scopes">} caller
 */
export function command({ tenant, subject, scopes }) {
  /** @type {(name: string, value: string) => string} */
  const option = (name, value) =>
    /^\w[\w.:@/-]*$/.test(value) ? `--${name} ${value}` : `--${name}='${value.replaceAll("'", "'\\''")}'`;
  const held = [...new Set([...scopes, INSPECT_SCOPE])].map((scope) => option("scope", scope));
  const who = [option("tenant", tenant ?? "TENANT"), ...(subject ? [option("subject", subject)] : [])];
  return ["porthole token", ...who, "--server", ...held].join(" ");
}
