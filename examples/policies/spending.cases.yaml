version: 1
cases:
  - name: a small call goes as it is
    given: {model.provider: openai, model.name: gpt-4.1, max_tokens: 500}
    expect: {decision: allow}
  - name: a call with no limit gets one
    given: {model.provider: openai, model.name: gpt-4.1}
    expect: {decision: modify, rules: [output-limit]}
  - name: a user's day is spent
    given: {model.provider: openai, model.name: gpt-4.1, spent: {per-user: 5}}
    expect: {decision: deny, rules: [per-user]}
  - name: a tenant's month is spent
    given: {model.provider: openai, model.name: gpt-4.1, spent: {per-tenant: 200}}
    expect: {decision: deny, rules: [per-tenant]}
  - name: a loop is stopped
    given: {model.provider: openai, model.name: gpt-4.1, spent: {no-runaway-loops: 25}}
    expect: {decision: deny, rules: [no-runaway-loops]}
  - name: a model with no price is refused
    given: {model.name: our-own-model}
    expect: {decision: deny}
  - name: the eleventh refund in a minute is refused
    hook: toolCallRequest
    given: {tool.name: refund, spent: {refund-rate: 10}}
    expect: {decision: deny, rules: [refund-rate]}
