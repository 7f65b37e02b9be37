// Light or dark: the system's choice, until the user makes another.

const KEY = "bucketsieve-theme";

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

export function toggleTheme() {
  if (localStorage.getItem(KEY) === opposite()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, opposite());
  restoreTheme();
}

const opposite = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
