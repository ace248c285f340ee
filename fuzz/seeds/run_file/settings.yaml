url: https://shop.example.com/
sites: &sites [shop.example.com, "*.example.net"]
resources: same_host
budget: {time: 90s, step_time: 0.5s, steps: 10, cost_usd: 0.25}
secrets: {token: {value: 'a b', sites: *sites, password: false}}
logins: {shop: {username: ada, password: {env: PASSWORD}}}
headers: [{name: X-Key, text: "Bearer \u00e9", secret: token}]
output_schema: {type: object, properties: {n: {type: number, maximum: 1e3, enum: [1, null, true]}}}
goal: |
  Buy a lamp # one
