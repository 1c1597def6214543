import { h } from "./dom.js";

/** @param {string} instant */
function distance(instant) {
  const seconds = Math.floor(Math.abs(Date.now() - Date.parse(instant)) / 1000);
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
  return `${Math.floor(seconds / 86400)}d ${Math.floor(seconds / 3600) % 24}h`;
}

const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string} instant */
export const clock = (instant) => h("time", { datetime: instant }, calendar.format(new Date(instant)));

/**
 * How far an instant is from now, which keepTime keeps true.
 * @param {string} instant
 */
export const timer = (instant) =>
  h("time", { class: "timer", datetime: instant, title: calendar.format(new Date(instant)) }, distance(instant));

export function keepTime() {
  setInterval(() => {
    for (const element of document.querySelectorAll("time.timer")) {
      const text = distance(element.getAttribute("datetime") ?? "");
      if (element.textContent !== text) element.textContent = text;
    }
  }, 1000);
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Returns a function that asks for work. However often it is called, runs never overlap and have a rest between them.
 * The rest grows with the work, up to ten times, so that a view of something large does not keep the server busy.
 * @param {() => unknown} work
 * @param {number} rest
 */
export function paced(work, rest) {
  let [busy, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        const began = performance.now();
        await work();
        await pause(Math.min(10 * rest, Math.max(rest, 4 * (performance.now() - began))));
      }
    } finally {
      busy = false;
    }
  };
}
