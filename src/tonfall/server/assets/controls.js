
// The server's part of the page: gets a recording from a file or the microphone. It follows
// viewer.js in one module.

let limits = {};
let chosen = null;
let upload = new AbortController();
let stopRecording = null;

const apiKey = () => byId("key").value.trim();

function say(sentence, { failed = false } = {}) {
  byId("status").textContent = sentence;
  byId("status").classList.toggle("failed", failed);
}

function clear() {
  upload.abort();
  upload = new AbortController();
  hideRecording();
  byId("save").hidden = true;
  URL.revokeObjectURL(byId("save").href);
}

async function fetchTimeline({ audio, rttm }, signal) {
  if (audio.size > limits.max_megabytes * 1e6) {
    throw new Error(`${audio.name} is over this server's limit of ${limits.max_megabytes} MB.`);
  }
  const body = new FormData();
  body.append("file", audio);
  if (rttm) body.append("speakers", rttm);
  const channels = byId("split").checked && !rttm ? "split" : "mix";
  const headers = apiKey() ? { Authorization: `Bearer ${apiKey()}` } : {};
  const response = await fetch(`v1/timeline?format=html&channels=${channels}`, { method: "POST", body, headers, signal })
    .catch(() => Promise.reject(new Error("The server cannot be reached.")));
  if (response.status === 401) {
    byId("key").focus();
    throw new Error("The API key is missing or wrong. Type it, and press Enter.");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response.text();
}

// The answer is the exported page. Its data is shown here, and the page itself is what gets saved.
async function analyse() {
  if (!chosen || stopRecording) return;
  clear();
  const { signal } = upload;
  say(`Listening to ${chosen.audio.name}…`);
  try {
    const page = await fetchTimeline(chosen, signal);
    showRecording(embedded(new DOMParser().parseFromString(page, "text/html"), "recording"));
    Object.assign(byId("save"), {
      href: URL.createObjectURL(new Blob([page], { type: "text/html" })),
      download: `${chosen.audio.name.replace(/\.\w+$/, "")}.html`,
      hidden: false,
    });
    say("");
    byId("play").focus();
  } catch (error) {
    if (!signal.aborted) say(error.message, { failed: true });
  }
}

function take(files) {
  const isRttm = (file) => /\.rttm$/i.test(file.name);
  const recordings = [...files].filter((file) => !isRttm(file));
  const audio = recordings[0] ?? chosen?.audio;
  if (!files.length || stopRecording) return;
  if (!audio || recordings.length > 1) {
    return say("Give one recording, and an RTTM file with it if you have one.", { failed: true });
  }
  chosen = { audio, rttm: [...files].find(isRttm) };
  analyse();
}

async function showLive(microphone) {
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const address = new URL(`v1/stream?rate=${context.sampleRate}`, location.href.replace(/^http/, "ws"));
  const hex = [...new TextEncoder().encode(apiKey())].map((byte) => byte.toString(16).padStart(2, "0"));
  const socket = new WebSocket(address, ["tonfall", `key.${hex.join("")}`]);
  socket.onmessage = ({ data }) => showScores(JSON.parse(data), "Live");
  socket.onerror = () => say("Recording, without live results. Press Stop to see the timeline.");
  const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "capture", options);
  capture.port.onmessage = ({ data }) => socket.readyState === WebSocket.OPEN && socket.send(data);
  context.createMediaStreamSource(microphone).connect(capture);
  return () => {
    socket.onmessage = socket.onerror = null;
    socket.close();
    context.close();
  };
}

function showRecordingState(stop) {
  stopRecording = stop;
  byId("record").textContent = stop ? "Stop" : "Record";
  byId("record").classList.toggle("recording", Boolean(stop));
  byId("choose").disabled = Boolean(stop);
}

async function record() {
  // The browser's own processing flattens the loudness and timbre that carry emotion.
  const audio = { autoGainControl: false, echoCancellation: false, noiseSuppression: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  clear();
  const recorder = new MediaRecorder(microphone, { audioBitsPerSecond: 64000 });
  const live = showLive(microphone);
  const timer = setTimeout(() => recorder.stop(), 990 * (limits.max_seconds ?? 3600));
  recorder.ondataavailable = ({ data }) => {
    clearTimeout(timer);
    live.then((stop) => stop());
    microphone.getTracks().forEach((input) => input.stop());
    showRecordingState(null);
    take([new File([data], "Microphone")]);
  };
  recorder.start();
  showRecordingState(() => recorder.stop());
  say("Recording. Press Stop to see the timeline.");
}

let askingForMicrophone = false;
byId("record").onclick = async () => {
  if (stopRecording) return stopRecording();
  if (askingForMicrophone) return;
  askingForMicrophone = true;
  await record().catch((error) => {
    const cause = isSecureContext ? error.message : "browsers allow it only on localhost or over HTTPS";
    say(`Cannot use the microphone: ${cause}.`, { failed: true });
  });
  askingForMicrophone = false;
};
byId("choose").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  take(target.files);
  target.value = "";
};
byId("split").onchange = byId("key").onchange = analyse;
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  byId("source").classList.toggle("over", event.type === "dragover");
  if (event.type === "drop") take(event.dataTransfer.files);
};

const health = await (await fetch("health")).json();
limits = health.limits;
byId("key-field").hidden = !health.needs_key;
const longest = limits.max_seconds < 120 ? `${limits.max_seconds} seconds` : `${Math.floor(limits.max_seconds / 60)} minutes`;
byId("limits").prepend(`Audio or video, up to ${limits.max_megabytes} MB and ${longest}. `);
