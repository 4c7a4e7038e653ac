version: 1
cases:
  - name: other conversations stay where they are
    given: {model.provider: openai, text: Hello}
    expect: {decision: allow, route: null, labels: []}
  - name: the CRM labels the conversation
    hook: toolCallRequest
    given: {tool.name: crm_lookup}
    expect: {decision: allow, labels: [customer]}
  - name: a contract labels the conversation
    hook: knowledgeRetrieval
    given: {source.name: contracts, text: The fee is due in May.}
    expect: {decision: allow, labels: [customer]}
  - name: an account number moves the very call that holds it
    given: {model.provider: openai, text: Pay DE89 3704 0044 0532 0130 00}
    expect: {decision: modify, route: inhouse}
  - name: a labelled chat is moved
    given: {model.provider: anthropic, session.labels: [customer]}
    expect: {decision: modify, route: inhouse}
  - name: an outside embedding is refused
    given: {model.provider: openai, operation: embeddings, session.labels: [customer]}
    expect: {decision: deny, rules: [and-nowhere-else]}
  - name: an outside upload is refused
    given: {model.provider: openai, operation: upload, session.labels: [customer]}
    expect: {decision: deny, rules: [and-nowhere-else]}
