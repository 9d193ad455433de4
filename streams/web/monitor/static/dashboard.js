// Keeps the page up to date, and takes the key and the demo's buttons.
import { showAnswers } from "./answers.js";
import { fill, part } from "./elements.js";
import { showAlarms, showLift, showTrends, showUsefulness } from "./learning.js";
import { ask } from "./server.js";
import { showDeadLetters, showService } from "./service.js";
import { showTightening } from "./tightening.js";
import { percent, plural } from "./words.js";

const INTERVAL = 2000;
const ORDERED = {
  "shift-tastes": "They now favour another department, and pair products anew.",
  "add-items": "Each shelf has a new product, which nobody finds unless it is shown.",
  impatience: "Most now leave when they are offered filters.",
  patience: "They take the offered filters again.",
};

const [source, span] = [part("source"), part("span")];
let chosen = false; // until the user chooses, the page shows whichever traffic there is
let deadLetters = 0;
let timer;

function show(now) {
  const { overview, learning, tightening } = now;
  const start = Number(span.value) ? learning.end - 1000 * span.value : 0;
  const shifts = overview.alarms.filter((it) => it.kind === "shift" && it.source === source.value);
  const marks = [
    ...shifts.toReversed().map((it) => ({
      time: Date.parse(it.timestamp),
      began: Date.parse(it.began),
      label: "shift",
      tone: "warn",
    })),
    ...tightening.history.slice(1).map((it) => ({
      time: Date.parse(it.published),
      label: `v${it.number}`,
      tone: "quiet",
      low: true,
    })),
  ];
  const empty = !now.watched && !now.replayed && !overview.alarms.length;
  part("board").hidden = part("span").hidden = false;
  part("demo").hidden = !now.demo;
  part("empty").hidden = !empty || now.demo || overview.totals.applied > 0;
  part("learning").hidden = !part("empty").hidden;
  source.hidden = !now.replayed;

  fill("site", overview.site === "trodden" ? "" : overview.site);
  fill("coverage", overview.coverage ? `${percent(overview.coverage)} of ${plural(overview.items, "item")} recommended in a day` : "");
  showAnswers(now, shifts.find((it) => it.outcome === "open" || Date.parse(it.timestamp) >= start));
  showUsefulness(learning, marks);
  showAlarms(overview.alarms);
  showLift(overview.trials);
  showTightening(tightening, learning, marks);
  showService(now);
}

async function update() {
  const asked = { source: source.value, span: span.value };
  const [now, trends] = await Promise.all([ask("now", asked), ask("trends")]);
  if (!chosen) {
    source.value = now.replayed && !now.watched ? "replay" : "live";
    span.value = now.demo ? "300" : "0";
  }
  if (asked.source !== source.value || asked.span !== span.value) return update();
  part("login").hidden = part("trouble").hidden = true;
  show(now);
  showTrends(trends);
  if (deadLetters !== now.overview.totals.dead_letters) {
    ask("dead-letters").then((reasons) => {
      deadLetters = now.overview.totals.dead_letters;
      showDeadLetters(reasons);
    }, console.warn);
  }
}

async function refresh() {
  try {
    if (!document.hidden) await update();
  } catch (error) {
    if (error.status === 401 || error.status === 403) {
      part("board").hidden = true;
      part("login").hidden = false;
      part("refused").hidden = !sessionStorage.getItem("trodden-key");
      return sessionStorage.removeItem("trodden-key");
    }
    part("trouble").hidden = false;
    fill("trouble", `${error.status === 503 ? "Redis" : "Trodden"} does not answer, so this page is out of date. Still trying.`);
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, INTERVAL);
}

part("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("trodden-key", event.target.elements.key.value.trim().replace(/[^ -~]/g, "?"));
  event.target.reset();
  refresh();
});
for (const choice of [source, span]) {
  choice.addEventListener("change", () => {
    chosen = true;
    refresh();
  });
}
part("demo").addEventListener("click", async ({ target: { dataset: { order } } }) => {
  if (!order) return;
  await ask(`orders/${order}`, {}, "POST");
  fill("ordered", ORDERED[order]);
  if (order.endsWith("patience")) {
    for (const it of document.querySelectorAll("[data-order$=patience]")) it.hidden = !it.hidden;
  }
});
fill("tag", `<script src="${new URL("v1/trodden.js", location)}" data-key="PUBLISHABLE_KEY" data-item="ITEM_ID"></script>\n<div data-trodden></div>`);
refresh();
