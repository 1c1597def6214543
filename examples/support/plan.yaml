# A support agent whose refunds wait for a person. Its scripted model needs no key:
#   go install ./examples/support/orders    # before the server starts, into a folder on its PATH
#   reins run -f examples/support/plan.yaml "My kettle arrived broken, order 1042"
# For a real model, replace the model with, say, {provider: anthropic, name: claude-haiku-4-5}.
name: support
harness:
  kind: native
  instructions: Help the customer. Look an order up before you refund it.
  model:
    provider: scripted
    script:
      - {tool: "mcp:orders:look_up", input: {order: 1042}}
      - {tool: "mcp:orders:refund", input: {order: 1042, cents: 4900}}
      - text: That is all that I can do for order 1042.
mcp:
  orders:
    command: orders
    required: true
    tools:
      allow:
        - look_up
        - {tool: refund, when: input.cents <= 500}
      deny:
        - {tool: refund, when: input.cents > 20000}
tools:
  deny: [shell, write_file, edit_file]
budget: {requests: 20, costUsd: 0.50}
