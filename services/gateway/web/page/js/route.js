// The page's addresses, such as #/inbox/ID and #/agents/NAME/SESSION.

export function address() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** @param {string[]} segments */
export const href = (...segments) => `#/${segments.map(encodeURIComponent).join("/")}`;
