//! Tells from a CI system's environment that a command runs for a fork's pull request. The author of that request
//! can change the environment, so this only prevents accidents: a key for forks is what binds them.

use serde_json::Value;

/// Set only for a fork's pull request: by CircleCI and by Jenkins.
const MARKS: [&str; 2] = ["CIRCLE_PR_NUMBER", "CHANGE_FORK"];
/// Where the change comes from and where it goes: GitLab (twice), Travis, Buildkite and AppVeyor.
const REPOSITORIES: [(&str, &str); 5] = [
    ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "CI_MERGE_REQUEST_PROJECT_ID"),
    ("CI_EXTERNAL_PULL_REQUEST_SOURCE_REPOSITORY", "CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY"),
    ("TRAVIS_PULL_REQUEST_SLUG", "TRAVIS_REPO_SLUG"),
    ("BUILDKITE_PULL_REQUEST_REPO", "BUILDKITE_REPO"),
    ("APPVEYOR_PULL_REQUEST_HEAD_REPO_NAME", "APPVEYOR_REPO_NAME"),
];

pub fn is_in_forks_ci() -> bool {
    let variable = |name: &str| std::env::var(name).unwrap_or_default().to_lowercase();
    // One repository may be written as an https address in one place and an ssh address in the other.
    let repository = |name| -> Vec<String> {
        variable(name).trim_end_matches(".git").rsplit(['/', ':']).take(2).map(str::to_owned).collect()
    };
    let differs =
        |(from, to): &(&'static str, &'static str)| !variable(from).is_empty() && repository(*from) != repository(*to);
    MARKS.iter().any(|name| !variable(name).is_empty())
        || variable("SYSTEM_PULLREQUEST_ISFORK") == "true"
        || REPOSITORIES.iter().any(differs)
        || is_from_fork_on_github(&variable("GITHUB_EVENT_NAME"))
}

/// Also for Gitea and Forgejo. A pull request whose origin cannot be read counts as a fork's.
fn is_from_fork_on_github(event_name: &str) -> bool {
    let source = match event_name {
        name if name.starts_with("pull_request") => "/pull_request/head/repo/full_name",
        "workflow_run" => "/workflow_run/head_repository/full_name",
        _ => return false,
    };
    let event = std::env::var_os("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    let event: Value = serde_json::from_slice(&event.unwrap_or_default()).unwrap_or_default();
    event.pointer(source).is_none_or(|source| source.is_null() || *source != event["repository"]["full_name"])
}
