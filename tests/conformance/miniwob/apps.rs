//! Small applications: mail, a feed, search, shops and a terminal.

use serde_json::json;

use super::{
    Solver,
    seat::{Line, Seat, capture, numbers},
    widgets::choose_date,
};

pub const SOLVERS: &[Solver] = &[
    (
        "email-inbox email-inbox-delete email-inbox-forward email-inbox-important email-inbox-noscroll
         email-inbox-reply email-inbox-star-reply",
        mail,
    ),
    ("social-media", |seat| {
        let (user, action) = (seat.asks(r"(@\w+)").remove(0) + " ", seat.quoted());
        if ["Reply", "Retweet", "Like"].contains(&action.as_str()) {
            return seat.click(&seat.after(&user, &format!("icon=\"{}", action.to_lowercase())));
        }
        // The icon has no width until the picture for its hover state has loaded.
        let more = seat.after(&user, "icon=\"more");
        seat.act([more.action("hover", json!({})), more.click()]);
        seat.click(&seat.until(|line| line.name.starts_with(&action)));
    }),
    ("social-media-all social-media-some", |seat| {
        let (user, icon) = (seat.asks(r"(@\w+)").remove(0), format!("icon=\"{}", seat.quoted().to_lowercase()));
        let lines = seat.lines();
        let posts = (0..lines.len()).filter(|index| lines[*index].name.ends_with(&user));
        let buttons = posts.filter_map(|index| lines[index..].iter().find(|line| line.has(&icon)));
        seat.submit(
            buttons.take(numbers(&seat.task).first().map_or(usize::MAX, |count| *count as usize)).map(Line::click),
        );
    }),
    ("search-engine", |seat| {
        let place = seat.number(0) as usize - 1;
        seat.act([seat.first("textbox").fill(&seat.asks("enter \"(.*?)\"")[0]), seat.named("Search").click()]);
        if place >= 3 {
            seat.press(&(place / 3 + 1).to_string());
        }
        seat.click(&seat.all("link ")[place % 3]);
    }),
    ("phone-book", |seat| {
        let wanted = seat.asks(r"Find (.*) in the .* their \w(\w+)");
        while seat.first("heading").name != wanted[0] {
            seat.press(">");
        }
        seat.click(&seat.after(&format!("{}:", wanted[1]), "clickable"));
    }),
    ("order-food", |seat| {
        let adds = match numbers(&seat.task).first() {
            Some(count) => {
                vec![seat.after(&format!("img \"{}", seat.asks("that are (.*)")[0]), "\"+\""); *count as usize]
            }
            None => {
                seat.asks("item: (.*)")[0].split(", ").map(|dish| seat.after(&format!("\"{dish}\""), "\"+\"")).collect()
            }
        };
        seat.act(adds.iter().map(Line::click));
        seat.press("Order!");
    }),
    ("buy-ticket", book),
    ("book-flight book-flight-nodelay", |seat| {
        for (field, place) in ["From:", "To:"].into_iter().zip(seat.asks("from: (.*) to: (.*) on ")) {
            seat.act([seat.named(field).fill(&place)]);
            let is_code = place.len() == 3;
            let wanted = if is_code { format!("({place})") } else { place };
            seat.click(&seat.until(|line| line.kind != "textbox" && line.name.contains(&wanted)));
        }
        choose_date(seat);
        seat.press("Search");
        book(seat);
    }),
    ("terminal", |seat| {
        let enter = |command: &str| {
            seat.act([seat.first("textbox").fill(command), json!({"action": "press", "key": "Enter"})]);
        };
        enter("ls");
        let screen: Vec<String> = seat.lines().into_iter().map(|line| line.name).collect();
        let (files, ending) = (capture(&screen.join(" "), r"\$ ?ls (.*?) user\$"), seat.asks(r"(\.\w+)$|no file"));
        let is_wanted = |file: &&str| file.find('.').map_or("", |dot| &file[dot..]) == ending[0];
        enter(&format!("rm {}", files[0].split(' ').find(is_wanted).unwrap()));
    }),
];

fn mail(seat: &Seat) {
    let wanted = seat.asks(r#"by (.*?) and (?:(reply).*"(.*)"|(forward) that email to (.*)\.|click the (\w+))"#);
    let sender = format!("text \"{}\"", wanted[0]);
    if !wanted[5].is_empty() {
        return seat.click(&seat.after(&sender, if wanted[5] == "star" { "icon=\"star" } else { "icon=\"delete" }));
    }
    seat.click(&seat.first(&sender));
    seat.click(&seat.until(|line| line.name.eq_ignore_ascii_case(&format!("{}{}", wanted[1], wanted[3]))));
    seat.act([seat.first("textbox").fill(format!("{}{}", wanted[2], wanted[4]))]);
    seat.click(&seat.first("icon=\"send"));
}

/// Each offer has a duration, and then a button with its price.
fn book(seat: &Seat) {
    let buttons = seat.all("button \"Book");
    let durations = seat.lines().into_iter().filter(|line| line.name.ends_with('m') && line.name.contains("h "));
    let by_time = seat.task.contains("shortest") || seat.task.contains("longest");
    let mut offers: Vec<_> = durations
        .zip(buttons)
        .map(|(time, button)| (numbers(if by_time { &time.name } else { &button.name }), button))
        .collect();
    offers.sort_by_key(|(measure, _)| measure.clone());
    let wants_least = seat.task.contains("shortest") || seat.task.contains("cheapest");
    seat.click(&if wants_least { offers.first() } else { offers.last() }.unwrap().1);
}
