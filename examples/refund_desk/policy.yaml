version: 2
rules:
  - id: large-refunds
    hook: toolCallRequest
    when: tool.name == "refund" && tool.args.amount > 100
    ask: {question: 'Send this refund?', wait: 48h}
