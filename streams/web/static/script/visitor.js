// Keeps the visitor, and delivers their events.
// All tabs share one `state` in localStorage. No page keeps a copy, since it may have slept through
// a logout: every step reads and writes it through `update`.

// It gains the `user`, and `unmerged` once `anonymous` has been used.
const newState = () => ({
  person: randomId(), // outlasts a login, but not a logout
  anonymous: `anon-${randomId()}`,
  recent: [],
  clicks: [], // whose pages have not been viewed yet, the latest first
  outbox: [], // events that Trodden has not confirmed
  asOf: 0, // of the newest page, which decides `user`
});

function stored() {
  try {
    const state = page.unsaved ?? JSON.parse(localStorage.getItem(STORAGE_KEY));
    // Release 0.1 stored only `anonymous`, `recent`, `click` and `user`.
    const clicks = state.click ? [{ ...state.click, time: Date.now() }] : [];
    return { ...newState(), unmerged: !state.user && state.recent.length > 0, clicks, ...state };
  } catch {} // there is none, it is damaged, or storage is blocked
}

// Returns what `change` returns. Without consent it does nothing.
function update(change) {
  if (page.consent !== "given") return;
  const state = identify(stored() ?? newState());
  state.outbox = state.outbox.filter((event) => Date.now() - event.timestamp < RETRY_FOR);
  state.clicks = state.clicks.filter((click) => Date.now() - click.time < CLICK_LASTS);
  forgetEndedSearch(state);
  const result = change(state);
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(state));
  } catch {
    page.unsaved = state; // the visitor then lasts for one page
  }
  return result;
}

function identify(state) {
  if (page.asOf >= state.asOf || state.asOf > Date.now() /* the clock was set back */) {
    if (state.user && state.user !== page.user) {
      const tracked = (event) => !["login", "impression"].includes(event.type);
      state = { ...newState(), outbox: state.outbox.filter(tracked) };
    }
    Object.assign(state, { user: page.user, asOf: page.asOf });
  }
  if (isLoggedIn(state) && state.unmerged) {
    page.merging = enqueue(state, { type: "login", anonymous_id: state.anonymous });
    Object.assign(state, { anonymous: newState().anonymous, unmerged: false });
  }
  return state;
}

const isLoggedIn = (state) => page.user && page.user === state.user;

// A page that is out of date speaks as the guest, whom the user's next page merges.
function visitorOf(state) {
  if (isLoggedIn(state)) return { visitor_id: page.user, token: page.token };
  state.unmerged = true;
  return { visitor_id: state.anonymous };
}

async function post(route, { token, ...body }) {
  const headers = { Authorization: `Bearer ${options.key}`, "Content-Type": "application/json" };
  if (token) headers["Trodden-Token"] = token;
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  request.keepalive = request.body.length < KEEPALIVE_BYTES;
  request.signal = AbortSignal.timeout(TIMEOUT);
  const response = await fetch(new URL(route, script.src), request).catch((error) => {
    // A browser tells a script no more than that the request has failed.
    throw new Error(`${error.message}. Is Trodden running, and ${origin} among its origins?`);
  });
  if (response.ok) return response.json();
  const { status } = response;
  const { error = `The server answered ${status}.` } = await response.json().catch(() => ({}));
  const hint = status === 401 && !token ? " The tag's data-key takes the publishable one." : "";
  throw Object.assign(new Error(error + hint), { status, permanent: status < 500 && status !== 429 });
}

function enqueue(state, fields) {
  const event = { ...fields, ...visitorOf(state), id: randomId(), timestamp: Date.now() };
  state.outbox.push(event);
  return deliver(event);
}

// Another tab or the next page may send the event too. Its id makes that a repeat.
async function deliver(event, backoff = 1000) {
  page.sending.add(event.id);
  await null; // lets the caller's `update` save the outbox first
  if (!update((state) => state.outbox.some((it) => it.id === event.id))) return;
  try {
    await post("events", event);
  } catch (error) {
    warn(error);
    const retry = () => deliver(event, Math.min(2 * backoff, 60_000));
    if (!error.permanent) return void setTimeout(retry, backoff);
  }
  update((state) => (state.outbox = state.outbox.filter((it) => it.id !== event.id)));
}
