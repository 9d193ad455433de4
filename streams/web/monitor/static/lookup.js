// Looks up a visitor or an item.
import { element, fill, part } from "./elements.js";
import { ask } from "./server.js";
import { concept, sentence } from "./words.js";

export function lookUpButton(id, title) {
  return element("button.link", title, { value: id, type: "button" });
}

function described({ kind, title, concepts, history, slate, note }) {
  const weighed = ([name, weight]) => {
    const bar = element("div.bar");
    bar.style.width = `${(100 * weight) / concepts[0][1]}%`;
    const label = element("div.pair", [element("span", concept(name)), element("span", weight.toFixed(2))]);
    return element("li", [label, bar]);
  };
  const item = ({ item_id, title, why }) =>
    element("li", [lookUpButton(item_id, title), element("p.note", why.slice(0, 4).join("; "))]);
  const list = (heading, entries, tight = "") => {
    const content = entries.length ? entries : element("li.quiet", "None");
    return element("div.column.top", [element("h3", heading), element(`ul.${tight}`, content)]);
  };
  return [
    element("p", [element("b", title), element("span.quiet", ` · ${kind}`)]),
    note ? element("p.alarm.warn", note) : "",
    element("div.row", [
      list("Concepts", concepts.map(weighed)),
      list(kind === "item" ? "A newcomer's slate here, and why" : "Their slate, and why", slate.map(item)),
      kind === "item" ? "" : list("Latest views", history.slice(0, 10).map(item), "tight"),
    ]),
  ];
}

async function lookUp(name) {
  try {
    part("find").elements.name.value = name ??= (await ask("latest-visitor"))[0] ?? "";
    const none = element("p.quiet", "Nobody has visited in the last half hour.");
    fill("found", name ? (await ask("look-up", { name })).flatMap(described) : none);
  } catch (error) {
    fill("found", element("p.quiet", sentence(error.message)));
  }
  part("lookup").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

part("find").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(event.target.elements.name.value.trim());
});
part("latest").addEventListener("click", () => lookUp());
document.addEventListener("click", ({ target }) => target.matches(".link") && lookUp(target.value));
