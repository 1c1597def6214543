# Claude, through its ACP adapter. It needs ANTHROPIC_API_KEY:
#   npm install -g @agentclientprotocol/claude-agent-acp@0.119.2
#   reins run -f examples/acp/claude.yaml "Fix the failing test"
name: claude
harness:
  kind: acp
  agent: claude
  instructions: Keep changes small, and run the tests before you finish.
budget: {requests: 100}
