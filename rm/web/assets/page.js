// The live page. It asks every RM that it can reach, each on its own, and shows the answer with the
// highest epoch. So no RM that is dead or frozen can hold it up, not even the one that served it.
//
// Text reaches the document only as text nodes.

/**
 * @typedef {{vcores: number[], memory: number[]}} Use  each is [used, all]
 * @typedef {{id: string, address: string, url: ?string, role: string, epoch?: number, lag?: number,
 *            fit?: boolean, zookeeper?: boolean, problem?: string}} Rm
 * @typedef {{epoch: number, time: number, from: string, to: string, cause: string,
 *            steps: number[]}} Failover  the steps are in microseconds
 * @typedef {{name: string, state: string, problem: string, tasks: number, use: Use}} ClusterNode
 * @typedef {{name: string, weight: number, jobs: Record<string, number>, use: Use}} Queue
 * @typedef {{connected: boolean, servers: string, batches: number, bytes: number}} ZooKeeper
 * @typedef {{cluster: string, version: string, id: string, active: boolean, epoch: number,
 *            rms: Rm[], zookeeper: ZooKeeper, failovers: Failover[], jobs: Record<string, number>,
 *            nodes: {count: number, up: number, use: Use, shown: ClusterNode[]},
 *            queues: {count: number, shown: Queue[]}}} State
 * @typedef {{id: number, name: string, user: string, queue: string, state: string, reason: string,
 *            tasks: number[], submitted: number, finished: number}} Job
 *            the tasks are [succeeded, unsuccessful, running, pending]
 * @typedef {{jobs: Job[], next: number}} JobPage
 * @typedef {{url: string, state: ?State, heard: number}} Source
 * @typedef {Node | string} Content
 */

const POLL_MS = 250;
const JOBS_POLL_MS = 1000;
const FRESH_MS = 3000;
const TIMEOUT_MS = 7000;
const JOBS_PER_PAGE = 20;
const STEPS = ["detect", "elect", "activate"];

/** @type {Record<string, string>} */
const CAUSES = {
  start: "the cluster's first active",
  "step-down": "stepped down",
  expiry: "lost its session",
  crash: "crashed",
  silence: "went silent",
  handover: "handed over",
  unhealthy: "failed its health check",
};

// ---- Text ----

/** @param {number} value */
const count = (value) => value.toLocaleString("en");

/** @param {number} ms */
function duration(ms) {
  if (ms < 1000) return `${+ms.toFixed(ms < 100 ? 1 : 0)} ms`;
  if (ms < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  return ms < 7200e3 ? `${Math.round(ms / 60e3)} min` : `${(ms / 3600e3).toFixed(1)} h`;
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.max(Math.floor(Math.log2(bytes) / 10), 0);
  const amount = bytes / 1024 ** power;
  return bytes ? `${+amount.toFixed(amount < 10 ? 1 : 0)}${"BKMGTPE"[power]}` : "0";
}

/** @param {number} ms since 1970 */
function time(ms) {
  const date = new Date(ms);
  const clock = date.toTimeString().slice(0, 8);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock : `${date.toLocaleDateString("sv")} ${clock}`;
}

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

// ---- Elements ----

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} name "tag.class.class" @param {Content[]} children */
function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/**
 * Leaves alone the children that are as they should be, so that selected text stays selected.
 * @param {string} id @param {Content[]} content
 */
function fill(id, ...content) {
  const parent = byId(id);
  const wanted = [...make("div", ...content).childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

/** @param {string} state */
const badge = (state) => make(`span.badge.${state.toLowerCase()}`, state.toLowerCase());

/** @param {string[]} tones @param {number[]} amounts @param {number} whole */
function bar(tones, amounts, whole) {
  const parts = tones.map((tone, i) => {
    const part = make(`span.${tone}`);
    part.style.width = `${(100 * amounts[i]) / Math.max(whole, 1)}%`;
    return amounts[i] ? part : "";
  });
  return make("div.bar", ...parts);
}

/** @param {number[]} use @param {(amount: number) => string} format */
function meter([used, all], format) {
  const label = make("small", `${format(used)} / ${format(all)}`);
  return make("td", make("div.meter", bar(["running"], [used], all), label));
}

/** @param {string} name @param {string} [note] */
const nameCell = (name, note) => make("td.name", make("bdi", name), make("small", note ?? ""));

/** @param {Record<string, string>} values */
const facts = (values) =>
  Object.entries(values).map(([term, value]) => make("div", make("dt", term), make("dd", value)));

// ---- The cluster ----

/**
 * The wire from an RM down to ZooKeeper.
 * @param {Rm} rm
 */
function wire({ role, zookeeper }) {
  if (role === "unreachable") return make("p.wire.unseen");
  if (!zookeeper) return make("p.wire.disconnected", "cut off");
  return role === "active" ? make("p.wire.active", "writes") : make("p.wire.standby", "follows");
}

/** @param {Rm} rm */
function rmCard(rm) {
  const known = rm.role !== "unreachable";
  const batches = `${count(rm.lag ?? 0)} ${rm.lag === 1 ? "batch" : "batches"}`;
  const values = {
    Epoch: known ? count(rm.epoch ?? 0) : "–",
    Lag: known && rm.role !== "active" ? batches : "–",
  };
  const problem = rm.role === "standby" && !rm.fit ? "catching up" : rm.problem;
  const card = make(
    `article.card.${rm.role}`,
    make("div", make("h3", rm.id, " ", badge(rm.role)), make("small", rm.address)),
    make("dl", ...facts(values)),
    problem ? make("p.problem", problem) : "",
  );
  return make("div", card, wire(rm));
}

/** @param {ZooKeeper} zookeeper */
function zookeeperCard({ connected, servers, batches, bytes }) {
  const state = connected ? "connected" : "disconnected";
  return make(
    `article.card.${state}`,
    make("h3", "ZooKeeper ", badge(state)),
    make("small", servers.replaceAll(",", ", ")),
    make("dl", ...facts({ "Batches stored": count(batches), Journal: size(bytes) })),
  );
}

/** @param {Failover} failover */
function why({ from, cause }) {
  return cause === "start" ? CAUSES.start : `${from || "the active"} ${CAUSES[cause] ?? cause}`;
}

/** @param {Failover} failover */
const took = ({ steps }) => duration(sum(steps) / 1000);

/** @param {Failover} failover */
function failoverItem(failover) {
  const { from, to, steps } = failover;
  const route = make("strong", from ? `${from} → ${to}` : to);
  const parts = STEPS.map((step, i) => `${step} ${duration(steps[i] / 1000)}`).join(" · ");
  return make(
    "li",
    make("p", route, make("span", why(failover)), make("strong", took(failover))),
    bar(STEPS, steps, sum(steps)),
    make("p", make("small", parts), make("small", `epoch ${failover.epoch} · ${time(failover.time)}`)),
  );
}

/** @param {State} state */
function showHeadline(state) {
  const active = state.rms.find((rm) => rm.role === "active");
  const last = state.failovers[0];
  const headline = active ? `${active.id} is active` : "No RM is active";
  const tookOver = active && last && last.cause !== "start";
  const story = tookOver
    ? make("small", `${why(last)}, and ${last.to} took over in `, make("strong", took(last)))
    : make("small", active ? "No failover so far" : "minirm check looks for the cause");
  fill("headline", headline, " ", story);
  document.title = `${headline} · ${state.cluster} · minirm`;
}

/** @param {State} state */
function showFigures({ jobs, nodes }) {
  const [used, all] = nodes.use.vcores;
  const values = {
    Running: count(jobs.RUNNING),
    Pending: count(jobs.PENDING),
    Nodes: count(nodes.count),
    "Vcores in use": `${Math.round((100 * used) / Math.max(all, 1))}%`,
  };
  fill("figures", ...facts(values));
}

/** @param {State} state */
function showNodes({ nodes, active }) {
  const rows = nodes.shown.map(({ name, state, problem, use }) =>
    make(
      "tr",
      nameCell(name, problem),
      // Agents keep in touch with the active alone.
      make("td", badge(state === "UP" && !active ? "unknown" : state)),
      meter(use.vcores, count),
      meter(use.memory, size),
    ),
  );
  const [used, all] = nodes.use.vcores.map(count);
  const notes = [
    active && `${count(nodes.up)} of ${count(nodes.count)} up`,
    `${used} of ${all} vcores in use`,
    rows.length < nodes.count && `${rows.length} shown`,
  ];
  fill("nodes", ...rows);
  fill("nodes-note", nodes.count ? notes.filter(Boolean).join(" · ") : "none yet: start minirm-node");
}

/** @param {State} state */
function showQueues({ queues }) {
  const rows = queues.shown.map(({ name, weight, jobs, use }) => {
    const numbers = [weight, jobs.PENDING, jobs.RUNNING].map((n) => make("td.number", count(n)));
    return make("tr", nameCell(name), ...numbers, meter(use.vcores, count));
  });
  fill("queues", ...rows);
  fill("queues-note", rows.length < queues.count ? `${rows.length} of ${queues.count} shown` : "");
}

/** @type {number | undefined} */
let firstEpoch;

/** @param {State} state */
function showState(state) {
  firstEpoch ??= state.epoch;
  byId("rms").classList.toggle("moved", state.epoch !== firstEpoch);
  showHeadline(state);
  fill("cluster", state.cluster);
  fill("version", `minirm ${state.version}`);
  showFigures(state);
  fill("rms", ...state.rms.map(rmCard));
  fill("zookeeper", zookeeperCard(state.zookeeper));
  fill("failovers", ...state.failovers.map(failoverItem));
  showNodes(state);
  showQueues(state);
  for (const input of byId("states").querySelectorAll("input")) {
    const jobs = input.value ? state.jobs[input.value] : sum(Object.values(state.jobs));
    /** @type {Element} */ (input.nextElementSibling).textContent = count(jobs);
  }
}

// ---- Following the RMs ----

/** @type {Source[]} The first is where the page came from. */
const sources = [];
/** @type {Source | undefined} */
let shown;

/** @param {number} ms */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** @param {Source} source @param {string} path @returns {Promise<any>} null on any failure */
async function ask(source, path) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), TIMEOUT_MS);
  try {
    const response = await fetch(source.url + path, { signal: patience.signal });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  } finally {
    clearTimeout(timer);
  }
}

/** @param {Source} source */
const isFresh = (source) => source.state !== null && performance.now() - source.heard < FRESH_MS;

/** @param {Source} source */
const rank = ({ state }) => (state ? 2 * state.epoch + Number(state.active) : -1);

/** @param {Source} news the source that has just answered, or failed to */
function show(news) {
  const before = shown;
  shown = sources.filter(isFresh).sort((a, b) => rank(b) - rank(a))[0];
  if (shown === before && shown && shown !== news) return;
  if (shown?.state) showState(shown.state);
  else fill("headline", "No RM answers", " ", make("small", "this is the last that was seen"));
  fill("source", shown?.state ? `live from ${shown.state.id}` : "out of touch");
  byId("source").className = `badge ${shown ? "live" : "disconnected"}`;
  document.querySelector("main")?.classList.toggle("stale", !shown);
  if (shown && shown !== (before ?? sources[0])) loadJobs();
}

/** @param {string} url */
const isLoopback = (url) => /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname);

/** @param {State} state */
function followPeers(state) {
  for (const { url } of state.rms) {
    const reachable = url && (isLoopback(location.href) || !isLoopback(url));
    if (reachable && !sources.some((source) => source.url === `${url}/`)) follow(`${url}/`);
  }
}

/** @param {string} url */
async function follow(url) {
  /** @type {Source} */
  const source = { url, state: null, heard: 0 };
  sources.push(source);
  for (;;) {
    if (!document.hidden || !source.heard) {
      source.state = await ask(source, "api/state");
      source.heard = performance.now();
      if (source.state) followPeers(source.state);
      show(source);
    }
    await sleep(POLL_MS);
  }
}

// ---- Jobs ----

const search = /** @type {HTMLInputElement} */ (byId("search"));
/** @type {number[]} Where each page so far starts, after the first. */
let pageStarts = [];
let olderFrom = 0;
let lastLoad = 0;
let loading = false;

/** @param {Job} job */
function jobRow({ id, name, reason, state, tasks, queue, user, submitted, finished }) {
  const done = make("small", `${count(tasks[0])} / ${count(sum(tasks))}`);
  return make(
    "tr",
    make("td.number", String(id)),
    nameCell(name, reason),
    make("td", badge(state)),
    make("td", make("div.meter", bar(["succeeded", "failed", "running"], tasks, sum(tasks)), done)),
    make("td", queue),
    make("td", make("bdi", user)),
    make("td", time(submitted)),
    make("td.number", finished ? duration(Math.max(finished - submitted, 0)) : "–"),
  );
}

/** @param {Job[]} jobs @param {string} note */
function showJobs(jobs, note) {
  fill("jobs", ...jobs.map(jobRow));
  fill("jobs-note", note);
  byId("newer").setAttribute("aria-disabled", String(!pageStarts.length));
  byId("older").setAttribute("aria-disabled", String(!olderFrom));
}

/** An RM searches only so far in one call. A later load ends this one. */
async function loadJobs() {
  const load = ++lastLoad;
  const state = /** @type {HTMLInputElement} */ (document.querySelector("#states :checked")).value;
  /** @type {Job[]} */
  const jobs = [];
  let from = pageStarts.at(-1);
  loading = true;
  while (from !== 0 && jobs.length < JOBS_PER_PAGE) {
    const query = new URLSearchParams({ state, search: search.value.trim(), from: `${from ?? ""}` });
    /** @type {?JobPage} */
    const page = await ask(shown ?? sources[0], `api/jobs?${query}`);
    if (load !== lastLoad) return;
    if (!page) return void (loading = false);
    jobs.push(...page.jobs);
    from = page.next;
    if (page.jobs.length && jobs.length > byId("jobs").childElementCount) showJobs(jobs, "Searching…");
  }
  loading = false;
  olderFrom = jobs[JOBS_PER_PAGE]?.id ?? from ?? 0;
  const none = state || search.value ? "No job matches." : "No jobs yet. Try: minirm run -- hostname";
  showJobs(jobs.slice(0, JOBS_PER_PAGE), jobs.length ? `Page ${pageStarts.length + 1}` : none);
}

/** @param {number[]} starts */
function turnTo(starts) {
  pageStarts = starts;
  olderFrom = 0;
  fill("jobs-note", "Searching…");
  loadJobs();
}

/** A search through many jobs is repeated less often, so that it stays a small load on the RM. */
async function refreshJobs() {
  for (let took = 0; ; ) {
    await sleep(Math.max(JOBS_POLL_MS, 10 * took));
    const began = performance.now();
    if (!loading && !document.hidden) await loadJobs();
    took = Math.min(performance.now() - began, 1000);
  }
}

search.addEventListener("input", () => turnTo([]));
byId("states").addEventListener("change", () => turnTo([]));
byId("newer").addEventListener("click", () => turnTo(pageStarts.slice(0, -1)));
byId("older").addEventListener("click", () => olderFrom && turnTo([...pageStarts, olderFrom]));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === search) return;
  event.preventDefault();
  search.focus();
});

follow(new URL(".", location.href).href);
loadJobs();
refreshJobs();
