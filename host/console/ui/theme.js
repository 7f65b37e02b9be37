// Light or dark: the system's choice, until the user makes another.

import { browserStorage } from "../storage.js";

const KEY = "bucketsieve-theme";

export function restoreTheme() {
  document.documentElement.dataset.theme = browserStorage.get(KEY) ?? "system";
}

export function toggleTheme() {
  browserStorage.set(KEY, browserStorage.get(KEY) === opposite() ? null : opposite());
  restoreTheme();
}

const opposite = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
