// Keeps the page of a live run up to date. The server sends markup that it has made and escaped itself.

const RETRY_MS = 2000;

/** @param {HTMLElement} summary @param {HTMLElement} steps */
function follow(summary, steps) {
  const changes = new EventSource(`${location.pathname}/live?steps=${steps.children.length}`);
  changes.addEventListener("summary", ({ data }) => (summary.innerHTML = JSON.parse(data)));
  changes.addEventListener("step", ({ data }) => steps.insertAdjacentHTML("beforeend", JSON.parse(data)));
  changes.addEventListener("ended", () => {
    changes.close();
    document.getElementById("waiting")?.remove();
    // A check's report is no step, and comes only with the whole page.
    if (steps.querySelector("[data-has-report]")) location.reload();
  });
  // Left to itself, the stream would begin again from the steps that the page first had.
  changes.addEventListener("error", () => {
    changes.close();
    setTimeout(follow, RETRY_MS, summary, steps);
  });
}

const [summary, steps] = [document.getElementById("summary"), document.getElementById("steps")];
if (summary && steps) follow(summary, steps);
