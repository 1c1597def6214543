// Replaces opencode's own shell tool, which does not ask about a line that has no command in it, such as "> file".
import { spawn } from "node:child_process"

// opencode passes each answer to itself over HTTP, and waits for ever if the idle connection that it takes is just closing.
const pooledFetch = globalThis.fetch
globalThis.fetch = Object.assign((request, options) => pooledFetch(request, { ...options, keepalive: false }), pooledFetch)

const timeLimit = 10 * 60 * 1000
const mostKept = 1 << 20

export default {
  description: "Run a command with bash in the working directory, for at most ten minutes, and get its output. Each call has a new shell.",
  args: { command: { type: "string", description: "The command" } },
  async execute({ command }, context) {
    await context.ask({ permission: "bash", patterns: ["*"], always: [], metadata: { command } })
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(OPENCODE|XDG)_/.test(name)))
    const shell = spawn("bash", ["-c", command], {
      cwd: context.directory, env, stdio: ["ignore", "pipe", "pipe"], timeout: timeLimit, killSignal: "SIGKILL",
    })
    let output = ""
    for (const stream of [shell.stdout, shell.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => {
        output += text
        if (output.length > 2 * mostKept) output = "[cut]\n" + output.slice(-mostKept)
      })
    }
    const exit = await new Promise((resolve, reject) => {
      shell.on("error", reject).on("close", (code) => resolve(code ?? -1))
      // A process that was left in the background keeps the streams open.
      shell.on("exit", (code) => setTimeout(resolve, 1000, code ?? -1))
    })
    return { title: command, output: exit === 0 ? output : `${output}\nexit status ${exit}`, metadata: { exit } }
  },
}
