version: 2
rules:
  # These say what makes a conversation sensitive.
  - {id: crm, hook: toolCallRequest, when: 'tool.name == "crm_lookup"', label: customer}
  - {id: contracts, hook: knowledgeRetrieval, when: 'source.name == "contracts"', label: customer}
  - {id: accounts, when: '"iban" in detected', label: customer}

  - id: chats-go-in-house
    when: '"customer" in session.labels && operation in ["chat", "generate_content"]'
    reroute: {route: inhouse, model: llama-4}
    notice: This conversation holds customer data, so our own model is answering.
  # This stops what is not moved, such as embeddings and uploads.
  - id: and-nowhere-else
    when: '"customer" in session.labels && model.provider != "inhouse"'
    deny: Customer data stays in-house.
