//! The gateway: wire formats, zero retention, retries and the cost ceiling.

use serde_json::{Value, json};

use crate::harness::*;

const ONE_CALL: &str = "steps: [{check: {that: It greets}, vision: true}]";
const MET: &str = r#"{"met": true}"#;

fn run_as(provider: &str, model: &Model, rest: &str) -> Ended {
    let (site, workspace) = (Site::page("Hello"), Workspace::new());
    let mut command = workspace.command(&site, rest);
    command.args(["--model-provider", provider, "--model-for", "checker=judge@2/4"]);
    model.drive(command)
}

#[test]
fn each_provider_gets_its_own_format_and_is_charged_by_its_own_usage() {
    for (provider, usage, cost) in [
        ("compatible", json!({"prompt_tokens": 100, "completion_tokens": 10}), 0.00024),
        ("openai", json!({"prompt_tokens": 100, "completion_tokens": 10}), 0.00024),
        (
            "openrouter",
            json!({"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.001, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.02}}),
            0.021,
        ),
        (
            "anthropic",
            json!({"input_tokens": 100, "cache_creation_input_tokens": 400, "cache_read_input_tokens": 1000, "output_tokens": 10}),
            0.00144,
        ),
    ] {
        let mut reply = completion(MET);
        reply["usage"] = usage;
        reply.as_object_mut().unwrap().remove(if provider == "anthropic" { "choices" } else { "content" });
        let model = Model::new(move |_| text(200, reply.to_string()));
        assert_eq!(run_as(provider, &model, ONE_CALL).passed()["spent"]["cost_usd"], cost, "{provider}");

        let (seen, body) = (&model.0.seen()[0], &model.calls("checker")[0].body);
        let picture = &body["messages"].as_array().unwrap().last().unwrap()["content"][1];
        assert_eq!(
            (&body["model"], &body[if provider == "openai" { "max_completion_tokens" } else { "max_tokens" }]),
            (&"judge".into(), &2048.into())
        );
        if provider == "anthropic" {
            assert_eq!(
                (seen.path.as_str(), seen.header("x-api-key"), &picture["source"]["media_type"]),
                ("/v1/messages", "the-models-key", &"image/jpeg".into())
            );
        } else {
            assert_eq!(
                (seen.path.as_str(), seen.header("authorization"), &picture["type"]),
                ("/v1/chat/completions", "Bearer the-models-key", &"image_url".into())
            );
        }
        let routing = json!({"zdr": true, "data_collection": "deny", "require_parameters": true, "max_price": {"prompt": 2.0, "completion": 4.0}});
        assert_eq!(body["provider"], if provider == "openrouter" { routing } else { Value::Null });
        assert_eq!(body["store"], if provider == "openai" { false.into() } else { Value::Null });
    }
}

#[test]
fn an_undeclared_endpoint_or_a_model_with_no_price_gets_no_call() {
    let (site, model, workspace) = (Site::page(""), Model::new(|asked| asked.agree()), Workspace::new());
    let flags = model.flags();
    let with = |flags: &[String]| Process::start(workspace.command(&site, ONE_CALL).args(flags)).wait();
    with(&flags[..6]).refused(&["--model-zero-retention"]);
    with(&[&flags[..4], &flags[6..]].concat()).refused(&["no price", "--model-price"]);
    with(&[]).stopped("blocked", "MODEL_NOT_CONFIGURED");
    assert!(site.seen().is_empty() && model.0.seen().is_empty());
}

#[test]
fn retries_obey_the_provider_and_fit_in_the_step() {
    let error =
        |status, code: Value| text(status, json!({"error": {"code": code, "message": "QUOTED PROMPT"}}).to_string());
    for (first, calls, status) in [
        (error(429, "rate_limit".into()).header("retry-after-ms", "50"), 2, "passed"),
        (error(200, 502.into()), 2, "passed"),
        (dropped(), 2, "passed"),
        (error(529, Value::Null).header("retry-after", "3600"), 1, "error"),
        (error(429, "insufficient_quota".into()), 1, "error"),
        (error(500, Value::Null).header("x-should-retry", "false"), 1, "error"),
        (text(307, "").header("location", "/elsewhere"), 1, "error"),
        (never(), 1, "failed"),
    ] {
        let model = Model::new(move |asked| if asked.earlier == 0 { first.clone() } else { asked.agree() });
        let ended = run_as("openrouter", &model, &format!("budget: {{step_time: 4s}}\n{ONE_CALL}"));
        ended.with_status(status);
        assert!(model.0.seen().len() == calls && !ended.stdout.contains("QUOTED PROMPT"), "{}", ended.stderr);
    }
}

#[test]
fn the_ceiling_binds_when_replies_have_no_usage() {
    let model = Model::new(|_| text(200, json!({"choices": [{"message": {"content": MET}}]}).to_string()));
    let steps = format!("steps:\n{}", "- check: {that: It greets}\n".repeat(10));
    let result =
        run_as("compatible", &model, &format!("budget: {{cost_usd: 0.04}}\n{steps}")).stopped("failed", "BUDGET_COST");
    let spent = result["spent"]["cost_usd"].as_f64().unwrap();
    assert!(model.0.seen().len() == 3 && (0.03..=0.04).contains(&spent), "{spent}");

    run_as("compatible", &model, &format!("budget: {{cost_usd: 0.001}}\n{steps}")).stopped("failed", "BUDGET_COST");
    assert_eq!(model.0.seen().len(), 3, "a call whose worst case does not fit is not made");
}

#[test]
fn the_daily_cap_binds_across_runs() {
    let model = Model::new(|_| text(200, json!({"choices": [{"message": {"content": MET}}]}).to_string()));
    let (site, workspace) = (Site::page("Hello"), Workspace::new());
    let run = || {
        let mut command = workspace.command(&site, "steps: [{check: {that: It greets}}]");
        command.args(["--max-daily-cost-usd", "0.005"]);
        model.drive(command)
    };
    run().passed();
    assert_says(&run().stopped("failed", "BUDGET_COST")["message"], "daily cap");
    assert_eq!(model.0.seen().len(), 1);
}
