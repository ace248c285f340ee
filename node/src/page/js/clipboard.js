// Copy and paste within one run. The browser's own clipboard is shared by every run on the node, so it is never read.

/** @returns {string | null} what a copy would take; nothing from a field that holds a secret */
function selectedText() {
  const field = focused();
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return getSelection()?.toString() || null;
  if (holdsSecret(field)) return null;
  return getSelection()?.toString() || field.value.slice(field.selectionStart ?? 0, field.selectionEnd ?? 0) || null;
}

/** @param {string} text @returns {boolean} whether the page has left the pasting to the browser */
function offerPaste(text) {
  const [field, clipboardData] = [focused(), new DataTransfer()];
  clipboardData.setData("text/plain", text);
  if (field) unsent.add(field);
  return field?.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true, composed: true })) ?? false;
}
