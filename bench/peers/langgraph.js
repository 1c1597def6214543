// The approval cycle on LangGraph, as a library with its SQLite checkpointer. main.go gives the arguments.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Annotation, Command, END, interrupt, isInterrupted, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

const prompt = "Please read the report. ".repeat(9).slice(0, 200);
const toolResult = "0123456789abcdef".repeat(64);
const lastWords = "The report is read.";

const folder = mkdtempSync(join(tmpdir(), "langgraph-"));
const checkpointer = SqliteSaver.fromConnString(join(folder, "checkpoints.db"));
// By default it does not sync its commits.
checkpointer.db.pragma("journal_mode=WAL");
checkpointer.db.pragma("synchronous=FULL");

/** @type {() => import("@langchain/langgraph").LastValue<string>} */
const text = Annotation;
const graph = new StateGraph(Annotation.Root({ prompt: text, call: text, result: text, words: text }))
  .addNode("model", () => ({ call: "read_file" }))
  .addNode("tool", (state) => ({ result: interrupt(state.call) === true ? toolResult : "" }))
  .addNode("conclude", (state) => ({ words: state.result === toolResult ? lastWords : "" }))
  .addEdge(START, "model")
  .addEdge("model", "tool")
  .addEdge("tool", "conclude")
  .addEdge("conclude", END)
  .compile({ checkpointer });

let runs = 0;

/** @returns {Promise<() => Promise<void>>} the way to approve a run that has parked */
async function park() {
  const config = { configurable: { thread_id: `run-${++runs}` }, durability: /** @type {const} */ ("sync") };
  if (!isInterrupted(await graph.invoke({ prompt }, config))) throw new Error("the run did not park");
  return async () => {
    const { words } = await graph.invoke(new Command({ resume: true }), config);
    if (words !== lastWords) throw new Error(`the run ended with ${words}`);
  };
}

/**
 * @param {number} clients
 * @param {number} milliseconds
 * @returns {Promise<Record<string, number>>} a cycle.Result
 */
async function measure(clients, milliseconds) {
  /** @type {number[]} */
  const latencies = [];
  const began = performance.now();
  const loop = async () => {
    while (performance.now() < began + milliseconds) {
      const approve = await park();
      const approved = performance.now();
      await approve();
      latencies.push(Math.round((performance.now() - approved) * 1e6));
    }
  };
  await Promise.all(Array.from({ length: clients }, loop));
  latencies.sort((a, b) => a - b);
  const cycles = latencies.length;
  return { Cycles: cycles, Rate: (cycles * 1000) / (performance.now() - began), P50: latencies[cycles >> 1] ?? 0 };
}

const [count = 0, milliseconds = 0] = process.argv.slice(2).map(Number);
if (milliseconds === 0) {
  while (runs < count) await park();
  await sleep(3000);
  console.log("{}");
} else {
  await measure(count, 1000);
  console.log(JSON.stringify(await measure(count, milliseconds)));
}
process.stdin.on("end", () => rmSync(folder, { recursive: true })).resume();
