# A repository fixer. It reads and runs the checks freely, its edits and commits wait for a person, and it never pushes.
# Its scripted model needs no key, and mends the project in the folder beside this plan:
#   cp -r examples/fixer/project /tmp/project && cd /tmp/project
#   reins run -f "$OLDPWD/examples/fixer/plan.yaml" "The test fails"
# For a real model, replace the model with, say, {provider: anthropic, name: claude-sonnet-5}.
name: fixer
harness:
  kind: native
  instructions: Find the cause of the failure, make the smallest change that mends it, and run the test again.
  model:
    provider: scripted
    script:
      - {tool: shell, input: {command: ./test.sh}}
      - {tool: search, input: {pattern: 'add\(\)'}}
      - {text: add subtracts., tool: edit_file, input: {path: add.sh, oldText: $1 - $2, newText: $1 + $2}}
      - {tool: shell, input: {command: ./test.sh}}
      - {text: That is all that I can do about the test.}
tools:
  allow: ["shell:./test.sh", "shell:git status", "shell:git diff"]
  deny:
    - "shell:git push"
    - {tool: read_file, when: 'input.path.endsWith(".env")'}
budget: {requests: 50}
