# Signs in to a django-oscar shop and places one order:
#   SHOP_PASSWORD=… paddock run examples/oscar-order.yaml --allow-private localhost
url: http://127.0.0.1:7481/accounts/login/
resources: sites  # Oscar's pages ask a CDN for jQuery before they fall back on their own copy
secrets:
  password: {env: SHOP_PASSWORD}
steps:
  # The page also holds a form to register, with the same labels.
  - type: {into: {label: Email address, within: {css: "#login_form"}}, text: buyer@example.test}
  - type: {into: {label: Password, within: {css: "#login_form"}}, secret: password}
  - click: {role: button, name: Log In}
  - goto: /catalogue/
  - click: {role: link, name: Desk Lamp, within: {role: heading, name: Desk Lamp}}
  - click: {role: button, name: Add to cart}
    expect: {text: has been added to your cart}
  - click: {role: link, name: Checkout now}
  - type: {into: {label: First name}, text: Ada}
  - type: {into: {label: Last name}, text: Lovelace}
  - type: {into: {label: First line of address}, text: 12 Analytical Row}
  - type: {into: {label: City}, text: London}
  - type: {into: {label: Post/Zip-code}, text: N1 9GU}
  - select: {from: {label: Country}, option: United Kingdom}
  - click: {role: button, name: Continue}
  - click: {role: link, name: Continue}
  - click: {role: button, name: Place order}
    expect: {text: Your order has been placed}
  - extract: {from: {css: .lead}, pattern: "order number is (\\d+)", as: order_number}
