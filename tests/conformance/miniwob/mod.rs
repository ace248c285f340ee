//! MiniWoB++'s tasks, played through the agent by small solvers that see only the model's request and answer only in
//! the actor's schema. This measures what the agent is shown and what it can do. It does not measure an agent.

mod apps;
mod clicks;
mod drags;
mod fields;
mod seat;
mod unsolved;
mod widgets;

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Mutex,
};

use self::seat::{Player, Seat, capture};
use crate::harness::*;

/// Task types, parted by spaces, and what solves them.
type Solve = fn(&Seat);
type Solver = (&'static str, Solve);

const FAMILIES: [&[Solver]; 5] = [clicks::SOLVERS, fields::SOLVERS, widgets::SOLVERS, drags::SOLVERS, apps::SOLVERS];
const EPISODES_IN_A_COMMAND: usize = 6;

fn pages() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/miniwob");
    assert!(folder.is_dir(), "{} is missing; `deploy/setup.sh conformance` installs it", folder.display());
    folder
}

fn serve(seen: &Seen) -> Reply {
    let Ok(content) = std::fs::read(pages().join(&seen.path[1..])) else { return text(200, "") };
    match seen.path.rsplit('.').next() {
        Some("html") => {
            let page = format!("{}<script>{}</script>", String::from_utf8_lossy(&content), include_str!("episode.js"));
            text(200, page).header("content-type", "text/html; charset=utf-8")
        }
        Some("css") => bytes(content).header("content-type", "text/css"),
        Some("svg") => bytes(content).header("content-type", "image/svg+xml"),
        _ => bytes(content),
    }
}

/// Each episode is one run, whose address differs from every other's, so that none is replayed from a recording.
/// Returns an account of each that did not get the full reward.
fn play(episodes: &[(String, Solve)]) -> Vec<String> {
    let (site, workspace) = (Site::new(serve), Workspace::new());
    let players: HashMap<_, _> =
        episodes.iter().map(|(path, solve)| (path.clone(), Mutex::new(Player::new(path, *solve)))).collect();
    let model = Model::acting(move |asked| {
        players[&capture(&asked.text, r"URL: http://[^/]+(/[^#\s]+)")[0]].lock().unwrap().answer(asked)
    });
    let mut command = workspace.operator(&["run", "--json", "--concurrency", "2"]);
    for (path, _) in episodes {
        command.arg(workspace.file(format!("url: {}{path}\nsteps: [{{do: Do what the first line says}}]", site.url)));
    }
    let results = model.drive(command).results();
    let rewards: HashMap<_, _> =
        site.all("GET /reward").iter().map(|seen| (seen.field("episode"), seen.field("reward"))).collect();
    let missed = episodes.iter().filter(|(path, _)| rewards.get(path).is_none_or(|reward| reward != "1"));
    let account = |path: &String| {
        let result =
            results.iter().find(|result| result["steps"][0]["url"].as_str().is_some_and(|url| url.ends_with(path)));
        let steps = result.and_then(|result| result["steps"].as_array()).into_iter().flatten().skip(1);
        let steps: Vec<_> = steps.map(|step| format!("{} {}", step["action"], step["why"])).collect();
        let message = result.map(|result| result["message"].to_string()).unwrap_or_default();
        format!("{path}: reward {:?}, {message}\n  {}", rewards.get(path), steps.join("\n  "))
    };
    missed.map(|(path, _)| account(path)).collect()
}

fn solvers() -> impl Iterator<Item = (&'static str, fn(&Seat))> {
    let all = FAMILIES.into_iter().flatten();
    all.flat_map(|(tasks, solve)| tasks.split_whitespace().map(|task| (task, *solve)))
}

#[test]
fn solvers_that_see_only_the_prompt_get_the_full_reward() {
    let seeds: usize = std::env::var("PADDOCK_TEST_SEEDS").map_or(1, |count| count.parse().expect("SEEDS is a count"));
    let only = std::env::var("PADDOCK_TEST_TASKS").unwrap_or_default();
    let chosen = solvers().filter(|(task, _)| only.is_empty() || only.split(',').any(|wanted| wanted == *task));
    let episodes: Vec<_> = chosen
        .flat_map(|(task, solve)| (1..=seeds).map(move |seed| (format!("/miniwob/{task}.html?seed={seed}"), solve)))
        .collect();
    let missed: Vec<String> =
        episodes.chunks(EPISODES_IN_A_COMMAND).flat_map(play).inspect(|account| println!("{account}")).collect();
    println!("MiniWoB++: the full reward in {} of {} episodes", episodes.len() - missed.len(), episodes.len());
    assert!(!episodes.is_empty() && missed.is_empty());
}

#[test]
fn each_task_type_has_a_solver_or_a_reason() {
    let files = std::fs::read_dir(pages().join("miniwob")).unwrap();
    let all: BTreeSet<_> =
        files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    let unsolved = unsolved::REASONS.iter().flat_map(|(tasks, _)| tasks.split_whitespace());
    let mut named: Vec<_> = solvers().map(|(task, _)| task).chain(unsolved).collect();
    named.sort_unstable();
    assert_eq!(named, Vec::from_iter(all));
}
