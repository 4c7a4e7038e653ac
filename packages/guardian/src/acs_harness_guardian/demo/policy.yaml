version: 2
rules:
  - id: crm-stays-inhouse
    when: '"crm_lookup" in session.tools'
    reroute: {route: inhouse, model: llama-4}

  - id: personal-data
    when: model.provider != "inhouse"
    mask: {detect: [email, phone, card]}

  - id: five-cents-a-user
    budget: {usd: 0.05, per: user}

  - id: short-summaries
    when: purpose == "compaction"
    max_tokens: 200

  - id: clean-instructions
    when: size(tool_text_in_instructions) > 0
    deny: A tool's output is in the system prompt.

  - id: no-substitutes
    hook: modelCallResult
    when: answer.other_model
    deny: Another model answered.

models:
  llama-4: {input: 0, output: 0}
