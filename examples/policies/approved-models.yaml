version: 2
rules:
  # An allow-list also stops a host that nobody thought of.
  - id: approved-providers
    when: '!(model.provider in ["openai", "azure.ai.openai"])'
    deny: That provider is not approved.
  - id: no-substitutes
    hook: modelCallResult
    when: answer.other_model
    deny: The provider answered with a different model.
  # These are the calls that a framework makes on its own.
  - id: cheap-side-calls
    when: purpose in ["helper", "compaction"]
    max_tokens: 1024
  - id: clean-instructions
    when: size(tool_text_in_instructions) > 0
    deny: The instructions contain a tool's output.
