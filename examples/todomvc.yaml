# Adds, edits, completes and removes items in TodoMVC, in React or in Vue:
#   paddock run examples/todomvc.yaml --allow-private localhost
url: http://127.0.0.1:7483/
resources: sites
steps:
  - type: {into: {placeholder: What needs to be done}, text: Buy milk}
  - press: Enter
  - type: {into: {placeholder: What needs to be done}, text: Walk the dog}
  - press: Enter
  - type: {into: {placeholder: What needs to be done}, text: Post the letter}
  - press: Enter
  - type: {into: {placeholder: What needs to be done}, text: 日記を書く 📓}
  - press: Enter
  - double_click: {text: Buy milk}
  - type: {into: {css: .editing .edit}, text: Buy oat milk}
  - press: Enter
  # The button shows only under the pointer.
  - hover: {text: Walk the dog}
  - click: {css: .destroy}
    expect: {absent: Walk the dog}
  - click: {css: .toggle, nth: 2}
  - click: {role: button, name: Clear completed}
    expect: {absent: Post the letter}
  - click: {css: .toggle, nth: 2}
  - click: {role: link, name: Completed}
    expect: {text: 日記を書く, absent: Buy oat milk}
  - extract: {from: {css: "#todo-count"}, pattern: "\\d+", as: left}
