// Records a page's view, fills an element with its slate, and reports what was seen and clicked.
// All tabs share one `state` in localStorage. No page keeps a copy, since it may have slept through
// a logout: every step reads and writes it through `update`. See docs/script.md.
(() => {
  "use strict";
  const script = document.currentScript;
  const options = script.dataset;
  const STORAGE_KEY = "trodden";
  const TIMEOUT = 5000;
  const CLICK_LASTS = 5 * 60_000; // for its page to open, perhaps in a tab in the background
  const RETRY_FOR = 15 * 60_000; // Trodden knows a repeated event by its id for 30 minutes

  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const isYes = (it) => /^\s*(true|1|y|yes|on|granted|allow(ed)?|accept(ed)?)\s*$/i.test(it);
  const asId = (it) => String(it ?? "") || undefined;
  const hex = (byte) => byte.toString(16).padStart(2, "0");
  const randomId = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), hex).join("");
  const isWeb = (href) => href && /^https?:$/.test(create("a", { href }).protocol);
  const warn = (error) => console.warn("Trodden:", error.message);
  const next = (type) => new Promise((done) => document.addEventListener(type, done));

  const page = {
    consent: isYes(options.consent ?? true) ? "given" : "unknown", // or "withdrawn"
    user: asId(options.user),
    token: options.token,
    asOf: Date.now(), // when the site said who the user is
    held: [], // events that wait for consent
    sending: new Set(), // ids of the events that this page delivers
  };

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
      // The first release stored only `anonymous`, `recent`, `click` and `user`.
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
    const request = { method: "POST", headers, body: JSON.stringify(body), keepalive: true };
    request.signal = AbortSignal.timeout(TIMEOUT);
    const response = await fetch(new URL(route, script.src), request);
    if (response.ok) return response.json();
    const { status } = response;
    const { error = `The server answered ${status}.` } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(error), { permanent: status < 500 && status !== 429 });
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

  // Without a `visit`, the slate is for nobody in particular and nothing is recorded.
  async function recommend(visit) {
    const latest = (page.latest = Symbol());
    const [limit, category] = [Number(options.limit) || undefined, options.category || undefined];
    const request = { item_id: page.item, limit, category };
    request.reports_impressions = request.reports_clicks = true;
    await page.merging; // the guest's history comes before the user's view
    request.consent = Boolean(visit) && page.consent === "given";
    if (request.consent) Object.assign(request, visit);
    const slate = await post("recommend", request).catch(warn);
    if (document.readyState === "loading") await next("DOMContentLoaded");
    if (latest === page.latest) show(slate);
    return slate;
  }

  function restoreHostContent() {
    page.observer?.disconnect();
    page.list?.replaceWith(...page.hostContent);
  }

  function show(slate) {
    restoreHostContent();
    const target = document.querySelector(options.target || "[data-trodden]");
    if (!target || !slate?.items.length) return;
    const { person } = page;
    const report = (change) =>
      slate.recorded && update((state) => state.person === person && change(state));
    // The view of the item's page names the slate, which is how a click is reported.
    const clicked = (item) =>
      report((state) => state.clicks.unshift({ item, slate: slate.slate_id, time: Date.now() }));
    page.hostContent = [...target.childNodes];
    page.list = element("ul", "slate", ...slate.items.map((item) => card(item, clicked)));
    target.replaceChildren(page.list);
    page.observer = new IntersectionObserver((entries, observer) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      report((state) => enqueue(state, { type: "impression", slate_id: slate.slate_id }));
    });
    page.observer.observe(page.list);
  }

  function card({ item_id, title, url, image, price }, clicked) {
    const link = element("a", "link", element("span", "title", title || item_id));
    if (isWeb(url)) link.href = url;
    if (isWeb(image)) link.prepend(Object.assign(element("img", "image"), { src: image, alt: "" }));
    if (price) link.append(" ", element("span", "price", price));
    link.onclick = link.onauxclick = () => void clicked(item_id);
    return element("li", "item", link);
  }

  function element(tag, name, ...children) {
    const made = create(tag, { className: `trodden-${name}` });
    made.append(...children);
    return made;
  }

  // A slate reflects a history, so the next person must not see it.
  function hideIfSomebodyElses() {
    if (!page.person || (stored() ?? page).person === page.person) return false;
    page.person = undefined;
    restoreHostContent();
    return true;
  }

  function view(item) {
    page.item = asId(item);
    const visit = update((state) => {
      const { recent, clicks } = state;
      for (const event of state.outbox) if (!page.sending.has(event.id)) deliver(event);
      page.person = state.person;
      if (page.item) state.recent = [...recent, page.item].slice(-5);
      const slate_id = clicks.find((click) => click.item === page.item)?.slate;
      state.clicks = clicks.filter((click) => click.item !== page.item);
      return { ...visitorOf(state), recent, slate_id };
    });
    return recommend(visit);
  }

  function track(type, item) {
    if (page.consent === "unknown") page.held.push([type, item]);
    return update((state) => enqueue(state, { type, item_id: asId(item) }));
  }

  function search(request) {
    const visitor = update(visitorOf);
    return post("search", { ...request, ...visitor, consent: Boolean(visitor) });
  }

  function consent(answer) {
    if (!isYes(answer)) {
      dispatchEvent(new StorageEvent("storage", { key: STORAGE_KEY })); // as other tabs hear it
      return localStorage.removeItem(STORAGE_KEY);
    }
    const unrecorded = page.latest && page.consent !== "given";
    page.consent = "given";
    const slate = unrecorded ? view(page.item) : undefined;
    for (const event of page.held.splice(0)) track(...event);
    return slate;
  }

  function login(user, token) {
    if (page.user && page.user !== asId(user)) page.held = [];
    Object.assign(page, { user: asId(user), token, asOf: Date.now() });
    update(() => {});
    return hideIfSomebodyElses() ? recommend() : page.merging;
  }

  // A page that comes back has missed any withdrawal, which leaves nothing in storage.
  function resume() {
    page.unsaved = null;
    if (page.consent === "given" && !stored()) page.consent = "withdrawn";
    hideIfSomebodyElses();
  }

  const [navigation] = performance.getEntriesByType("navigation");
  if (navigation?.type === "back_forward" && !navigation.transferSize) {
    page.asOf = -1; // the tag comes from the HTTP cache, and may name a user who has left
    resume();
  }
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    resume();
    api.view(page.item);
  });
  addEventListener("storage", ({ key, newValue }) => {
    if (key !== STORAGE_KEY) return;
    if (newValue === null) Object.assign(page, { consent: "withdrawn", held: [], unsaved: null });
    else if (hideIfSomebodyElses()) recommend().catch(warn);
  });

  // A prerendered page may be shown before it hears of a withdrawal.
  if (document.prerendering && stored()) document.addEventListener("prerenderingchange", resume);

  // Calls wait until a prerendered page is shown. Only a search, which needs its answer, rejects.
  const shown = Promise.resolve(document.prerendering && next("prerenderingchange"));
  const api = { search: (request) => shown.then(() => search(request)), logout: () => api.login() };
  for (const [name, call] of Object.entries({ view, track, consent, login })) {
    api[name] = (...args) => shown.then(() => call(...args)).catch(warn);
  }
  window.trodden = Object.assign(window.trodden ?? {}, api);

  // The tag's view follows the stub's calls, which may give consent or log in, but no later view.
  const queue = window.trodden.queue?.splice(0) ?? [];
  const firstView = queue.findIndex(({ name }) => name === "view");
  queue.splice(firstView < 0 ? queue.length : firstView, 0, { name: "view", args: [options.item] });
  for (const { name, args, resolve, reject } of queue) api[name](...args).then(resolve, reject);
})();
