version: 2
rules:
  - {id: output-limit, max_tokens: 4096}
  - {id: per-user, budget: {usd: 5, per: user, every: day}}
  - {id: per-tenant, budget: {usd: 200, per: tenant, every: month}}
  # A loop stops at its 26th model call, those of its subagents included.
  - {id: no-runaway-loops, budget: {calls: 25, per: turn}}
  - id: refund-rate
    hook: toolCallRequest
    when: tool.name == "refund"
    budget: {calls: 10, per: user, every: minute}
