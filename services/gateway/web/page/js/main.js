// Signs in, draws the frame, and shows the view that the address names.
import { agentsView } from "./agents/view.js";
import { get, hasKey, keyItem, may, post } from "./api.js";
import { auditView } from "./audit/view.js";
import { fill, h } from "./dom.js";
import { inboxView } from "./inbox/view.js";
import { announce, button } from "./parts.js";
import { address } from "./route.js";
import { signInByAddress, signInView } from "./signin.js";
import { keepTime } from "./time.js";

const views = [
  { name: "inbox", title: "Inbox", scope: "read", open: inboxView },
  { name: "agents", title: "Agents", scope: "read", open: agentsView },
  { name: "audit", title: "Audit log", scope: "audit", open: auditView },
];

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let screen = new AbortController();

function nextScreen() {
  screen.abort();
  screen = new AbortController();
  return screen.signal;
}

/** @param {unknown} [cause] */
function showSignIn(cause) {
  document.title = "Sign in · Reins";
  fill(app, signInView(nextScreen(), start, cause));
}

/** @param {Identity} me */
function showFrame(me) {
  const signal = nextScreen();
  const allowed = views.filter((view) => may(me, view.scope));
  const view = allowed.find(({ name }) => name === address()[0]) ?? allowed[0];
  const status = h("span", { class: "status", role: "status" });
  const showStatus = (/** @type {Event} */ event) => {
    const live = event instanceof CustomEvent && event.detail;
    if (status.dataset.live === String(live)) return;
    status.dataset.live = String(live);
    status.textContent = live ? "Live" : "Reconnecting…";
  };
  addEventListener("connection", showStatus, { signal });
  addEventListener("hashchange", () => (address()[0] || allowed[0].name) !== view.name && showFrame(me), { signal });
  const signOut = () =>
    post("/auth/sign-out").then(
      () => {
        localStorage.removeItem(keyItem);
        showSignIn();
      },
      (error) => (error.code === "unauthorized" ? showSignIn() : announce(`You are still signed in. ${error.message}`)),
    );
  document.title = `${view.title} · Reins`;
  const links = allowed.map(({ name, title }) => h("a", { href: `#/${name}`, "aria-current": name === view.name && "page" }, title));
  fill(
    app,
    h(
      "header",
      "top",
      h("h1", "brand", h("img", { src: "/icon.svg", alt: "", width: "24", height: "24" }), h("span", "", "Reins")),
      h("nav", { "aria-label": "Views" }, links),
      status,
      h("span", "me", me.name, me.tenant !== "default" && h("span", "dim", ` · ${me.tenant}`)),
      button("Sign out", signOut, "quiet"),
    ),
    view.open({ me, signal }),
  );
}

async function start() {
  const signal = nextScreen();
  try {
    await signInByAddress();
  } catch (error) {
    // A link that is opened twice should not shut out the browser that it signed in.
    if (!hasKey()) return showSignIn(error);
    announce(String(error instanceof Error && error.message));
  }
  if (!hasKey()) return showSignIn();
  get("/v1/identity", signal).then(showFrame, (error) => signal.aborted || showSignIn(error));
}

addEventListener("signedout", () => showSignIn("Your sign-in has ended."));
addEventListener("hashchange", () => location.hash.startsWith("#link=") && start());
keepTime();
start();
