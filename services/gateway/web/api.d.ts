// What the page reads of the REST API. /openapi.json describes all of it.

/** A JSON value as it was written: a Map keeps the order of keys, and Digits those of a number. */
type Json = null | boolean | string | import("./page/js/json.js").Digits | Json[] | Map<string, Json>;

type Child = Node | string | false | null | undefined | Child[];

/** What a view is given. It stops its work when the signal fires. */
interface Visit {
  me: Identity;
  signal: AbortSignal;
}

interface Page<T> {
  items: T[];
  next?: string;
  feedCursor?: string;
}

interface Identity {
  name: string;
  tenant: string;
  scopes: string[];
}

interface Resolution {
  outcome: string;
  decision?: string;
  by?: string;
  at: string;
  input?: Json;
  note?: string;
  reason?: string;
  forSession?: boolean;
  supersededBy?: string;
  editedBy?: string;
}

interface Answerers {
  user?: string;
  policy?: string;
  scope?: Json;
}

interface Vote {
  by: string;
  at: string;
}

interface Pending {
  id: string;
  agent: string;
  session: string;
  turnId: string;
  prompt: string;
  schema?: Json;
  answerers?: Answerers;
  escalatedTo?: Answerers;
  excluded?: string[];
  supersedes?: string;
  action?: { tool: string; input: Json; callId: string };
  diff?: string;
  origin?: {
    source: string;
    kind: string;
    channelId: string;
    threadId?: string;
    user?: { id: string; name?: string; attested?: boolean };
    text?: string;
  };
  parent?: { session: string; turnId: string; subagent: string };
  queued: number;
  parkedAt: string;
  resolution?: Resolution;
  editable?: boolean;
  quorum?: number;
  votes?: Vote[];
  expiresAt?: string;
}

interface InboxEvent {
  kind: string;
  pending?: Pending;
  pendingId?: string;
  queued?: number;
  votes?: Vote[];
  escalatedTo?: Answerers;
  resolution?: Resolution;
}

type Decision = { kind: "approve"; input?: Json; forSession?: boolean } | { kind: "reject"; note?: string; cancel?: boolean };

interface Trace {
  prompt: string;
  by?: string;
  text?: string;
  steps: { callId: string; tool: string; input: Json; status: string; result?: Json }[];
}

interface Agent {
  name: string;
  plan: Json;
  status: string;
}

interface Turn {
  turnId: string;
  status: string;
  error?: string;
  pendingIds?: string[];
  waitingForReplica?: string;
  usage?: Record<string, number | string | undefined>;
  breach?: { axis: string; limit: string; observed: string };
}

interface Session {
  session: string;
  turn?: Turn;
  queued: number;
}

interface SessionContext {
  policy: string;
  blocks: number;
  wholeTokens: number;
  liveTokens: number;
  savedTokens: number;
  foldedBlocks: number;
  folded: { code: string; content: string; tool?: string; state: string; tokens: number; liveTokens: number }[];
}
