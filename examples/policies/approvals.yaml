version: 2
rules:
  # The run pauses, and anyone who may approve has two days to answer.
  - id: large-refunds
    hook: toolCallRequest
    when: tool.name == "refund" && tool.args.amount > 100
    ask: {question: 'Send this refund?', wait: 48h}
  # A deny wins, so nobody can approve this.
  - id: refund-ceiling
    hook: toolCallRequest
    when: tool.name == "refund" && tool.args.amount > 10000
    deny: That is too much for an agent to refund.
  # The user who is at the keyboard confirms this one.
  - id: confirm-mail
    hook: toolCallRequest
    when: tool.name == "send_email"
    ask: Send this email?
