// The last wait of a visit, once its page has no requests left.

/** A page that says it will move on within this time is only a signpost. */
const LONGEST_REFRESH_SECONDS = 5;
/** An animation with more time left is not one that brings the page in. */
const LONGEST_ENTRANCE_MS = 1500;

/** @param {boolean} loadsEveryPicture also those that wait to be scrolled to
 * @param {boolean} endsEntrances so that what fades or slides in is not caught on its way
 * @returns {Promise<boolean>} whether the page has been drawn as it will stay */
async function beDrawn(loadsEveryPicture, endsEntrances) {
  const once = /** @type {{hasAwaitedRefresh?: boolean}} */ (globalThis);
  const refresh = document.querySelector("meta[http-equiv=refresh i]")?.getAttribute("content");
  const seconds = Number(refresh?.match(/^\s*([\d.]+)\s*[;,\s]\s*\S/)?.[1]);
  if (seconds <= LONGEST_REFRESH_SECONDS && !once.hasAwaitedRefresh) {
    once.hasAwaitedRefresh = true;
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
    setTimeout(resolve, 100);
  });
  for (const animation of endsEntrances ? document.getAnimations() : []) {
    const left = Number(animation.effect?.getComputedTiming().endTime) - Number(animation.currentTime);
    const runs = animation.playState === "running" && animation.playbackRate > 0;
    if (runs && left <= LONGEST_ENTRANCE_MS) animation.finish();
  }
  return true;
}
