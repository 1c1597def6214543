#!/usr/bin/env node
// Without an argument, lists the MCP servers' tools for Gemini CLI. With a tool's name, passes the call on standard input to Reins.
import { readFileSync } from "node:fs"
import { Agent, request } from "node:http"
import { text } from "node:stream/consumers"

const tools = readFileSync(new URL("tools.json", import.meta.url), "utf8")

async function call({ url, alias }, input) {
  const headers = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" }
  // Unlike fetch, this waits for as long as a person takes.
  const response = await new Promise((resolve, reject) => {
    request(url, { method: "POST", headers, agent: new Agent() }, resolve)
      .on("error", reject)
      .end(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${alias}","arguments":${input}}}`)
  })
  const body = await text(response)
  const { result } = JSON.parse(body.match(/(?:^|\n)data: ([^\n]*)/)?.[1] ?? "{}")
  process.exitCode = !result || result.isError ? 1 : 0
  return result?.content[0].text ?? body
}

const name = process.argv[2]
process.stdout.write(name ? await call(JSON.parse(tools).find((tool) => tool.name === name), await text(process.stdin)) : tools)
