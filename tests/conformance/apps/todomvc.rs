//! The TodoMVC builds from npm, served as they are.

use std::fs;

use super::tool;
use crate::harness::*;

/// The app keeps its state in web storage, which `/state` sends back in a `GET /stored`.
pub fn todomvc(framework: &str) -> Site {
    let folder = tool(&format!("todomvc/{framework}"));
    Site::new(move |seen| {
        let name = if seen.path == "/" { "index.html" } else { &seen.path[1..] };
        let kind = if name.ends_with(".html") {
            "html"
        } else if name.ends_with(".css") {
            "css"
        } else {
            "javascript"
        };
        match fs::read_to_string(folder.join(name)) {
            Ok(content) => text(200, content).header("content-type", &format!("text/{kind}; charset=utf-8")),
            _ if name == "state" => {
                html("<script>fetch('/stored?' + new URLSearchParams({todos: Object.values(localStorage)}))</script>")
            }
            _ => text(404, ""),
        }
    })
}
