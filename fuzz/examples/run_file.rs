//! A run file is refused with one of its own lines, or is read as a spec that reads the same once printed.

#![no_main]

use paddock_fuzz::{
    Described, RunSpec, print,
    read::{Lines, read_message},
    tree::{self, Flaw},
};

fn read(text: &str) -> Result<Option<RunSpec>, Flaw> {
    let Some(root) = tree::parse(text, |_| Ok(None))? else { return Ok(None) };
    let message = read_message(&root, &RunSpec::descriptor(), "", &mut Lines::new())?;
    Ok(Some(message.transcode_to().expect("what the schema accepts is a spec")))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match read(text) {
        Ok(None) => {}
        Err(Flaw { line, message }) => {
            assert!((1..=text.matches(['\n', '\r']).count() + 2).contains(&line), "line {line}: {message}");
        }
        Ok(Some(spec)) => {
            let printed = print::to_json(&spec);
            // YAML has no place for these unless they are escaped, as the terminal's writer does.
            let escape = |c: char| match c {
                '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                    format!("\\u{:04x}", c as u32)
                }
                _ => c.to_string(),
            };
            let text: String = printed.to_string().chars().map(escape).collect();
            let again = read(&text).unwrap_or_else(|flaw| panic!("{text} is refused: {flaw:?}"));
            assert_eq!(again.as_ref().map(print::to_json), Some(printed));
        }
    }
});
