//! Each provider's requests and replies, and what a call can cost and did cost.

use base64::{Engine, prelude::BASE64_STANDARD};
use paddock_proto::Prompt;
use paddock_shared::budget::Money;
use serde_json::{Value, json};

use super::options::{Model, Provider};

/// What a chat template may add to each message, and to the whole.
const TOKENS_AROUND_A_MESSAGE: u64 = 64;
/// Most models count under 2,000 for a picture of the viewport, and some small ones nearly this.
const TOKENS_OF_A_PICTURE: u64 = 40_000;

/// No token is shorter than a byte. Anthropic charges a quarter more for what it writes to its cache.
pub fn worst_case(provider: Provider, model: &Model, prompt: &Prompt, max_output: u32) -> Money {
    let text: u64 =
        prompt.turns.iter().chain([&prompt.system]).map(|text| text.len() as u64 + TOKENS_AROUND_A_MESSAGE).sum();
    let input = text + if prompt.picture.is_empty() { 0 } else { TOKENS_OF_A_PICTURE };
    let may_write_cache = matches!(provider, Provider::Anthropic | Provider::Openrouter);
    model.price.of(if may_write_cache { input + input.div_ceil(4) } else { input }, max_output.into())
}

pub fn request(provider: Provider, model: &Model, prompt: &Prompt, max_output: u32) -> Value {
    let roles = ["user", "assistant"].into_iter().cycle();
    let mut messages: Vec<Value> =
        roles.zip(&prompt.turns).map(|(role, text)| json!({"role": role, "content": text})).collect();
    if let Some(last) = messages.last_mut().filter(|_| !prompt.picture.is_empty()) {
        let data = BASE64_STANDARD.encode(&prompt.picture);
        let picture = match provider {
            Provider::Anthropic => {
                json!({"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data}})
            }
            _ => json!({"type": "image_url", "image_url": {"url": format!("data:image/jpeg;base64,{data}")}}),
        };
        last["content"] = json!([{"type": "text", "text": last["content"]}, picture]);
    }
    if provider == Provider::Anthropic {
        // Only the instructions are marked for the provider's cache. They hold nothing of any page.
        let system = json!([{"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}]);
        return json!({"model": model.name, "max_tokens": max_output, "system": system, "messages": messages});
    }
    messages.insert(0, json!({"role": "system", "content": prompt.system}));
    let mut body = json!({"model": model.name, "messages": messages, "response_format": {"type": "json_object"}});
    body[if provider == Provider::Openai { "max_completion_tokens" } else { "max_tokens" }] = max_output.into();
    match provider {
        Provider::Openai => body["store"] = false.into(),
        Provider::Openrouter => {
            let max_price = json!({"prompt": model.price.input.dollars(), "completion": model.price.output.dollars()});
            body["provider"] =
                json!({"zdr": true, "data_collection": "deny", "require_parameters": true, "max_price": max_price});
        }
        // llama.cpp holds a model to JSON only when it is given a schema.
        Provider::Compatible => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": {"type": "object"}}})
        }
        Provider::Anthropic => {}
    }
    body
}

pub struct Usage {
    /// Cached ones included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost: Money,
}

pub fn usage(provider: Provider, model: &Model, reply: &Value) -> Option<Usage> {
    let usage = &reply["usage"];
    let count = |name: &str| usage[name].as_u64().filter(|count| *count < 1 << 40);
    if provider == Provider::Anthropic {
        let (written, read) =
            (count("cache_creation_input_tokens").unwrap_or(0), count("cache_read_input_tokens").unwrap_or(0));
        let (fresh, output_tokens) = (count("input_tokens")?, count("output_tokens")?);
        let cost = model.price.of(fresh + written + written.div_ceil(4) + read.div_ceil(10), output_tokens);
        return Some(Usage { input_tokens: fresh + written + read, output_tokens, cost });
    }
    // No real call has no input: a server that says so has not counted.
    let (input_tokens, output_tokens) =
        (count("prompt_tokens").filter(|count| *count > 0)?, count("completion_tokens")?);
    // Some servers count reasoning only in the total.
    let output_tokens = output_tokens.max(count("total_tokens").unwrap_or(0).saturating_sub(input_tokens));
    // With the caller's own provider key, `cost` is only OpenRouter's fee.
    let upstream =
        usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] != false).unwrap_or(0.0);
    let reported = usage["cost"]
        .as_f64()
        .filter(|_| provider == Provider::Openrouter)
        .and_then(|cost| Money::from_dollars(cost + upstream));
    Some(Usage {
        input_tokens,
        output_tokens,
        cost: reported.unwrap_or_else(|| model.price.of(input_tokens, output_tokens)),
    })
}

/// Empty if the model ran into its limit: a reply that was cut off is never acted on.
pub fn text(provider: Provider, reply: &Value) -> String {
    match provider {
        _ if reply["stop_reason"] == "max_tokens" || reply["choices"][0]["finish_reason"] == "length" => String::new(),
        Provider::Anthropic => {
            reply["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect()
        }
        _ => reply["choices"][0]["message"]["content"].as_str().unwrap_or_default().to_owned(),
    }
}

/// OpenRouter may report an error inside a 200. Its own words are left out: they may quote the prompt.
pub fn error(status: u16, reply: &Value) -> Option<(u16, String)> {
    let error = [&reply["error"], &reply["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
    if error.is_none() && status == 200 {
        return None;
    }
    let error = error.unwrap_or(&Value::Null);
    let status = if status == 200 {
        error["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(502)
    } else {
        status
    };
    let is_name = |name: &&str| name.len() < 60 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    Some((
        status,
        ["code", "type"].into_iter().find_map(|key| error[key].as_str().filter(is_name)).unwrap_or_default().to_owned(),
    ))
}
