// The page is whole without this. It adds the filters, the keyboard on node tiles, and updates while a server runs.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

// A list shows its first rows, and more each time that its button is pressed.
const presses = new Map();

function filter(root) {
  for (const list of all("[data-rows]", root)) {
    const search = byId(list.id + "-search"), namespace = byId(list.id + "-namespace");
    const words = (search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const limit = Number(list.dataset.rows) + 100 * (presses.get(list.id) ?? 0);
    const rows = all("[data-row]", list);
    let matches = 0;
    for (const row of rows) {
      const text = words.length ? row.textContent.toLowerCase() : "";
      const match = (!namespace?.value || row.dataset.row === namespace.value) && words.every((word) => text.includes(word));
      row.hidden = !match || ++matches > limit;
    }
    list.querySelector(".more").hidden = matches <= limit;
    list.querySelector(".shown").textContent =
      matches > limit ? `Showing ${limit} of ${matches.toLocaleString("en")}.` :
      matches === rows.length ? "" : `${matches ? matches.toLocaleString("en") : "None"} of ${rows.length.toLocaleString("en")} match${matches === 1 ? "es" : ""}.`;
  }
}

// The filters are kept in the history, so that they are still set on the way back from a workload.
function remember() {
  history.replaceState(Object.fromEntries(all("[data-filter]").map((field) => [field.id, field.value])), "");
}

function recall() {
  for (const field of all("[data-filter]")) {
    field.value = history.state?.[field.id] ?? "";
    if (field.selectedIndex < 0) field.value = "";
  }
}

// A pool of tiles is one stop for the Tab key. The arrows, or the pointer, choose a node, which is described at the foot of the window.
let chosen = null;
const nodeOf = (tile) => `${tile.closest(".member")?.dataset.member}/${tile.title.split(":")[0]}`;

function choose(tile) {
  all(".tile.chosen").forEach((other) => other.classList.remove("chosen"));
  tile?.classList.add("chosen");
  chosen = tile && nodeOf(tile);
  if (byId("readout")) byId("readout").textContent = tile?.title ?? "";
}

function step(pool, key) {
  const tiles = [...pool.children], at = Math.max(tiles.findIndex((tile) => nodeOf(tile) === chosen), 0);
  const across = tiles.filter((tile) => tile.offsetTop === tiles[0].offsetTop).length;
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - across, ArrowDown: at + across, Home: 0, End: tiles.length - 1 }[key];
  if (tiles[to]) {
    choose(tiles[to]);
    tiles[to].scrollIntoView({ block: "nearest" });
  }
  return to !== undefined;
}

addEventListener("input", () => { presses.clear(); remember(); filter(document); });
addEventListener("focusin", ({ target }) => choose(target.matches(".tiles") ? target.firstElementChild : null));
addEventListener("click", ({ target }) => {
  choose(target.closest(".tiles .tile"));
  if (!target.matches(".more")) return;
  const list = target.closest("[data-rows]"), last = all("[data-row]:not([hidden])", list).at(-1);
  presses.set(list.id, (presses.get(list.id) ?? 0) + 1);
  filter(document);
  if (target.hidden) last.querySelector("a")?.focus();
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches(".tiles") && step(event.target, event.key)) event.preventDefault();
  if (event.key === "/" && !event.target.matches("input, select") && byId("splits-search")) {
    event.preventDefault();
    byId("splits-search").focus();
  }
});

// morph changes only what differs, so that the scroll position, the selection and what is being typed survive an update.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.id !== fresh.id) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], freshes = [...fresh.childNodes];
  freshes.forEach((child, i) => (olds[i] ? morph(olds[i], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const link = document.activeElement.getAttribute("href"), section = document.activeElement.closest("section[id]")?.id;
  filter(fresh);
  document.title = fresh.title;
  for (const id of ["state", "alerts", "main"]) morph(byId(id), fresh.getElementById(id));
  recall();
  filter(document);
  choose(all(".tiles .tile").find((tile) => nodeOf(tile) === chosen));
  // Rows change places, and the focus goes with its workload.
  if (link && byId(section) && document.activeElement.getAttribute("href") !== link) {
    all("a", byId(section)).find((a) => a.getAttribute("href") === link)?.focus({ preventScroll: true });
  }
}

async function follow(version) {
  if (!document.hidden) {
    try {
      const response = await fetch(location.pathname, { headers: { "If-None-Match": version }, cache: "no-store", signal: AbortSignal.timeout(30_000) });
      if (response.status !== 304) {
        show(await response.text());
        version = response.headers.get("ETag");
      }
      document.body.classList.remove("stopped");
    } catch {
      document.body.classList.add("stopped");
    }
  }
  setTimeout(follow, 1000, version);
}

recall();
filter(document);
document.body.classList.add("scripted");
if (document.body.dataset.version) setTimeout(follow, 300, document.body.dataset.version);
