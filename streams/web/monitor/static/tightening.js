// Shows the tightening policy, its evidence and its versions.
import { draw } from "./charts.js";
import { element, fill } from "./elements.js";
import { percent, plural, when } from "./words.js";

const SIZES = { s: "few", m: "some", l: "many" };
const worded = (state) => state.split(",").map((size) => SIZES[size]).join(" → ");

export function showTightening({ version, sessions, states, history }, curves, marks, period) {
  const row = ([state, { action, values, evidence }]) => {
    const tag = action === "suggest" ? element("span.tag.good", "Suggest") : element("span.tag", "Show");
    const weighed = (it) => [
      values[it]?.toFixed(2).replace("-", "−") ?? "–",
      element("span.times", plural(Math.round(evidence[it] ?? 0), "time")),
    ];
    const cells = [worded(state), tag, weighed("execute"), weighed("suggest")];
    return element("tr", cells.map((it) => element("td", it)));
  };
  const { small, large } = version.policy.thresholds;
  fill("policy", Object.entries(states).map(row));
  fill("version", `Version ${version.number}${version.held ? ", held" : ""} · ${plural(sessions, "search session")}`);
  fill("sizes", `Few is under ${small} results and many is over ${large}. Older sessions count for less.`);

  const entry = ({ number, reason, published }) => {
    const text = reason
      .replaceAll("execute in", "show at")
      .replaceAll("suggest in", "suggest at")
      .replace(/\((\w,\w)\)/g, (_, state) => worded(state));
    const change = element("span", [element("b", `v${number} `), text], { title: text });
    return element("li.pair", [change, element("span", published ? when(published) : "")]);
  };
  fill("versions", history.slice(-5).reverse().map(entry));
  const { acceptance } = curves.shares;
  fill("accepted", acceptance === undefined ? `None was made in ${period}.` : `${percent(acceptance, 1)} of ${plural(curves.sums.offered, "suggestion")}, over ${period}.`);
  draw("acceptance", curves, [{ name: "acceptance", label: "Accepted", tone: "accent" }], percent, marks);
}
