// Names, texts and messages reach the page only as text nodes, never as markup.
const $ = (id) => document.getElementById(id);
const COLOURS = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"];
let model, recorder, latest;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tell(message, isError = false) {
  Object.assign($("status"), { textContent: message, className: isError ? "error" : "" });
}

async function ask(address, options = {}) {
  const token = $("token").value;
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(address, { ...options, headers });
  if (response.status === 401) {
    $("unlock").hidden = false;
    throw new Error(token ? "That is not the server's token." : "This server needs its token.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

async function start() {
  try {
    model = await ask("model");
  } catch (error) {
    return tell(error.message, true);
  }
  const answers = model.classes ? `Tells apart ${model.classes.join(", ")}` : `Rates ${model.targets.join(", ")}`;
  $("about").textContent = `${answers}. The server keeps nothing that you send.`;
  $("unlock").hidden = true;
  $("drop").hidden = false;
  $("write").hidden = !model.reads.includes("text");
  tell("");
}

async function label(name, body, type, query = "") {
  latest?.abort();
  const { signal } = (latest = new AbortController());
  $("timeline").replaceChildren();
  $("rows").replaceChildren();
  URL.revokeObjectURL($("player").src);
  $("player").pause();
  $("player").hidden = true;
  tell(`Labelling ${name} …`);
  try {
    const rows = await ask(`predict${query}`, { method: "POST", body, headers: { "Content-Type": type }, signal });
    tell(`${name}: ${rows.filter((row) => row.status === "ok").length} of ${rows.length} labelled.`);
    if (body instanceof Blob) {
      Object.assign($("player"), { src: URL.createObjectURL(body), hidden: false });
      $("player").onloadedmetadata = () => drawTimeline(rows, $("player").duration);
      drawTimeline(rows, 0);
    }
    drawTable(rows);
  } catch (error) {
    if (!signal.aborted) tell(`${name}: ${error.message}`, true);
  }
}

function labelRecording(name, recording) {
  const query = `?segment=${$("segment").checked}&channels=${$("separate").checked ? "separate" : "mix"}`;
  return label(name, recording, "application/octet-stream", query);
}

function drawTimeline(rows, duration) {
  // A browser's own recording does not state its length.
  const end = Math.max(Number.isFinite(duration) ? duration : 0, ...rows.map((row) => row.end ?? 0));
  const labelled = rows.filter((row) => row.status === "ok");
  const percent = (share) => `${100 * share}%`;
  const parts = [];

  function bar(row, colour, bottom, top, className = row.unfamiliar ? "unfamiliar" : "") {
    const title = `${row.start.toFixed(1)} to ${row.end.toFixed(1)} s${row.unfamiliar ? `, unfamiliar: ${row.unfamiliar}` : ""}`;
    const made = element("div", { className, title });
    const [left, width] = [percent(row.start / end), percent((row.end - row.start) / end)];
    Object.assign(made.style, { left, width, bottom: percent(bottom), height: percent(top - bottom) });
    made.style.setProperty("--colour", colour);
    return made;
  }

  function lane(name, bars, className = "lane") {
    const made = element("div", { className }, ...bars);
    made.onclick = (event) => {
      $("player").currentTime = (end * (event.clientX - made.getBoundingClientRect().left)) / made.offsetWidth;
      $("player").play();
    };
    parts.push(element("span", {}, name), made);
  }

  for (const channel of [...new Set(labelled.map((row) => row.channel))].sort((a, b) => a - b)) {
    const own = labelled.filter((row) => row.channel === channel);
    if (channel) parts.push(element("h2", {}, `Channel ${channel}`));
    model.classes?.forEach((name, place) => {
      const chosen = own.filter((row) => row.predicted === name);
      lane(name, chosen.map((row) => bar(row, COLOURS[place % COLOURS.length], 0, 1)));
    });
    model.targets?.forEach((name, place) => {
      const [colour, [lowest, highest]] = [COLOURS[place % COLOURS.length], model.scales[place]];
      const height = (row, part) => (row[`${part}_${name}`] - lowest) / (highest - lowest || 1);
      const bars = own.flatMap((row) => [
        bar(row, colour, height(row, "low"), height(row, "high"), "faint"),
        bar(row, colour, height(row, "predicted") - 0.04, height(row, "predicted") + 0.04),
      ]);
      lane(`${name}, ${+lowest.toPrecision(3)} to ${+highest.toPrecision(3)}`, bars, "lane tall");
    });
    if (model.stress) {
      const threshold = element("div", { className: "threshold", title: "The threshold" });
      threshold.style.bottom = percent(model.stress.threshold);
      lane("stress score", [...own.map((row) => bar(row, "#59636e", 0, row.p_stress)), threshold], "lane tall");
    }
  }
  if (labelled.length) {
    const step = [0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((seconds) => end / seconds <= 8) ?? 3600;
    const ticks = Array.from({ length: Math.ceil((0.97 * end) / step) }, (_, count) => {
      const tick = element("span", {}, step < 60 ? `${count * step} s` : `${(count * step) / 60} min`);
      tick.style.left = percent((count * step) / end);
      return tick;
    });
    parts.push(element("span", {}), element("div", { className: "axis" }, ...ticks));
  }
  $("timeline").replaceChildren(...parts);
  $("player").ontimeupdate = () => $("timeline").style.setProperty("--played", percent(Math.min($("player").currentTime / end, 1)));
  $("player").ontimeupdate();
}

function drawTable(rows) {
  const columns = Object.keys(rows[0]).filter((name) => rows.some((row) => row[name] !== null && row[name] !== ""));
  const shown = (name, value) => (typeof value === "number" && name !== "channel" ? value.toFixed(2) : (value ?? ""));
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const lines = rows.map((row) => line("td", columns.map((name) => shown(name, row[name]))));
  $("rows").replaceChildren(element("table", {}, line("th", columns), ...lines));
}

async function record() {
  if (recorder?.state === "recording") return recorder.stop();
  if (!navigator.mediaDevices) return tell("A browser gives the microphone only to localhost, or over HTTPS.", true);
  $("record").disabled = true;
  try {
    // The model was trained on sound as it was recorded, so the browser must not clean it.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    recorder = new MediaRecorder(await navigator.mediaDevices.getUserMedia({ audio }), { audioBitsPerSecond: 128000 });
  } catch (error) {
    return tell(`The microphone cannot be used: ${error.message}`, true);
  } finally {
    $("record").disabled = false;
  }
  const limit = setTimeout(() => recorder.stop(), 990 * model.limits.max_seconds);
  recorder.ondataavailable = ({ data }) => {
    clearTimeout(limit);
    recorder.stream.getTracks().forEach((track) => track.stop());
    Object.assign($("record"), { textContent: "Record", className: "" });
    labelRecording("The microphone", data);
  };
  recorder.start();
  Object.assign($("record"), { textContent: "Stop", className: "recording" });
  tell("Recording …");
}

$("record").onclick = record;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  const [file] = $("file").files;
  if (file) labelRecording(file.name, file);
  $("file").value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  const [file] = event.dataTransfer.files;
  if (file && model) labelRecording(file.name, file);
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  start();
};
$("write").onsubmit = (event) => {
  event.preventDefault();
  const texts = $("texts").value.split("\n").filter((line) => line.trim());
  label("The text", JSON.stringify({ texts }), "application/json");
};
start();
