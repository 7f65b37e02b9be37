// Keeps one press of a button from acting twice.

/** Runs `action` unless the button is running one already. @param {HTMLElement} button @param {() => unknown} action */
export async function whileBusy(button, action) {
  // Not `disabled`, which would drop the focus.
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await action();
  } finally {
    button.ariaDisabled = null;
  }
}

/** The first click may be done before the second comes. The second would then press whatever took the button's place:
 * Resume after Pause, or the button of a dialog. A button of the class `repeats` takes every click.
 */
export function ignoreDoubleClicks() {
  /** @param {MouseEvent} event */
  const ignore = (event) => {
    if (event.detail < 2 || !(event.target instanceof Element)) return;
    if (!event.target.closest("button:not(.repeats)")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, true);
}
