// Follows a feed across lost connections, with no gap and no duplicate. EventSource cannot send the browser's key.
import { passing, Refusal, send } from "./api.js";
import { parse } from "./json.js";

// The server sends a heartbeat every 10 seconds.
const longestSilence = 30_000;
// A browser has six connections to a host for all its tabs, so a hidden tab only looks in now and then.
const [hiddenVisit, hiddenRest] = [1000, 15_000];

/**
 * Ends when the signal fires, and fails when the server refuses the feed or its cursor for good.
 * @param {string} url
 * @param {string | undefined} cursor
 * @param {AbortSignal} signal
 * @param {(event: Json) => void} handle
 * @param {() => void} [opened] Called each time that the feed's starting point is fixed.
 */
export async function follow(url, cursor, signal, handle, opened) {
  for (let failures = 0; !signal.aborted; failures++) {
    const attempt = new AbortController();
    const stop = () => attempt.abort();
    let [watchdog, heard] = [0, Date.now()];
    const watch = () => {
      if (document.hidden || Date.now() - heard > longestSilence) stop();
    };
    try {
      signal.addEventListener("abort", stop);
      watchdog = setInterval(watch, hiddenVisit);
      const headers = { Accept: "text/event-stream", "Last-Event-ID": cursor ?? "" };
      const response = await send(url, { headers, signal: attempt.signal });
      failures = 0;
      dispatchEvent(new CustomEvent("connection", { detail: true }));
      opened?.();
      for await (const { id, event, data } of frames(response)) {
        if (signal.aborted) return;
        if (event === "error") throw new Refusal(parse(data));
        if (data) handle(parse(data));
        [cursor, heard] = [id || cursor, Date.now()];
      }
    } catch (error) {
      // The next attempt is refused with a status, which is what ends a sign-in.
      if (!passing(error) && !(error instanceof Refusal && error.code === "unauthorized")) throw error;
    } finally {
      clearInterval(watchdog);
      signal.removeEventListener("abort", stop);
      stop();
    }
    if (signal.aborted) return;
    if (!document.hidden) dispatchEvent(new CustomEvent("connection", { detail: false }));
    await rest(document.hidden ? hiddenRest : Math.min(200 * 2 ** failures, 3000) * (0.5 + Math.random()));
  }
}

/** @param {number} milliseconds */
const rest = (milliseconds) =>
  new Promise((resolve) => {
    const over = AbortSignal.timeout(Math.round(milliseconds));
    over.addEventListener("abort", resolve);
    document.addEventListener("visibilitychange", resolve, { signal: over });
  });

/** @param {Response} response */
async function* frames(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    const whole = (unfinished + piece.value).split("\n\n");
    unfinished = whole.pop() ?? "";
    for (const text of whole) {
      const lines = text.split("\n");
      const field = (/** @type {string} */ name) => lines.find((line) => line.startsWith(name))?.slice(name.length) ?? "";
      yield { id: field("id: "), event: field("event: "), data: field("data: ") };
    }
  }
}
