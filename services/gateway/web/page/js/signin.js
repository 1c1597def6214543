import { get, post, useKey } from "./api.js";
import { fill, h } from "./dom.js";
import { button, problem } from "./parts.js";

const attemptItem = "reins-attempt";

/** @param {Record<string, Json>} proof */
async function signIn(proof) {
  useKey((await post("/auth/sign-in", proof)).secret);
}

/** Signs in with what the address holds: a one-time link, or the provider's reply. Neither stays in the history. */
export async function signInByAddress() {
  const reply = new URLSearchParams(location.search);
  if (location.hash.startsWith("#link=")) {
    const link = location.hash.slice("#link=".length);
    history.replaceState(null, "", "/");
    await signIn({ link });
  } else if (reply.has("state")) {
    const { attempt = "", hash = "" } = JSON.parse(sessionStorage.getItem(attemptItem) ?? "{}");
    sessionStorage.removeItem(attemptItem);
    history.replaceState(null, "", `/${hash}`);
    if (attempt && reply.has("error")) throw new Error(`The provider did not sign you in: ${reply.get("error")?.slice(0, 60)}`);
    await signIn({ reply: new Map(Object.entries({ attempt, code: reply.get("code") ?? "", state: reply.get("state") })) });
  }
}

async function visitProvider() {
  const { url, attempt } = await post("/auth/begin");
  sessionStorage.setItem(attemptItem, JSON.stringify({ attempt, hash: location.hash }));
  location.assign(url);
}

/**
 * @param {AbortSignal} signal
 * @param {() => void} done
 * @param {unknown} [cause] Why the person is not signed in.
 */
export function signInView(signal, done, cause) {
  const [provider, outcome] = [h("div", "provider"), h("div", "", Boolean(cause) && problem(cause))];
  const fail = (/** @type {unknown} */ error) => fill(outcome, problem(error));
  get("/auth/provider", signal).then(({ name }) => {
    if (name)
      fill(
        provider,
        button(`Sign in with ${name}`, () => visitProvider().catch(fail), "primary"),
        h("p", "dim", "or"),
      );
  }, fail);
  const token = h("input", { type: "password", name: "token", required: true, autocomplete: "off", placeholder: "reins_…" });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn({ token: token.value }).then(done, fail);
  };
  return h(
    "main",
    "sign-in",
    h("img", { src: "/icon.svg", alt: "", width: "44", height: "44" }),
    h("h1", "", "Sign in to Reins"),
    outcome,
    provider,
    h("form", { onsubmit }, h("label", "field", h("span", "label", "Token"), token), h("button", "", "Sign in with a token")),
    h("p", "dim", "An admin makes one with ", h("code", "", "reins token create"), "."),
  );
}
