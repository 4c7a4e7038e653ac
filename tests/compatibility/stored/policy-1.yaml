# Every key of format 1.
version: 1
watch: false
models:
  local: {input: 1, output: 2}
  deployment: {is: local}
rules:
  - {id: move, when: '"crm" in session.tools', reroute: {route: inhouse, model: local}, notice: Moved.}
  - {id: limits, max_tokens: 200, temperature: 0.5}
  - {id: dollars, budget: {usd: 5, per: user, every: day}}
  - {id: tokens, budget: {tokens: 1000}}
  - {id: digits, hook: [userMessage, agentResponse], redact: {pattern: '\d+', with: '#'}}
  - {id: words, redact: secret}
  - {id: refunds, hook: toolCallRequest, when: tool.args.amount > 100, ask: 'Refund?'}
  - {id: same-model, hook: modelCallResult, when: answer.other_model, deny: Another model., watch: true}
