// Added to each task's page: starts the episode that the address names, and tells the test's server its reward.

/* global addEventListener, core, document, fetch, location, URLSearchParams, WOB_DONE_GLOBAL, WOB_RAW_REWARD_GLOBAL */

addEventListener("load", () => {
  const seed = Number(new URLSearchParams(location.search).get("seed"));
  Math.seedrandom(seed);
  core.EPISODE_MAX_TIME = 270000;
  core.startEpisodeReal();
  // The scoreboard is outside the task, and would show a solver its reward.
  core.hideDisplay();
  document.querySelector("#click-canvas").style.display = "none";
  const endEpisode = core.endEpisode;
  core.endEpisode = (...outcome) => {
    endEpisode(...outcome);
    core.endEpisode = () => {};
    const episode = location.pathname + location.search;
    fetch(`/reward?${new URLSearchParams({ episode, reward: WOB_DONE_GLOBAL && WOB_RAW_REWARD_GLOBAL })}`);
  };
});
