# The demo's run. To try changes to it, start the shop with `paddock demo --serve`, and then:
#   paddock run examples/checkout.yaml --allow-private localhost
url: http://127.0.0.1:7480/login
secrets:
  password: {value: correct-horse-battery}  # a real one belongs in the environment: {env: SHOP_PASSWORD}
steps:
  - type: {into: {label: Email}, text: ada@example.com}
  - type: {into: {label: Password}, secret: password}
  - click: {role: button, name: Sign in}
  - click: {role: button, name: Add Desk Lamp}
  - click: {role: link, name: Checkout}
  - type: {into: {label: Address}, text: 12 Analytical Row}
  - select: {from: {label: Country}, option: Japan}
  - click: {role: button, name: Pay now}
    expect: {text: Order placed}
  - extract: {from: {css: .receipt}, pattern: "No\\. (\\d+)", as: order_number}
