version: 1
cases:
  - name: an address and a card are masked
    given: {text: 'Charge 4111 1111 1111 1111 and tell ada@example.com'}
    expect: {decision: modify, rules: [personal-data], text_lacks: [ada@example.com, 4111 1111]}
  - name: a name in a tool's result is masked
    given: {text: '{"customer_name": "Ada Byron", "plan": "gold"}'}
    expect: {decision: modify, rules: [personal-data], text_lacks: Ada Byron}
  - name: a password does not leave
    given: {text: 'The URL is postgres://app:hunter2hunter2@db/prod'}
    expect: {decision: modify, rules: [no-keys], text_lacks: hunter2}
  - name: a password does not reach the user
    hook: agentResponse
    given: {text: 'Use postgres://app:hunter2hunter2@db/prod'}
    expect: {decision: modify, rules: [no-keys], text_lacks: hunter2}
  - name: an order number is left alone
    given: {text: 'Order 20261201093000 shipped on 2026-12-01.'}
    expect: {decision: allow}
