// Keeps pages current, and previews settings. Every page also works without it.
"use strict";

const REFRESH_MS = 1000;
const root = document.documentElement;
const byId = (id) => document.getElementById(id);

// Before the page is drawn, so that it does not flash in the other theme.
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

// Changes only what differs, so that focus and selected text survive.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, place) => (olds[place] ? morph(olds[place], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

// Resolves to nothing if the server does not answer with the page.
async function fetchPage(url, options) {
  const text = await fetch(url, options).then((answer) => answer.ok && answer.text()).catch(() => false);
  byId("offline").hidden = Boolean(text);
  return text && new DOMParser().parseFromString(text, "text/html");
}

function filterTables() {
  const wanted = byId("filter")?.value.toLowerCase() ?? "";
  for (const row of document.querySelectorAll("[data-table]")) row.hidden = !row.dataset.table.toLowerCase().includes(wanted);
}

async function refresh() {
  const page = !document.hidden && (await fetchPage(location.href));
  if (page) page.querySelectorAll("[data-live]").forEach((fresh) => morph(byId(fresh.id), fresh));
  filterTables();
  setTimeout(refresh, REFRESH_MS);
}

function showFieldsOfMode() {
  for (const field of document.querySelectorAll("[data-modes]")) {
    field.hidden = !field.dataset.modes.split(" ").includes(byId("mode").value);
  }
  byId("flagged").hidden = byId("deletes").value !== "flag";
}

// Save stays off until the preview shows what the form now says.
function watchSettings(form) {
  let [timer, latest] = [0, 0];
  const preview = async (number) => {
    const page = await fetchPage(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (page && number === latest) morph(byId("preview"), page.getElementById("preview"));
  };
  const changed = () => {
    showFieldsOfMode();
    byId("save")?.setAttribute("disabled", "");
    clearTimeout(timer);
    timer = setTimeout(preview, 250, ++latest);
  };
  form.addEventListener("input", changed);
  for (const select of form.querySelectorAll("select")) select.addEventListener("change", changed);
  // Another source table has other columns to offer.
  byId("from")?.addEventListener("change", () => form.submit());
  showFieldsOfMode();
}

addEventListener("DOMContentLoaded", () => {
  byId("theme").addEventListener("click", switchTheme);
  byId("filter")?.addEventListener("input", filterTables);
  if (byId("settings")) watchSettings(byId("settings"));
  if (document.querySelector("[data-live]")) setTimeout(refresh, REFRESH_MS);
});
