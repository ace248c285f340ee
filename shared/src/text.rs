//! Bounds on text that comes from users, pages and models.

/// At most `limit` characters, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The whole chain of an error's causes, on one line.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    parts.dedup();
    parts.join(": ")
}

/// Whether a field's or a secret's name says that it is for a password.
pub fn names_a_password(name: &str) -> bool {
    const PARTS: [&str; 8] =
        ["passw", "passphrase", "passcode", "kennwort", "mot de passe", "contraseña", "パスワード", "密码"];
    const WORDS: [&str; 5] = ["pw", "pwd", "pass", "pin", "senha"];
    let name = name.to_lowercase();
    PARTS.iter().any(|part| name.contains(part))
        || name.split(|character: char| !character.is_alphabetic()).any(|word| WORDS.contains(&word))
}
