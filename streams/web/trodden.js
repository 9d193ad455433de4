// Records a page's view, fills an element with its slate, and reports what was seen and clicked.
(() => {
  "use strict";
  const script = document.currentScript;
  const options = { ...script.dataset };
  const STORE = "trodden";
  let consent = options.consent !== "false";
  let kept; // the anonymous id, the latest views and the last click
  let watcher;

  const randomId = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
      byte.toString(16).padStart(2, "0"),
    ).join("");
  const fresh = () => ({ anonymous: `anon-${randomId()}`, recent: [] });

  // A browser may refuse storage. The visitor then lasts for one page.
  function load() {
    try {
      kept = JSON.parse(localStorage.getItem(STORE)) || kept;
    } catch {}
    kept ||= fresh();
  }

  function save() {
    try {
      if (consent) localStorage.setItem(STORE, JSON.stringify(kept));
      else localStorage.removeItem(STORE);
    } catch {}
  }

  async function post(route, body) {
    const headers = { Authorization: `Bearer ${options.key}`, "Content-Type": "application/json" };
    if (options.token) headers["Trodden-Token"] = options.token;
    const request = { method: "POST", headers, body: JSON.stringify(body), keepalive: true };
    const response = await fetch(new URL(route, script.src), request);
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    return answer;
  }

  const visitor = () => options.user || kept.anonymous;
  const complain = (error) => console.warn("Trodden:", error.message);

  async function send(type, fields) {
    const event = { id: randomId(), type, visitor_id: visitor(), timestamp: Date.now() };
    if (consent) await post("events", { ...event, ...fields });
  }

  // A new anonymous id follows a login, so whoever uses the browser next is somebody else.
  async function identify() {
    if (options.user && !kept.user && kept.recent.length) {
      await send("login", { anonymous_id: kept.anonymous });
      kept = { ...fresh(), recent: kept.recent, click: kept.click };
    } else if (kept.user !== options.user) {
      kept = fresh();
    }
    kept.user = options.user;
  }

  async function view(item) {
    const request = { item_id: item || null, consent, reports_impressions: true };
    if (options.limit) request.limit = Number(options.limit);
    if (options.category) request.category = options.category;
    options.item = item;
    if (consent) {
      load();
      await identify().catch(complain);
      Object.assign(request, { visitor_id: visitor(), recent: kept.recent });
      if (item && kept.click?.item === item) request.slate_id = kept.click.slate;
      if (item) kept = { ...kept, recent: [...kept.recent, item].slice(-5), click: undefined };
    }
    save();
    const slate = await post("recommend", request);
    if (document.readyState === "loading") {
      await new Promise((ready) => document.addEventListener("DOMContentLoaded", ready));
    }
    const target = document.querySelector(options.target || "[data-trodden]");
    if (target) show(target, slate);
    return slate;
  }

  function show(target, slate) {
    const list = element("ul", "slate");
    list.append(...slate.items.map((item) => card(item, slate.slate_id)));
    target.replaceChildren(...(slate.items.length ? [list] : []));
    watcher?.disconnect();
    watcher = new IntersectionObserver((entries, own) => {
      if (entries.some((entry) => entry.isIntersecting)) {
        own.disconnect();
        send("impression", { slate_id: slate.slate_id }).catch(complain);
      }
    });
    if (slate.recorded) watcher.observe(list);
  }

  function card(item, slate) {
    const link = element("a", "link");
    if (isWeb(item.url)) link.href = item.url;
    if (isWeb(item.image)) {
      link.append(Object.assign(element("img", "image"), { src: item.image, alt: "" }));
    }
    link.append(element("span", "title", item.title || item.item_id));
    if (item.price) link.append(" ", element("span", "price", item.price));
    // The next page's view names the slate, which is how a click is reported.
    for (const kind of ["click", "auxclick"]) {
      link.addEventListener(kind, () => {
        if (consent) kept.click = { item: item.item_id, slate };
        save();
      });
    }
    const entry = element("li", "item");
    entry.append(link);
    return entry;
  }

  function element(tag, name, text = "") {
    const made = document.createElement(tag);
    return Object.assign(made, { className: `trodden-${name}`, textContent: text });
  }

  function isWeb(address) {
    try {
      return Boolean(address) && /^https?:$/.test(new URL(address, location.href).protocol);
    } catch {
      return false;
    }
  }

  window.trodden = {
    view: (item) => view(item).catch(complain),
    track: (type, item) => send(type, { item_id: item }).catch(complain),
    search: (request) => post("search", { ...request, consent, visitor_id: visitor() }),
    consent(given) {
      [consent, kept] = [given, fresh()];
      return given ? this.view(options.item) : save();
    },
  };
  kept = fresh();
  window.trodden.view(options.item);
})();
