use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE},
};

use super::*;

fn hiding(value: &str) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.add([("it", value)]);
    redactor
}

#[test]
fn a_short_secret_is_replaced_only_where_it_stands_alone() {
    assert_eq!(
        hiding("123").redact("order 51234, ?cvc=123&a=is%20123"),
        "order 51234, ?cvc=<secret:it>&a=is%20<secret:it>"
    );
}

#[test]
fn every_echo_of_a_secret_is_replaced() {
    let value = "Tr0ub4dor & \"ü\"/3😀";
    let (redactor, each) = (hiding(value), |spell: fn(char) -> String| value.chars().map(spell).collect::<String>());
    for echo in [
        value,
        "TR0UB4DOR & \"Ü\"/3😀",
        r#"Tr0ub4dor \u0026 \"\u00fc\"\/3\ud83d\ude00"#,
        r#"Tr0ub4dor & \\\"ü\\\"/3😀"#,
        "Tr0ub4dor & \"\"ü\"\"/3😀",
        "Tr0ub4dor&nbsp;&amp;amp; &quot;&uuml;&quot;&#x2F;3&#128512;",
        &each(|character| format!("&#{};", character as u32)),
        &each(|character| format!("%26%23x{:X}%3B", character as u32)),
        "Tr0ub4dor%20%26%20%22%c3%bc%22%2F3%F0%9F%98%80",
        "Tr0ub4dor+%26+%22%C3%BC%22%2F3",
        "Tr0ub4dor%2520%2526%2520%2522%25C3%25BC%2522",
        "Tr0ub4dor%20%26%20%22%FC%22/3%uD83D%uDE00",
        "547230756234646F7220262022C3BC222F33",
        "54:72:30:75:62:34:64:6f:72:20",
        "VHIwdWI0ZG9y\nICYgIsO8Ii8z",
        "VHIwdWI0ZG9yJTIwJTI2JTIw",
        "Tr0ub4dor &",
        "Tr0u | b4d\u{200b}or & \"ü\"/3😀",
        "Tr0u</b><i class=x>b4dor & \"ü\"/3😀",
        each(|character| format!("{character} ")).trim_end(),
    ] {
        assert_eq!(redactor.redact(&format!("[{echo}]")), "[<secret:it>]", "{echo}");
    }
    assert_eq!(redactor.redact("Tr0ub is too short to tell"), "Tr0ub is too short to tell");
}

#[test]
fn base64_is_recognised_at_every_alignment_and_length() {
    for value in (6..20).map(|length| &"k9?>~Zq???~~~x7Lm2Pw"[..length]) {
        for (engine, before) in [BASE64_STANDARD, BASE64_URL_SAFE]
            .iter()
            .flat_map(|engine| ["a:", "ab:", "abc:"].map(|before| (engine, before)))
        {
            let redacted = hiding(value).redact(&engine.encode(format!("{before}{value}~")));
            assert!(
                redacted.contains("<secret:it>") && redacted.replace("<secret:it>", "").len() <= 11,
                "{value}: {redacted}"
            );
        }
    }
}

#[test]
fn a_secret_that_looks_escaped_or_follows_half_an_escape_is_replaced() {
    for (value, echo) in [
        (r"a%41\n&lt;<b>z", r"a%41\n&lt;<b>z"),
        (r"a%41\n&lt;<b>z", "a%2541%5Cn%26lt%3B%3Cb%3Ez"),
        ("41b-_-_", "41b-_-_"),
        ("-_/|:,", "-_/|:,"),
    ] {
        assert_eq!(hiding(value).redact(&format!("5% {echo}")), "5% <secret:it>");
    }
    assert_eq!(hiding("41bcdef9").redact("5%41bcdef9"), "5%<secret:it>");
}

#[test]
fn pieces_on_several_lines_of_a_view_are_replaced_and_keep_their_references() {
    let view = "[e1] text \"Key: hunt\"\n -[e2] button \"er2-h\"\nnew: [e3] text \"unter2 ok\"";
    let clean = "[e1] text \"Key: <secret:it>\"\n -[e2] button \"<secret:it>\"\nnew: [e3] text \"<secret:it> ok\"";
    assert_eq!(hiding("hunter2-hunter2").redact(view), clean);
}

#[test]
fn ordinary_words_and_earlier_markers_stay() {
    assert_eq!(hiding("password123").redact("Password: password123"), "Password: <secret:it>");
    assert_eq!(hiding("secret").redact("<secret:it> <secret:other>"), "<secret:it> <<secret:it>:other>");
}

#[test]
fn cookies_and_tokens_are_hidden_and_an_order_number_in_a_cookie_is_not() {
    let mut redactor = Redactor::default();
    for (name, value) in [
        ("sid", "k3J9x0Qa"),
        ("_u", "9f86d081884c7d659a2feaa0c55a"),
        ("last_order", "ORD-2027-0102-000551234"),
        ("lang", "en"),
        ("auth_state", "signed_in"),
        ("login_next", "/account/orders"),
    ] {
        redactor.learn_cookie(name, value);
    }
    redactor.learn_named("x-api-key", "Zm9v-77aa01");
    redactor.learn_named("app", r#"{"refresh_token":"r1-aaaabbbbccccdddd"}"#);
    let ordinary = "Order ORD-2027-0102-000551234 lang=en signed_in /account/orders Bearer YOUR_TOKEN_GOES_HERE";
    assert_eq!(redactor.redact(ordinary), ordinary);
    assert_eq!(
        redactor.redact("k3J9x0Qa; _u=9f86d081884c7d659a2feaa0c55a; last_order=ORD-2027-0102-000551234"),
        "<secret:cookie>; _u=<secret:cookie>; <secret:cookie>"
    );
    let tokens = redactor.redact("Zm9v-77aa01 r1-aaaabbbbccccdddd #access_token=never-seen-0123456789");
    assert_eq!(tokens.replace("<secret:authorization>", "X"), "X X #access_token=X");
}

#[test]
fn a_mask_does_not_tell_how_far_a_guess_was_right() {
    let redactor = hiding("k9x2m4q7w1z8");
    let masks = [("k9x2m4q7", "k9x2m4q7...."), ("k9x2m4q7w1", "k9x2m4q7w1..")];
    assert_eq!(redactor.shown_in("k9x2m4q7....; k9x2m4q7w1..;", 0), masks.into());
    assert!(redactor.shown_in("k9x2m4q7w1z8", 12).is_empty());
}

#[test]
fn a_hundred_secrets_are_found_in_three_megabytes() {
    let mut values: Vec<String> = (0..99).map(|number| paddock_shared::digest([[number]])[..24].to_owned()).collect();
    values.push("z".repeat(16 << 10));
    let mut redactor = Redactor::default();
    redactor.add(values.iter().map(|value| ("it", value.as_str())));
    let filler = "Desk Lamp, 12% off &amp; <b>free</b> delivery. ".repeat(640);
    let text: String = values.iter().map(|value| format!("{filler}{value} ")).collect();
    assert!(redactor.redact(&text) == format!("{filler}<secret:it> ").repeat(100));
    assert!(redactor.redact(&"z".repeat(1 << 20)).replace("<secret:it>", "").len() < 16);
}

#[test]
fn cookies_that_begin_alike_are_each_hidden_whole_and_found_once() {
    let (mut redactor, value) = (Redactor::default(), |number| format!("{}{number:03}x9", "a1".repeat(12)));
    (0..90).for_each(|number| redactor.learn_cookie("sid", &value(number)));
    assert_eq!(redactor.find(&"a1".repeat(20_000)).len(), FOLDS.len());
    assert!((0..90).all(|number| redactor.redact(&format!("{}.", value(number))) == "<secret:cookie>."));
}

#[test]
fn cookies_that_were_made_to_overlap_are_still_hidden() {
    let text: String = (0..40).map(|number| paddock_shared::digest([[number]])).collect();
    let (mut redactor, half) = (Redactor::default(), text.len() / 2);
    (0..=half).for_each(|start| redactor.learn_cookie("sid", &text[start..start + half]));
    assert_eq!(redactor.redact(&format!("Before {text}")), "Before <secret:cookie>");
}

#[test]
fn only_a_credentials_name_and_value_hide_a_cookie() {
    for (name, value, is_hidden) in [
        ("author", "Austen1775", false),
        ("sidebar", "Collapsed2", false),
        ("keywords", "lamps4desks", false),
        ("last_login", "2027-01-02", false),
        ("session_start", "2027-01-02T10:00:00.000Z", false),
        ("login", "Jane%20Austen", false),
        ("seen", "summer-sale-2027-desk-lamps", false),
        ("PHPSESSID", "k3J9x0Qa", true),
        ("connect.sid", "k3J9x0Qa", true),
        ("userAuth", "k3J9x0Qa", true),
        ("APIKey", "k3J9x0Qa", true),
        ("auth", "Token%20k3J9x0Qa", true),
        ("key", "1234-5678-9012-3456", true),
        ("refresh", "9f86d081884c7d659a2feaa0c55a", true),
    ] {
        let mut redactor = Redactor::default();
        redactor.learn_cookie(name, value);
        assert_eq!(redactor.redact(value) != value, is_hidden, "{name}={value}");
    }
    let mut redactor = Redactor::default();
    redactor.learn_cookie("author", "Jane%20Austen");
    assert_eq!(redactor.redact("/books?author=Jane%20Austen"), "/books?author=Jane%20Austen");
}

#[test]
fn a_flood_of_cookies_is_known_only_in_part() {
    let values: Vec<String> = (0..2000).map(|number| format!("{number:04}-").repeat(2000)).collect();
    let redactor = Redactor::of_cookies(values.iter().map(String::as_str).chain(["k3J9x0Qa1"]).collect());
    assert!(redactor.values.iter().map(String::len).sum::<usize>() <= MAX_ENCODED_COOKIE_BYTES + MAX_COOKIE_BYTES);
    assert_eq!(redactor.redact(&values[1999][..500]), "<secret:cookie>");
    assert_eq!(redactor.redact(&BASE64_STANDARD.encode("k3J9x0Qa1")), "<secret:cookie>");
}
