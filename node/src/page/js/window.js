// Runs in the page's own world. The browser's real window is a few pixels wide, so that no frame is drawn for a
// screen that nobody sees. A page that asks for its size is told the viewport's.

/** @param {number} width @param {number} height */
function sizeWindow(width, height) {
  Object.assign(window, { outerWidth: width, outerHeight: height });
}
