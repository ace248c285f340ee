//! The task types that have no solver, and why.

pub const REASONS: &[(&str, &str)] = &[
    ("enter-password login-user login-user-popup", "Refused: only a named secret goes into a password field."),
    ("draw-circle", "No action: a drag is a straight line."),
    (
        "button-delay chase-circle hover-shape moving-items simon-says stock-market",
        "No action: they keep time or react as the page moves, and the agent takes turns.",
    ),
    ("generate-number hot-cold", "Refused: they need the same try over and over, so the agent is stopped as stuck."),
    (
        "click-color click-menu-2 count-sides drag-cube number-checkboxes use-colorwheel-2 visual-addition",
        "Not in the lines: a swatch, an icon or a figure shows only in the picture, which no solver reads.",
    ),
    (
        "bisect-angle circle-center find-midpoint right-angle",
        "No action: places are whole pixels, and the full reward needs a fraction of one.",
    ),
    (
        "click-checkboxes-soft email-inbox-forward-nl email-inbox-forward-nl-turk email-inbox-nl-turk use-colorwheel",
        "No solver: the controls are those of solved tasks, and the rest is a knowledge of words.",
    ),
    ("click-pie click-pie-nodelay", "No solver: the slices are shown and clicked, but no reward has followed."),
    ("tic-tac-toe", "No solver: the board is shown, but the other side often cannot be beaten."),
    ("daily-calendar", "No solver: the slots and events are shown, and dragging across them is untried."),
];
