use paddock_proto::Reason;
use paddock_shared::{Failure, spec::page_address};

use crate::run::{Input, Turn};

pub async fn perform(turn: &mut Turn<'_>, address: &str) -> Result<(), Failure> {
    let context = turn.context.clone();

    // A caller's addresses were checked at submit, so this one is the agent's.
    let url = page_address(Some(&turn.runner.run.url), address)
        .and_then(|url| turn.runner.run.rules.check_page(&url).map(|()| url));
    let url = url.map_err(|refusal| Failure::new(Reason::PolicyDenied, refusal.message))?;
    if turn.orders.number > 1 {
        turn.picture_before().await?;
    }
    turn.begin_input(Input::default()).await?;
    context.page.navigate(&url).await?;
    context.page.settle(None, None).await?;
    let status = context.page.status();
    turn.record.why = format!("the site answered {status}");
    // Sign-in pages and single-page apps answer 401 or 404 and work, so only a server's error fails the step.
    if status >= 500 && turn.step.expect.is_none() && context.egress.look(|traffic| traffic.page_failure.is_none()) {
        return Err(Failure::new(Reason::NavigationFailed, format!("{url} answered {status}")));
    }
    Ok(())
}
