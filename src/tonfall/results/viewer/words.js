// Puts numbers, times and parties into words.

const percent = (share) => `${Math.round(100 * share)}%`;
const listed = (words) => new Intl.ListFormat("en-GB").format(words);

function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(number).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${head}:${two(whole % 60)}`;
}

function defaultName(key) {
  if (!key) return view.parties.length > 1 ? "no speaker given" : "the speech";
  const name = /^\d+$/.test(key) ? `speaker ${key}` : key;
  const role = view.parties.find((party) => party.key === key)?.summary.role;
  return role && role !== name.toLowerCase() ? `${name} (${role})` : name;
}

const nameOf = (key) => view.names.get(key) || defaultName(key);

function describe(segment) {
  const span = `${clock(segment.start)} to ${clock(segment.end)}`;
  return [nameOf(segment.party), span, segment.language].filter(Boolean).join(" · ");
}

function headline(record) {
  if (!record.scores) return record.status === "too_short" ? "Too little speech" : "No speech";
  return record.emotion ? `${record.emotion} ${percent(record.confidence)}` : "Scores";
}

const caption = (segment) => [headline(segment), describe(segment), segment.text].filter(Boolean).join(", ");
