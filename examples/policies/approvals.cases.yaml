version: 1
cases:
  - name: a small refund goes
    hook: toolCallRequest
    given: {tool.name: refund, tool.args: {amount: 100}}
    expect: {decision: allow}
  - name: a large refund waits
    hook: toolCallRequest
    given: {tool.name: refund, tool.args: {amount: 500}}
    expect: {decision: ask, rules: [large-refunds]}
  - name: a huge refund is refused
    hook: toolCallRequest
    given: {tool.name: refund, tool.args: {amount: 50000}}
    expect: {decision: deny, rules: [refund-ceiling]}
  - name: a refund with no amount is refused
    hook: toolCallRequest
    given: {tool.name: refund, tool.args: {}}
    expect: {decision: deny}
  - name: an email is confirmed
    hook: toolCallRequest
    given: {tool.name: send_email}
    expect: {decision: ask, rules: [confirm-mail]}
