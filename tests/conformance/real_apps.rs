//! The run files in `examples/` on Gitea and TodoMVC, judged by each app's own state.

use serde_json::{Value, json};

use crate::{
    apps::{Gitea, passes, rounds, todomvc},
    harness::*,
};

const PASSWORD: (&str, &str) = ("GITEA_PASSWORD", "quartz-heron-4417-plume");

#[test]
fn a_new_user_of_gitea_makes_a_repository_labels_an_issue_and_deletes_it_all() {
    let gitea = Gitea::start();
    for round in rounds() {
        let (user, earlier) = (format!("ada{round}"), gitea.posts().len());
        let run = |example: &str| passes(&example.replace("lovelace", &user), &gitea.server.address, PASSWORD);
        run(include_str!("../../examples/gitea-issue.yaml"));
        let issues = gitea.api(&format!("repos/{user}/engine/issues")).unwrap();
        let [issue] = &issues.as_array().unwrap()[..] else { panic!("{issues}") };
        assert_eq!(
            (&issue["title"], &issue["body"]),
            (&json!("The carry is lost"), &json!("In column 7.\r\nEvery time."))
        );
        assert_eq!((&issue["labels"][0]["name"], &issue["labels"][1]), (&json!("bug"), &Value::Null));

        let result = run(include_str!("../../examples/gitea-delete.yaml"));
        assert_eq!(gitea.api(&format!("repos/{user}/engine")), None);
        assert_eq!(effects(&result).last().unwrap(), "delete confirmed");
        let posts = gitea.posts()[earlier..].join(" ").replace(&format!("/{user}/engine"), "~");
        assert_eq!(
            posts,
            "/user/sign_up /repo/create ~/issues/new /-/fetch-redirect ~/issues/labels /user/login ~/settings"
        );
    }
    gitea.server.trace.assert_stayed_on_loopback();
}

fn todos_are_added_edited_completed_and_removed(framework: &str) {
    let site = todomvc(framework);
    for round in rounds() {
        let example = format!("{}  - goto: /state\n", include_str!("../../examples/todomvc.yaml"));
        let result = passes(&example, &format!("127.0.0.1:{}", site.port), ("UNUSED", "no-password-is-typed"));
        let stored: Vec<Value> = serde_json::from_str(&site.all("GET /stored")[round as usize].field("todos")).unwrap();
        let todos: Value = stored.iter().map(|todo| json!([todo["title"], todo["completed"]])).collect();
        assert_eq!(todos, json!([["Buy oat milk", false], ["日記を書く 📓", true]]));
        assert_eq!(result["output"]["left"], "1");
    }
}

#[test]
fn todomvc_works_in_react() {
    todos_are_added_edited_completed_and_removed("react");
}

#[test]
fn todomvc_works_in_vue() {
    todos_are_added_edited_completed_and_removed("vue");
}
