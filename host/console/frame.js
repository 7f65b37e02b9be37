// What surrounds every page: the menu, and who is signed in.

import { linkTo } from "./address.js";
import { mayLeave } from "./leaving.js";
import { pagesFor } from "./routes.js";
import { signOut } from "./session.js";
import { h } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { brand, iconButton } from "./ui/parts.js";
import { toggleTheme } from "./ui/theme.js";

/** @param {Api.Caller} caller */
function credential({ admin, role, key }) {
  if (!role) return "admin token";
  return [admin ? `${role} operator key` : `${role} key`, key?.name].filter(Boolean).join(" · ");
}

/** @param {Place} place @param {import("./routes.js").Page} current @param {Child} content */
export function frame(place, current, content) {
  const { caller, tenant } = place;
  const main = h("main", { class: `page-${current.path}`, tabindex: -1 }, content);
  const links = pagesFor(caller, tenant).map((page) => [
    page.group && h("div", { class: "group" }, page.group),
    h("a", { href: place.link(page.path), "aria-current": page === current && "page" }, icon(page.icon), page.title),
  ]);
  const who = h(
    "div",
    { class: "who" },
    h("strong", {}, tenant ?? "Operator"),
    h("span", { title: credential(caller) }, credential(caller)),
    caller.admin && tenant && h("a", { href: linkTo(null, "tenants") }, "All tenants"),
  );
  const leave = () => {
    if (!mayLeave("Sign out?")) return;
    history.replaceState(null, "", "#/");
    signOut();
  };
  const menu = h(
    "div",
    { class: "menu" },
    who,
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div",
      { class: "foot" },
      h("button", { type: "button", class: "quiet", onclick: leave }, icon("leave"), "Sign out"),
      iconButton("moon", "Switch between light and dark", toggleTheme),
    ),
  );
  const opener = iconButton("menu", "Menu", () => {
    opener.setAttribute("aria-expanded", String(menu.classList.toggle("open")));
  });
  opener.setAttribute("aria-expanded", "false");
  return h(
    "div",
    { class: "frame" },
    h(
      "header",
      { class: "side" },
      h("button", { type: "button", class: "skip", onclick: () => main.focus() }, "Skip to the page"),
      h("div", { class: "top" }, brand(), h("strong", { class: "whose" }, tenant ?? "Operator"), opener),
      menu,
    ),
    main,
  );
}
