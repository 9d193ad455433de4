// Shows throughput, lag, latency, workers and dead letters.
import { latest } from "./answers.js";
import { draw } from "./charts.js";
import { element, fill } from "./elements.js";
import { figure } from "./learning.js";
import { duration, plural, whole } from "./words.js";

export function showService({ overview: { totals, vitals, workers }, service, learning, latency }) {
  const { events = 0, replay = 0 } = vitals.lag;
  const [median, slowest] = latency.map(duration);
  const delay = latest(learning.values.delay);
  const hosts = [...new Set(workers.map((it) => it.host))].join(", ");
  const lost = totals.expired ? [figure("Expired", whole(totals.expired), "before they were learned", "bad")] : [];
  fill("figures", [
    figure("Applied", whole(totals.applied), `and ${whole(totals.repeats + totals.late)} repeated or late`),
    figure("Lag", whole(events), `live, and ${whole(replay)} replayed`),
    figure("A slate takes", median ?? "–", median ? `99% within ${slowest}` : "none has been asked for"),
    figure("A click is learned in", delay ? duration(delay) : "–", "on average"),
    figure("Workers", workers.length, hosts && `on ${hosts}`, workers.length ? "" : "bad"),
    figure("Dead letters", whole(totals.dead_letters), "not understood", totals.dead_letters ? "warn" : ""),
    ...lost,
  ]);
  draw("applied", service, [{ name: "applied", label: "Events a second", tone: "accent" }], whole);
  draw("waiting", service, [{ name: "waiting", label: "Waiting", tone: "second" }], whole);
}

export function showDeadLetters(reasons) {
  const entry = ({ count, latest: { reason, topic, partition, offset, value } }) =>
    element("li.alarm.warn", [
      element("p", [element("b", reason), ` · ${plural(count, "recent dead letter")}`]),
      element("p.note", [`${topic}, partition ${partition}, offset ${offset}: `, element("code", value)]),
    ]);
  fill("letters", reasons.map(entry));
}
