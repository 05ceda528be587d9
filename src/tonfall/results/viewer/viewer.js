// Shows and plays one recording's timeline. Users' text only ever goes into textContent.

const byId = (id) => document.getElementById(id);
const embedded = (page, id) => JSON.parse(page.getElementById(id).textContent);
const legend = embedded(document, "legend");
const colours = new Map(legend.labels.map((label) => [label.name, label.colour]));
const [sound, scroller, track] = ["sound", "scroller", "track"].map(byId);

const MOST_PIXELS_PER_SECOND = 200;
const SPEECH_COLOUR = "#6c6fe0";
const PAUSE_COLOUR = "#8b93a155";

let view = null;

function element(tag, properties = {}, ...children) {
  const { colour, ...rest } = properties;
  const node = Object.assign(document.createElement(tag), rest);
  if (colour) node.style.setProperty("--colour", colour);
  node.append(...children);
  return node;
}

const percent = (share) => `${Math.round(100 * share)}%`;
const fromBase64 = (text) => {
  const binary = atob(text);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
};
const colourOf = (segment) => colours.get(segment.emotion) ?? SPEECH_COLOUR;

function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${head}:${two(whole % 60)}`;
}

function describe(segment) {
  const span = `${clock(segment.start)} to ${clock(segment.end)}`;
  return [segment.voice, span, segment.language].filter(Boolean).join(" · ");
}

function verdict(record) {
  if (!record.emotion) return "Scores";
  return record.confidence ? `${record.emotion} ${percent(record.confidence)}` : `Mostly ${record.emotion}`;
}

// Scores and the wheel

function meter(parts) {
  const fills = parts.map(([colour, share]) => {
    const fill = element("i", { colour });
    fill.style.width = `${100 * share}%`;
    return fill;
  });
  return element("dd", { className: "meter" }, ...fills);
}

function scoreRows(scores) {
  return legend.labels.flatMap(({ name, colour, range: [low, high] }) => [
    element("dt", {}, name),
    meter([[colour, (scores[name] - low) / (high - low)]]),
    element("dd", {}, legend.continuous ? scores[name].toFixed(2) : percent(scores[name])),
  ]);
}

function showOnWheel(scores) {
  const wheel = document.querySelector(".wheel");
  if (!wheel) return;
  const spoken = [...wheel.querySelectorAll("[data-primary]")].map((group) => {
    const labels = legend.labels.filter((label) => label.primary === group.dataset.primary);
    const reading = group.querySelector(".reading");
    if (labels.length) {
      const score = labels.reduce((sum, label) => sum + scores[label.name], 0);
      group.querySelector(".petal").style.transform = `scale(${Math.sqrt(score)})`;
      reading.textContent = percent(score);
    }
    return `${group.dataset.primary} ${reading.textContent}`;
  });
  wheel.setAttribute("aria-label", `Plutchik's wheel: ${spoken.join(", ")}`);
}

function showScores(record, subject) {
  byId("detail").hidden = !record.scores;
  if (!record.scores) return;
  byId("verdict").textContent = verdict(record);
  byId("subject").textContent = subject;
  byId("whole").hidden = !view?.selected;
  byId("scores").replaceChildren(...scoreRows(record.scores));
  showOnWheel(record.scores);
}

function select(segment) {
  view.selected?.button.removeAttribute("aria-current");
  view.selected = segment;
  segment?.button.setAttribute("aria-current", "true");
  if (segment) showScores(segment, describe(segment));
  else showScores(view.summaries[0], "Mean scores of the whole recording");
}

function summaryOf(summary) {
  const name = element("h3", {}, summary.voice || "All speech");
  if (!summary.scores) return element("div", {}, name, element("p", { className: "muted" }, "No speech"));
  const count = `${summary.segments} segment${summary.segments === 1 ? "" : "s"}`;
  const amount = element("p", { className: "muted" }, `${clock(summary.seconds + 0.5)} of speech in ${count}`);
  const head = element("div", {}, name, amount);
  if (!summary.shares) return element("div", {}, head, element("dl", {}, ...scoreRows(summary.scores)));
  const shares = Object.entries(summary.shares).filter(([, share]) => share).sort((a, b) => b[1] - a[1]);
  const bar = element("div", { className: "meter" });
  bar.append(...meter(shares.map(([label, share]) => [colours.get(label), share])).children);
  const words = shares.map(([label, share]) =>
    element("span", { colour: colours.get(label) }, `${label} ${percent(share)}`));
  return element("div", {}, head, bar, element("p", { className: "shares" }, ...words));
}

// The waveform

const place = (seconds) => `${(100 * seconds) / view.duration}%`;
const pixelsPerSecond = () => track.clientWidth / view.duration;

function segmentButton(segment) {
  const words = `${verdict(segment)}, ${describe(segment)}`;
  const properties = { className: "segment", type: "button", tabIndex: -1, colour: colourOf(segment) };
  const button = element("button", { ...properties, title: words, ariaLabel: words }, segment.emotion ?? "");
  button.style.left = place(segment.start);
  button.style.width = place(segment.end - segment.start);
  button.onclick = (event) => {
    event.stopPropagation();
    playFrom(segment.start, segment);
  };
  button.onfocus = () => {
    // The segments are one stop for the Tab key; the arrow keys move among them.
    view.tabStop.tabIndex = -1;
    view.tabStop = button;
    button.tabIndex = 0;
    select(segment);
  };
  return (segment.button = button);
}

function makeLanes(records, outlines) {
  const lanes = new Map();
  for (const record of records.toSorted((a, b) => (a.channel ?? 0) - (b.channel ?? 0))) {
    if (!lanes.has(record.voice)) {
      const peaks = outlines[(record.channel ?? 1) - 1];
      lanes.set(record.voice, { voice: record.voice, peaks, canvas: element("canvas"), segments: [] });
    }
    if (record.scores) lanes.get(record.voice).segments.push(record);
  }
  return [...lanes.values()];
}

function laneElements({ voice, canvas, segments }) {
  const name = voice || (view.lanes.length > 1 ? "no speaker given" : "");
  const lane = element("div", { className: "lane", role: "group", ariaLabel: name || "Segments" }, canvas);
  for (const segment of segments) lane.append(segmentButton(segment));
  return name ? [element("div", { className: "voice" }, name), lane] : [lane];
}

// Only the visible part is drawn, since no canvas is wide enough for hours of sound.
function drawLane({ canvas, peaks, segments }) {
  const [width, height] = [scroller.clientWidth, canvas.parentElement.clientHeight];
  canvas.style.width = `${width}px`;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [offset, scale, step] = [scroller.scrollLeft, pixelsPerSecond(), 3];
  let next = 0;
  for (let x = -(offset % step); x < width; x += step) {
    const [from, to] = [(offset + x) / scale, (offset + x + step) / scale];
    const first = Math.floor(from * view.peaksPerSecond);
    const nearby = peaks.subarray(first, Math.max(first + 1, Math.floor(to * view.peaksPerSecond)));
    const size = Math.max(1, (nearby.reduce((a, b) => Math.max(a, b), 0) / 255) ** 0.7 * (height - 28));
    while (next < segments.length && segments[next].end < from) next += 1;
    pen.fillStyle = segments[next]?.start <= to ? colourOf(segments[next]) : PAUSE_COLOUR;
    pen.fillRect(x, (height + 20 - size) / 2, step - 1, size);
  }
}

function drawRuler() {
  const scale = pixelsPerSecond();
  const step = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600].find((s) => s * scale > 70) ?? 14400;
  const last = Math.min(view.duration - 40 / scale, (scroller.scrollLeft + scroller.clientWidth) / scale);
  const ticks = [];
  for (let time = Math.floor(scroller.scrollLeft / scale / step) * step; time < last; time += step) {
    ticks.push(element("span", {}, clock(time)));
    ticks.at(-1).style.left = place(time);
  }
  byId("ruler").replaceChildren(...ticks);
}

function draw() {
  if (!view) return;
  view.lanes.forEach(drawLane);
  drawRuler();
}

function zoomTo(zoom) {
  if (!view) return;
  const most = Math.max(1, (MOST_PIXELS_PER_SECOND * view.duration) / scroller.clientWidth);
  const [left, width] = [scroller.scrollLeft, scroller.clientWidth];
  const playhead = sound.currentTime * pixelsPerSecond() - left;
  const anchor = playhead >= 0 && playhead <= width ? playhead : width / 2;
  const time = (left + anchor) / pixelsPerSecond();
  view.zoom = Math.min(Math.max(zoom, 1), most);
  track.style.width = `${100 * view.zoom}%`;
  const scale = pixelsPerSecond();
  scroller.scrollLeft = time * scale - anchor;
  for (const { button, start, end, emotion = "" } of view.segments) {
    button.classList.toggle("narrow", (end - start) * scale < 10 + 7.5 * emotion.length);
  }
  byId("zoom-out").disabled = view.zoom <= 1;
  byId("zoom-in").disabled = view.zoom >= most;
  draw();
}

// Playing

function playFrom(time, segment = null) {
  view.alone = segment;
  sound.currentTime = time;
  // Pausing before the sound has begun rejects the promise, which is no failure.
  sound.play().catch(() => {});
  follow();
}

function follow() {
  if (!view) return;
  const time = sound.currentTime;
  if (view.alone && time >= view.alone.end) sound.pause();
  byId("playhead").style.left = place(time);
  byId("clock").textContent = `${clock(time)} / ${clock(view.duration)}`;
  byId("play").textContent = sound.paused ? "Play" : "Pause";
  if (sound.paused) return;
  const current = view.alone ?? view.segments.findLast(({ start, end }) => start <= time && time < end);
  if (current && current !== view.selected) select(current);
  const x = time * pixelsPerSecond() - scroller.scrollLeft;
  if (x < 0 || x > scroller.clientWidth) scroller.scrollLeft += x - 20;
}

function animate() {
  follow();
  if (!sound.paused) requestAnimationFrame(animate);
}

function hideRecording() {
  view = null;
  sound.pause();
  URL.revokeObjectURL(sound.src);
  for (const id of ["player", "detail", "summary"]) byId(id).hidden = true;
}

function showRecording(recording) {
  hideRecording();
  const segments = recording.segments.filter((segment) => segment.scores);
  const lanes = makeLanes(recording.segments, recording.outlines.map(fromBase64));
  view = { ...recording, duration: recording.duration || 0.001, segments, lanes };
  sound.src = URL.createObjectURL(new Blob([fromBase64(recording.sound)], { type: "audio/mpeg" }));
  byId("name").textContent = recording.name;
  byId("lanes").replaceChildren(...lanes.flatMap(laneElements));
  byId("voices").replaceChildren(...recording.summaries.map(summaryOf));
  byId("outcome").textContent = segments.length
    ? "Choose a segment to hear it. The arrow keys move between segments, and Enter plays."
    : "No speech was found in this recording.";
  byId("player").hidden = false;
  byId("summary").hidden = !segments.length;
  view.tabStop = segments[0]?.button;
  if (view.tabStop) view.tabStop.tabIndex = 0;
  select(null);
  zoomTo(1);
  follow();
}

sound.onplay = animate;
sound.onpause = sound.ontimeupdate = follow;
scroller.onscroll = draw;
addEventListener("resize", () => zoomTo(view?.zoom));
byId("play").onclick = () => (sound.paused ? playFrom(sound.ended ? 0 : sound.currentTime) : sound.pause());
byId("whole").onclick = () => {
  sound.pause();
  select(null);
  byId("play").focus({ preventScroll: true });
};
byId("zoom-in").onclick = () => zoomTo(view.zoom * 2);
byId("zoom-out").onclick = () => zoomTo(view.zoom / 2);
track.onclick = (event) => playFrom((event.clientX - track.getBoundingClientRect().left) / pixelsPerSecond());
track.onkeydown = (event) => {
  const index = view.segments.findIndex((segment) => segment.button === event.target);
  const moves = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: view.segments.length - 1 };
  if (!(event.key in moves) || event.altKey || event.metaKey) return;
  event.preventDefault();
  view.segments[moves[event.key]]?.button.focus();
};

const exported = embedded(document, "recording");
if (exported) showRecording(exported);
