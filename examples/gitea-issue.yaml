# Signs up to Gitea, makes a repository, and opens and labels an issue:
#   GITEA_PASSWORD=… paddock run examples/gitea-issue.yaml --allow-private localhost
url: http://127.0.0.1:7482/user/sign_up
resources: sites
secrets:
  password: {env: GITEA_PASSWORD}
steps:
  - type: {into: {label: Username}, text: lovelace}
  - type: {into: {label: Email Address}, text: lovelace@example.test}
  - type: {into: {label: Password}, secret: password}
  - type: {into: {label: Confirm Password}, secret: password}
  - click: {role: button, name: Register Account}
    expect: {text: Account was successfully created}
  - goto: /repo/create
  - type: {into: {label: Repository Name}, text: engine}
  - select: {from: {css: ".dropdown:has([name=issue_labels])"}, option: Default}
  - click: {role: button, name: Create Repository}
    expect: {text: Quick Guide}
  - click: {role: link, name: Issues, within: {css: .secondary-nav}}
  - click: {role: link, name: New Issue}
  - type: {into: {placeholder: Title}, text: The carry is lost}
  - type: {into: {placeholder: Leave a comment}, text: "In column 7.\nEvery time."}
  - click: {role: button, name: Create Issue}
    expect: {url: /issues/1}
  - select: {from: {text: Labels, within: {css: .issue-content-right}}, option: bug}
  # Gitea saves the labels when their menu closes.
  - click: {role: heading, name: The carry is lost}
    expect: {text: added the}
