//! Which models the agent uses. An endpoint that may keep prompts, or a model without a price, is refused at start.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use paddock_proto::{ModelRole, Word};
use paddock_shared::budget::Money;
use url::Url;

const OPENROUTER: &str = "https://openrouter.ai/api/v1";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Provider {
    Openrouter,
    Openai,
    Anthropic,
    /// Any other server of OpenAI's chat API, such as vLLM or llama.cpp
    Compatible,
}

/// For a million tokens.
#[derive(Debug, Clone, Copy)]
pub struct Price {
    pub input: Money,
    pub output: Money,
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (input, output) =
            text.split_once('/').ok_or("write dollars for a million tokens in and out, as in 3/15")?;
        Ok(Self { input: input.parse()?, output: output.parse()? })
    }
}

impl Price {
    /// Rounded up.
    pub fn of(self, input_tokens: u64, output_tokens: u64) -> Money {
        let total =
            u128::from(input_tokens) * u128::from(self.input.0) + u128::from(output_tokens) * u128::from(self.output.0);
        Money(total.div_ceil(1_000_000).min(Money::MAX.0.into()) as u64)
    }
}

#[derive(Debug, Clone)]
pub struct Model {
    pub name: String,
    pub price: Price,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelOptions {
    /// The agent's model. The key is in PADDOCK_MODEL_KEY
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The endpoint, up to and including its /v1
    #[arg(long, value_name = "URL", default_value = OPENROUTER, requires = "model")]
    model_url: Url,
    /// Dollars for a million tokens in and out, as in 3/15
    #[arg(long, value_name = "IN/OUT", requires = "model")]
    model_price: Option<Price>,
    /// Declares that the endpoint keeps nothing and trains on nothing. Only OpenRouter needs no declaration
    #[arg(long, requires = "model")]
    model_zero_retention: bool,
    /// The endpoint's wire format [default: by its host]
    #[arg(long, value_name = "FORMAT", requires = "model")]
    model_provider: Option<Provider>,
    /// Another model at the same endpoint for the planner, the actor or the checker
    #[arg(long, value_name = "ROLE=NAME@IN/OUT", value_parser = parse_role_model, requires = "model")]
    model_for: Vec<(ModelRole, Model)>,
    /// The longest reply, reasoning included
    #[arg(long, value_name = "TOKENS", default_value_t = 2048)]
    pub model_max_output: u32,
    /// The most that one organisation's runs may spend on models in a UTC day, unless its quota says otherwise
    #[arg(long, value_name = "DOLLARS", default_value = "100")]
    pub max_daily_cost_usd: Money,
}

fn parse_role_model(text: &str) -> Result<(ModelRole, Model), String> {
    let parts =
        text.split_once('=').and_then(|(role, rest)| Some((ModelRole::from_word(role)?, rest.rsplit_once('@')?)));
    let (role, (name, price)) = parts.ok_or("write a role, a name and a price, as in checker=small-model@0.1/0.4")?;
    Ok((role, Model { name: name.to_owned(), price: price.parse()? }))
}

pub struct Endpoint {
    pub provider: Provider,
    pub url: Url,
    pub key: String,
    default: Model,
    by_role: Vec<(ModelRole, Model)>,
}

impl Endpoint {
    pub fn model(&self, role: ModelRole) -> &Model {
        self.by_role.iter().rfind(|(other, _)| *other == role).map_or(&self.default, |(_, model)| model)
    }
}

impl ModelOptions {
    pub fn endpoint(&self) -> anyhow::Result<Option<Endpoint>> {
        let Some(name) = self.model.clone() else { return Ok(None) };
        let price = self.model_price.context(
            "the model has no price, so no ceiling could hold; give --model-price IN/OUT (0/0 if it is free)",
        )?;
        ensure!(matches!(self.model_url.scheme(), "http" | "https"), "--model-url starts with https:// or http://");
        let host = paddock_shared::sites::host_of(&self.model_url);
        let provider = match (host, self.model_provider) {
            ("openrouter.ai", _) => Provider::Openrouter,
            _ if !self.model_zero_retention => bail!(
                "{host} may keep prompts, which hold page content; if your arrangement with it keeps nothing and trains on nothing, add --model-zero-retention"
            ),
            (_, Some(provider)) => provider,
            ("api.openai.com", _) => Provider::Openai,
            ("api.anthropic.com", _) => Provider::Anthropic,
            _ => Provider::Compatible,
        };
        let has_plugin = self
            .model_for
            .iter()
            .map(|(_, model)| &model.name)
            .chain([&name])
            .any(|name| name.contains(":online") || name.contains("@preset"));
        ensure!(
            provider != Provider::Openrouter || !has_plugin,
            "OpenRouter's plugins and presets are outside its zero retention; use a model without `:online` or `@preset`"
        );
        let last = if provider == Provider::Anthropic { "/messages" } else { "/chat/completions" };
        let mut url = self.model_url.clone();
        let base = self.model_url.path().trim_end_matches('/').trim_end_matches(last);
        url.set_path(&format!("{}{last}", if base.is_empty() { "/v1" } else { base }));
        let key = std::env::var("PADDOCK_MODEL_KEY").unwrap_or_default().trim().to_owned();
        ensure!(
            !key.is_empty() || provider == Provider::Compatible,
            "PADDOCK_MODEL_KEY is not set; export it with the provider's key"
        );
        Ok(Some(Endpoint { provider, url, key, default: Model { name, price }, by_role: self.model_for.clone() }))
    }
}
