// The last wait of a visit, once its page has no requests and no short timers left.

/** A page that says it will move on within this time is only a signpost. */
const LONGEST_REFRESH_SECONDS = 5;

/** @param {boolean} loadsEveryPicture also those that wait to be scrolled to
 * @returns {Promise<boolean>} whether the page has been drawn as it will stay */
async function beDrawn(loadsEveryPicture) {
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
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 100);
  });
  return true;
}
