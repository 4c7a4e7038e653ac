version: 1
cases:
  - name: an approved provider
    given: {model.provider: openai}
    expect: {decision: allow}
  - name: an unknown host
    given: {model.provider: unknown}
    expect: {decision: deny, rules: [approved-providers]}
  - name: another model answered
    hook: modelCallResult
    given: {answer.other_model: true}
    expect: {decision: deny, rules: [no-substitutes]}
  - name: a summary is capped
    given: {model.provider: openai, purpose: compaction}
    expect: {decision: modify, rules: [cheap-side-calls]}
  - name: a web page in the system prompt
    given: {model.provider: openai, tool_text_in_instructions: [fetch_page]}
    expect: {decision: deny, rules: [clean-instructions]}
