# Gemini CLI. It needs GEMINI_API_KEY:
#   npm install -g @google/gemini-cli@0.72.0
#   reins run -f examples/acp/gemini.yaml "Fix the failing test"
name: gemini
harness:
  kind: acp
  agent: gemini
  model: {name: gemini-2.5-pro}
  instructions: Keep changes small, and run the tests before you finish.
budget: {requests: 100}
