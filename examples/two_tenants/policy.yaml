version: 2
rules:
  - id: clinic-stays-inhouse
    when: tenant == "clinic" && model.provider != "inhouse"
    reroute: {route: inhouse, model: inhouse-70b}
    notice: Your organisation's data is answered by the in-house model.
  - id: clinic-limit
    when: tenant == "clinic"
    max_tokens: 1024
  - id: shop-limit
    when: tenant == "shop"
    max_tokens: 256
  - id: shop-has-no-research
    when: tenant == "shop" && has(context.mode) && context.mode == "research"
    deny: The shop's plan does not include research.
    notice: Research is not part of your plan.
