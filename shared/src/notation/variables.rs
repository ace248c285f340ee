//! `${NAME}` in a run file. It is replaced after the file is parsed, so a value is always text, and is not read again.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

pub type Variables = BTreeMap<String, String>;

/// A second `$` in front keeps it as it is written.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("the pattern is valid"));

pub fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| REFERENCE.captures(&format!("${{{name}}}")).is_some_and(|found| found[2] == *name);
    let (name, value) =
        text.split_once('=').filter(|(name, _)| is_name(name)).ok_or("write it as in SHOP=https://…")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn expander(variables: &Variables) -> impl Fn(&str) -> Result<Option<String>, String> {
    |text| {
        let is_unset = |found: &Captures<'_>| found[1].is_empty() && !variables.contains_key(&found[2]);
        if let Some(found) = REFERENCE.captures_iter(text).find(is_unset) {
            let name = &found[2];
            return Err(format!(
                "${{{name}}} has no value; give --var {name}=…, or write $${{{name}}} to keep it as text"
            ));
        }
        let value = |found: &Captures<'_>| match &found[1] {
            "" => variables[&found[2]].clone(),
            _ => found[0][1..].to_owned(),
        };
        Ok(REFERENCE.is_match(text).then(|| REFERENCE.replace_all(text, value).into_owned()))
    }
}

/// For what is printed to be read as a run file again.
pub fn escape(text: &str) -> String {
    REFERENCE.replace_all(text, "$$${0}").into_owned()
}
