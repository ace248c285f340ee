# Deletes a product through a django-oscar shop's dashboard:
#   SHOP_PASSWORD=… paddock run examples/oscar-delete.yaml --allow-private localhost
url: http://127.0.0.1:7481/dashboard/login/
resources: sites  # Oscar's pages ask a CDN for jQuery before they fall back on their own copy
secrets:
  password: {env: SHOP_PASSWORD}
steps:
  - type: {into: {label: Username}, text: admin@example.test}
  - type: {into: {label: Password}, secret: password}
  - click: {role: button, name: Login}
  - goto: /dashboard/catalogue/
  - click: {role: button, name: Actions, within: {role: row, name: Sold Out Kettle}}
  - click: {role: link, name: Delete}
  - click: {role: button, name: Delete}
    expect: {text: "Deleted product 'Sold Out Kettle'"}
