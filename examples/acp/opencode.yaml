# opencode. With this model it needs OPENAI_API_KEY:
#   npm install -g opencode-ai@1.19.6
#   reins run -f examples/acp/opencode.yaml "Fix the failing test"
name: opencode
harness:
  kind: acp
  agent: opencode
  model: {provider: openai, name: gpt-5.5}
  instructions: Keep changes small, and run the tests before you finish.
budget: {requests: 100}
