# Two rules read the whole prompt. None changes or stops a benchmark's call.
version: 1
rules:
  - id: known-models
    when: '!model.name.startsWith("gpt-4.1")'
    deny: This model is not approved.
  - id: hr-data-stays-local
    when: '"hr_search" in session.tools && model.provider != "inhouse"'
    deny: HR data must not go to an outside model.
  - id: clean-instructions
    when: size(tool_text_in_instructions) > 0
    deny: The instructions contain a tool's output.
  - id: cheap-side-calls
    when: purpose in ["helper", "compaction"]
    max_tokens: 400
  - id: spend-per-tenant
    budget: {usd: 1000000, per: tenant, every: month}
  - id: no-private-keys
    when: text.contains("PRIVATE KEY")
    deny: The prompt holds a private key.
  - id: social-security-numbers
    hook: [modelCallRequest, agentResponse]
    redact: {pattern: '\b\d{3}-\d{2}-\d{4}\b', with: '[SSN]'}
  - id: no-substitutes
    hook: modelCallResult
    when: answer.other_model
    deny: The provider answered with a different model.
  - id: large-transfers
    hook: toolCallRequest
    when: tool.name == "transfer" && tool.args.amount >= 500
    ask: Send this transfer?
  - id: no-suspended-users
    hook: turnStart
    when: '"suspended" in user.roles'
    deny: This user is suspended.
