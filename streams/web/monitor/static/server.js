// Asks the web role, with the key that this tab was given.

export async function ask(route, parameters = {}, method = "GET") {
  const key = sessionStorage.getItem("trodden-key");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const address = `dashboard/${route}?${new URLSearchParams(parameters)}`;
  const response = await fetch(address, { method, headers, signal: AbortSignal.timeout(10_000) });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
