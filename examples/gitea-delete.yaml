# Deletes the repository that gitea-issue.yaml has made:
#   GITEA_PASSWORD=… paddock run examples/gitea-delete.yaml --allow-private localhost
url: http://127.0.0.1:7482/user/login
resources: sites
secrets:
  password: {env: GITEA_PASSWORD}
steps:
  - type: {into: {label: Username or Email Address}, text: lovelace}
  - type: {into: {label: Password}, secret: password}
  - click: {role: button, name: Sign In}
  - goto: /lovelace/engine/settings
  - click: {role: button, name: Delete This Repository}
  - type: {into: {label: Repository Name, within: {css: "#delete-repo-modal"}}, text: engine}
  - click: {role: button, name: Delete Repository}
    expect: {text: The repository has been deleted}
