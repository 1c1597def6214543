// What is shown of a request: in the list, and in full.
import { callBlocks, callSummary } from "../call.js";
import { h } from "../dom.js";
import { stringify } from "../json.js";
import { badge, counted, facts } from "../parts.js";
import { href } from "../route.js";
import { cut } from "../text.js";
import { clock, timer } from "../time.js";
import { isQuestion } from "./decide.js";

/** @param {Pending} pending */
export const toolBadge = (pending) => (isQuestion(pending) ? badge("question", "info") : h("span", "tool", pending.action?.tool));

/**
 * A session that was made for one ask has only an id, which tells a person nothing.
 * @param {Pending} pending
 */
const setting = (pending) => (pending.session !== pending.turnId ? pending.session : !isQuestion(pending) && cut(pending.prompt));

/** @param {Pending} pending */
export function requestRow(pending) {
  const { action, resolution, quorum, votes, queued, expiresAt, origin } = pending;
  const ended = resolution?.decision
    ? badge(resolution.decision === "approve" ? "approved" : "rejected", resolution.decision === "approve" ? "good" : "bad")
    : badge("retired");
  const tags = resolution
    ? [ended, resolution.by]
    : [
        quorum ? badge(`${votes?.length ?? 0} of ${quorum} approvals`, "info") : null,
        queued > 0 && badge(`${queued} held`, "warn"),
        expiresAt && h("span", "badge warn", "expires in ", timer(expiresAt)),
      ];
  return [
    h("span", "line", h("strong", "clip", pending.agent), toolBadge(pending), h("span", "far dim", timer(pending.parkedAt))),
    action && !isQuestion(pending) ? h("code", "clip", callSummary(action.tool, action.input)) : h("span", "clip", cut(pending.prompt)),
    h(
      "span",
      "line dim",
      h("span", "clip", origin ? `${origin.source} · ${origin.user?.name ?? origin.user?.id ?? origin.channelId}` : setting(pending)),
      h("span", "line far", tags),
    ),
  ];
}

/**
 * The call comes before the prompt, which is only the asker's account of it.
 * @param {Pending} pending
 */
export function requestBody(pending) {
  const call = pending.action && callBlocks(pending.action.tool, pending.action.input, pending.diff);
  return isQuestion(pending)
    ? [h("p", "prose question", pending.prompt), call]
    : [call, h("blockquote", "", h("span", "label", "Request"), h("p", "prose", pending.prompt))];
}

/** @param {Answerers | undefined} answerers */
const who = (answerers) =>
  answerers && [
    answerers.user ?? `Policy ${answerers.policy}`,
    answerers.scope !== undefined && [" on ", h("code", "", stringify(answerers.scope))],
  ];

/** @param {Pending} pending */
export function requestFacts(pending) {
  const { agent, session, answerers, origin, parent, quorum, votes = [], resolution, expiresAt } = pending;
  const speaker = origin?.user;
  const sessionLink = (/** @type {string} */ id) => h("a", { href: href("agents", agent, id) }, id);
  return [
    facts([
      [resolution ? "Asked" : "Waiting", resolution ? clock(pending.parkedAt) : timer(pending.parkedAt)],
      ["Expires in", !resolution && expiresAt && timer(expiresAt)],
      ["Approvals", quorum ? [`${votes.length} of ${quorum}`, votes.map((vote) => [" ", badge(vote.by, "good")])] : null],
      ["Held behind it", !resolution && pending.queued > 0 && counted(pending.queued, "message")],
      ["Who may answer", who(answerers)],
      ["Escalated to", who(pending.escalatedTo)],
      ["May not approve", pending.excluded?.join(", ")],
      ["An edit of", pending.supersedes && h("a", { href: href("inbox", pending.supersedes) }, pending.supersedes)],
      ["Session", sessionLink(session)],
      ["Sub-agent", parent && [h("bdi", "", parent.subagent), ", called in ", sessionLink(parent.session)]],
      [
        "Origin",
        origin &&
          [origin.source, origin.kind, origin.channelId, origin.threadId].map((part, i) => part && [i > 0 && " · ", h("bdi", "", part)]),
      ],
      [
        "From",
        speaker && [
          h("bdi", "", speaker.name),
          " ",
          h("bdi", "dim", speaker.id),
          " ",
          speaker.attested ? badge("attested", "good") : badge("not attested"),
        ],
      ],
    ]),
    origin?.text && h("blockquote", "", h("span", "label", "They said"), h("p", "prose", origin.text)),
  ];
}
