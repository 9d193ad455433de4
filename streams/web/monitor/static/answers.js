// Answers the three questions at the top.
import { part } from "./elements.js";
import { percent, sentence, when } from "./words.js";

export const latest = (values) => values.findLast((it) => it !== null);

function working({ overview, learning: { values } }, live) {
  const broken = overview.alarms.find((it) => it.kind !== "shift" && it.outcome === "open");
  if (!overview.workers.length) return ["bad", "No", "No worker is running, so events wait."];
  if (broken) return ["bad", "No", sentence(broken.description)];
  if (!overview.vitals.checked) {
    return ["warn", "Unwatched", "Start “trodden jobs”. It keeps the history and raises alarms."];
  }
  const [shown, unshown, baseline] = [values.shown, values.unshown, values.item_to_item].map(latest);
  const { lift, interval } = (live && overview.trials.at(-1)?.follows) || {};
  if (interval && interval[0] * interval[1] > 0) {
    const told = `Its slates are followed ${percent(Math.abs(lift))} ${lift > 0 ? "more" : "less"} often than the holdout's.`;
    return lift > 0 ? ["good", "Yes", told] : ["warn", "Not well", told];
  }
  if (unshown !== undefined) {
    const against = `${percent(unshown)} of next views, against ${percent(baseline)}`;
    return ["good", "Yes", `Where no slate is shown, it foresees ${against} for item-to-item.`];
  }
  if (shown !== undefined) return ["good", "Yes", `${percent(shown)} of next views are in the slate.`];
  return ["", "Ready", "Everything runs, and is waiting for views."];
}

function changed(shift, { learning }) {
  if (shift) return ["warn", "Yes", `${shift.description.split("; ")[0]}, from ${when(shift.began)} on.`];
  if (!learning.times.length) return ["", "Too soon to say", "There are no views in this period."];
  return ["good", "No", "No shift has been seen in this period."];
}

function recovered(shift) {
  if (!shift) return ["", "No need", "There is no shift to recover from."];
  const verdicts = {
    open: ["warn", "Adapting"],
    recovered: ["good", "Yes"],
    unharmed: ["good", "No harm done"],
    overtaken: ["warn", "Not before the next"],
    settled: ["warn", "At a new level"],
  };
  return [...verdicts[shift.outcome], sentence(shift.aftermath)];
}

export function showAnswers(now, shift) {
  const answers = { working: working(now, part("source").value === "live"), changed: changed(shift, now), recovered: recovered(shift) };
  for (const [id, [tone, verdict, reason]] of Object.entries(answers)) {
    const card = part(id);
    card.className = `card answer ${tone}`;
    [card.children[1].textContent, card.children[2].textContent] = [verdict, reason];
  }
}
