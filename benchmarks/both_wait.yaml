# The cheapest policy under which a call's result waits for its verdict, as its request does.
version: 2
rules:
  - id: long-answers
    hook: modelCallResult
    when: usage.output_tokens > 1000000
    deny: The answer is too long.
