# A test picks its rule by the agent's id.
version: 1
rules:
  - id: capped
    when: agent == "capped"
    # The Responses API takes no lower limit.
    max_tokens: 16
  - id: rerouted
    when: agent == "rerouted"
    reroute: {route: inhouse, model: smol-inhouse}
  - id: denied
    when: agent == "denied"
    deny: This agent may not call a model.
  - id: redacted
    hook: modelCallResult
    when: agent == "redacted"
    redact: {pattern: '[a-z]+ [a-z]+', with: '[X]'}
  - id: translated
    when: agent == "translated"
    reroute: {route: inhouse, model: smol-inhouse}
  - id: translated-and-short
    when: agent == "translated"
    max_tokens: 24
