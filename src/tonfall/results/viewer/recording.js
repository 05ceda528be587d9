// The model's legend, and the recording that is on show.

const [NEUTRAL, UPSET] = ["neutral", "upset"];
const SPEECH_COLOUR = "#6c6fe0";

const legend = embedded(document, "legend");
const colours = new Map([...legend.labels, ...legend.ratings].map(({ name, colour }) => [name, colour]));

// Null while there is no recording.
let view = null;

const colourOf = (label) => colours.get(label === UPSET ? "anger" : label) ?? SPEECH_COLOUR;
const place = (seconds) => cssShare(seconds / view.duration);
const ratingOf = (record, name) => record.ratings?.[name] ?? record.scores[name] ?? record[name];

// Where a record lies in a rating's range, from 0 to 1.
function levelOf(record, { name, range: [low, high] }) {
  return Math.min(Math.max((ratingOf(record, name) - low) / (high - low), 0), 1);
}

// How much a segment matters: from 0 for neutral speech, to 1.
const strengthOf = (segment) => (segment.emotion && segment.emotion !== NEUTRAL ? segment.confidence : 0);

// The page holds only `excerpts` of the recording, in a row. These convert between the two clocks.
function toSoundTime(time) {
  const excerpt = view.excerpts.findLast(({ start }) => start <= time);
  return excerpt ? excerpt.offset + Math.min(time, excerpt.end) - excerpt.start : 0;
}

function toRecordingTime(time) {
  const excerpt = view.excerpts.findLast(({ offset }) => offset <= time);
  return excerpt.start + time - excerpt.offset;
}

function withOffsets(excerpts) {
  let length = 0;
  return excerpts.map(([start, end]) => {
    const offset = length;
    length += end - start;
    return { start, end, offset };
  });
}

function fromBase64(text) {
  const binary = atob(text);
  return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
}

// From the text of a saved page. `lines` includes a transcript's lines without speech.
function readRecording(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const { records, summaries, tracks, excerpts, duration, ...rest } = embedded(page, "recording");
  const lines = records.filter((record) => record.start !== null).sort((a, b) => a.start - b.start);
  const segments = lines.filter((line) => line.scores);
  const [whole, ...named] = summaries;
  const parties = named.map((summary) => ({ key: summary.party, summary }));
  if (!named.length) parties.push({ key: "", summary: whole });
  else if (segments.some((segment) => !segment.party)) parties.push({ key: "", summary: null });
  for (const party of parties) party.segments = segments.filter((segment) => segment.party === party.key);
  return {
    ...rest,
    page,
    lines,
    segments,
    parties,
    whole,
    duration: duration || 0.001,
    excerpts: withOffsets(excerpts),
    names: new Map(embedded(page, "names")),
    outlines: tracks.map((track) => fromBase64(track.outline)),
    sounds: tracks.map((track) => new Blob([fromBase64(track.sound)], { type: "audio/mpeg" })),
    selected: null,
  };
}
