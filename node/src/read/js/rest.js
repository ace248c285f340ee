// The last wait of a visit, once its page has no requests left.

/** A page that says it will move on within this time is only a signpost. */
const LONGEST_REFRESH_SECONDS = 5;
/** An animation with more time left is not one that brings the page in. */
const LONGEST_ENTRANCE_MS = 1500;
/** The end of one entrance may begin another. */
const MOST_ENTRANCES = 3;
/** The first frame of a large page is slow, and one that is still blocked by a style sheet never comes. */
const LONGEST_FRAME_MS = 1000;

/** @param {boolean} loadsEveryPicture also those that wait to be scrolled to
 * @param {boolean} endsEntrances so that what fades or slides in is not caught on its way
 * @returns {Promise<boolean>} whether the page has been drawn as it will stay */
async function beDrawn(loadsEveryPicture, endsEntrances) {
  const kept = /** @type {{hasAwaitedRefresh?: boolean, entrances?: number}} */ (globalThis);
  const refresh = document.querySelector("meta[http-equiv=refresh i]")?.getAttribute("content");
  const seconds = Number(refresh?.match(/^\s*([\d.]+)\s*[;,\s]\s*\S/)?.[1]);
  if (seconds <= LONGEST_REFRESH_SECONDS && !kept.hasAwaitedRefresh) {
    kept.hasAwaitedRefresh = true;
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds + 500));
    return false;
  }
  if (loadsEveryPicture) {
    for (const picture of document.querySelectorAll("img[loading=lazy i]")) picture.setAttribute("loading", "eager");
  }
  await new Promise((resolve) => {
    // This is told after the next frame, along with the page's own observers.
    const observer = new IntersectionObserver(() => (observer.disconnect(), setTimeout(resolve)));
    if (document.documentElement) observer.observe(document.documentElement);
    setTimeout(resolve, LONGEST_FRAME_MS);
  });
  kept.entrances ??= 0;
  const entrances = endsEntrances && kept.entrances < MOST_ENTRANCES ? document.getAnimations().filter(endsSoon) : [];
  if (entrances.length === 0) return true;
  kept.entrances++;
  for (const animation of entrances) animation.finish();
  return false;
}

/** @param {Animation} animation @returns {boolean} */
function endsSoon({ effect, currentTime, playState, playbackRate }) {
  const left = Number(effect?.getComputedTiming().endTime) - Number(currentTime);
  return playState === "running" && playbackRate > 0 && left <= LONGEST_ENTRANCE_MS;
}
