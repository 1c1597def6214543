// Calls of the REST API. The token's other half is in a cookie that scripts cannot read.
import { at, parse, plain, stringify, textAt } from "./json.js";
import { pause } from "./time.js";

export const keyItem = "reins-key";

// Another tab may sign in as someone else. This one keeps acting as the person that it shows.
let key = localStorage.getItem(keyItem) ?? "";

/** @param {string} next */
export function useKey(next) {
  key = next;
  localStorage.setItem(keyItem, next);
}

export const hasKey = () => key !== "";

export class Refusal extends Error {
  /** @param {Json} body */
  constructor(body) {
    super(textAt(body, "message"));
    this.code = textAt(body, "error");
    /** @type {Resolution | undefined} */
    this.resolution = plain(at(body, "resolution") ?? null) ?? undefined;
  }
}

/**
 * Whether the same call may yet succeed.
 * @param {unknown} error
 */
export const passing = (error) => !(error instanceof Refusal) || ["unavailable", "overloaded", "internal"].includes(error.code);

/**
 * A template tag that encodes each value as one segment of a path.
 * @param {TemplateStringsArray} pieces
 * @param {string[]} values
 */
export const path = (pieces, ...values) => String.raw(pieces, ...values.map(encodeURIComponent));

/**
 * @param {string} route
 * @param {Record<string, string | undefined>} parameters
 */
export const query = (route, parameters) =>
  `${route}?${new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : [])))}`;

/**
 * @param {string} url
 * @param {RequestInit & {headers?: Record<string, string>}} init
 */
export async function send(url, init) {
  if (/\/\.\.?(\/|\?|$)/.test(url))
    throw new Refusal(new Map([["message", "A browser cannot ask for a name made of dots. Use the reins command."]]));
  const response = await fetch(url, { ...init, headers: { ...init.headers, "Reins-Key": key } }).catch(() => undefined);
  if (response?.ok) return response;
  if (response?.headers.get("Content-Type") !== "application/json") throw new Error("The server cannot be reached.");
  const refusal = new Refusal(parse(await response.text()));
  if (refusal.code === "unauthorized" && url.startsWith("/v1/")) dispatchEvent(new CustomEvent("signedout", { detail: refusal }));
  throw refusal;
}

/**
 * Reads until the server answers or the signal fires.
 * @param {string} url
 * @param {AbortSignal} signal
 */
export async function getExact(url, signal) {
  for (;;) {
    try {
      return parse(await (await send(url, { signal })).text());
    } catch (error) {
      if (signal.aborted || !passing(error)) throw error;
    }
    dispatchEvent(new CustomEvent("connection", { detail: false }));
    await pause(1000);
  }
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 */
export const get = async (url, signal) => plain(await getExact(url, signal));

/**
 * @param {string} url
 * @param {Record<string, Json | undefined>} fields
 * @param {Record<string, string>} headers
 */
export async function post(url, fields = {}, headers = {}) {
  const body = stringify(new Map(Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]))));
  return plain(parse(await (await send(url, { method: "POST", body, headers, signal: AbortSignal.timeout(30_000) })).text()));
}

/**
 * @param {Identity} me
 * @param {string} scope
 */
export const may = (me, scope) => me.scopes.some((held) => held === scope || held === "admin" || (held === "decide" && scope === "read"));
