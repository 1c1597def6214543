# A lead that gives work to two sub-agents. Its scripted model needs no key:
#   reins run -f examples/lead/plan.yaml "Write the release notes"
# For a real model, replace the lead's model and remove the sub-agents' scripts.
name: lead
harness:
  kind: native
  instructions: Have the writer draft the notes, then have the reviewer check them.
  model:
    provider: scripted
    script:
      - {tool: delegate, input: {agent: writer, task: Draft NOTES.md.}}
      - {tool: delegate, input: {agent: reviewer, task: Check NOTES.md.}}
      - {text: The notes are written and reviewed.}
subagents:
  writer:
    description: Writes files.
    tools: [read_file, write_file]
    model:
      script:
        - {tool: write_file, input: {path: NOTES.md, content: "# Release notes\n"}}
        - {text: NOTES.md is drafted.}
  reviewer:
    description: Reads files and reports faults. It can change nothing.
    tools: [read_file]
    model:
      script:
        - {tool: read_file, input: {path: NOTES.md}}
        - {text: It reads well.}
