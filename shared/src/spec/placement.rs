//! What decides when and where a run goes: its priority, its selector and its lock.

use std::collections::BTreeMap;

use paddock_proto::RunSpec;

use super::MAX_KEY_BYTES;
use crate::Failure;

const MAX_PRIORITY: u32 = 100;
const MAX_LABELS: usize = 32;
const MAX_LABEL_BYTES: usize = 100;

pub fn check(spec: &RunSpec) -> Result<(), Failure> {
    if spec.priority.unsigned_abs() > MAX_PRIORITY {
        return Err(Failure::invalid(format!("`priority` is from -{MAX_PRIORITY} to {MAX_PRIORITY}")).at("priority"));
    }
    if spec.lock.len() > MAX_KEY_BYTES {
        return Err(Failure::invalid(format!("`lock` is a name of at most {MAX_KEY_BYTES} bytes")).at("lock"));
    }
    label_words(&spec.selector).map(drop).map_err(|failure| failure.at("selector"))
}

/// A node's labels or a run's selector, each as `key=value`, in the order of their keys.
pub fn label_words(labels: &BTreeMap<String, String>) -> Result<Vec<String>, Failure> {
    let is_word = |text: &String| {
        (1..=MAX_LABEL_BYTES).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
    };
    if labels.len() > MAX_LABELS || !labels.iter().all(|(key, value)| is_word(key) && is_word(value)) {
        return Err(Failure::invalid(format!(
            "give at most {MAX_LABELS} labels, whose keys and values are 1 to {MAX_LABEL_BYTES} letters, digits, `-`, `_`, `.` and `/`"
        )));
    }
    Ok(labels.iter().map(|(key, value)| format!("{key}={value}")).collect())
}
