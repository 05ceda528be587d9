// The opening sentence: where to listen, and who sounded how.

const ADJECTIVES = new Map(Object.entries({
  anger: "angry", boredom: "bored", calm: "calm", contempt: "contemptuous", disgust: "disgusted",
  enthusiasm: "enthusiastic", fear: "afraid", happiness: "happy", neutral: "neutral", sadness: "sad",
  surprise: "surprised", upset: "upset",
}));

// Transcripts leave out coughs and the edges of words.
const NEARLY_ALL = 0.9;

const sounded = (label) => `sounded ${ADJECTIVES.get(label) ?? `like “${label}”`}`;

function impression(summary) {
  if (summary.emotion) return sounded(summary.emotion);
  const [highest, ...others] = legend.ratings.toSorted((a, b) => levelOf(summary, b) - levelOf(summary, a));
  const value = ratingOf(summary, highest.name).toFixed(2);
  return others.length ? `scored highest on ${highest.name} (${value})` : `scored ${value} on ${highest.name}`;
}

function overallSentence() {
  const alike = new Map();
  for (const { key, summary } of view.parties.filter((party) => party.summary?.scores)) {
    const words = impression(summary);
    alike.set(words, [...(alike.get(words) ?? []), nameOf(key)]);
  }
  const clauses = [...alike].map(([words, names]) => `${listed(names)} ${words}`);
  return `Overall, ${clauses.join("; ") || `the speech ${impression(view.whole)}`}.`;
}

function momentParts(moment) {
  const { segment, label, score } = moment;
  const time = button({ className: "link", onclick: () => playMoment(moment) }, clock(segment.start));
  const who = segment.party || view.parties.length === 1 ? nameOf(segment.party) : "someone";
  return [time, `, where ${who} ${sounded(label)} (${percent(score)})`];
}

function withoutScores(hasLines) {
  if (view.whole.status === "too_short") return "Nobody speaks for long enough to be scored.";
  return `No speech was found in ${hasLines ? "the transcript's lines" : "this recording"}.`;
}

// The two strongest passages that stand out. Those of upset speakers come first.
function answerParts() {
  const hasLines = view.whole.coverage !== undefined;
  if (!view.segments.length) return [withoutScores(hasLines)];
  const [first, ...others] = view.moments.filter(standsOut);
  const calm = ` No emotion stands out ${hasLines ? "in the transcript's lines" : "for more than a moment"}.`;
  if (!first) return [overallSentence(), legend.labels.length ? calm : ""];
  const second = others.find(({ label, segment }) => colourOf(label) !== colourOf(first.label) || segment.party !== first.segment.party);
  const more = second ? [", and at ", ...momentParts(second)] : [];
  return ["Listen at ", ...momentParts(first), ...more, ". ", overallSentence()];
}

function coverageSentence() {
  const { coverage = 1 } = view.whole;
  if (coverage >= NEARLY_ALL) return "";
  return `The transcript covers ${percent(coverage)} of the speech, and the rest was not scored. `;
}

function showAnswer() {
  const damage = view.isDamaged ? ` The file is damaged, and only ${clock(view.duration)} of it could be read.` : "";
  byId("name").textContent = view.name;
  byId("answer").replaceChildren(coverageSentence(), ...answerParts(), damage);
}
