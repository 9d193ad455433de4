// Shows the answers to the three questions at the top, which the web role decides.
import { part } from "./elements.js";
import { sentence, when } from "./words.js";

export function showAnswers(verdicts) {
  for (const [id, { tone, answer, reason, since }] of Object.entries(verdicts)) {
    const card = part(id);
    card.className = `card answer ${tone}`;
    card.children[1].textContent = answer;
    card.children[2].textContent = sentence(reason) + (since ? ` It began ${when(since)}.` : "");
  }
}

export function showOutage(reason) {
  const unknown = { tone: "", answer: "Cannot tell", reason: "There are no fresh figures" };
  showAnswers({ working: { tone: "bad", answer: "No", reason }, changed: unknown, recovered: unknown });
}
