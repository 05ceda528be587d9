// Chooses the moments worth hearing, from the summaries' passages and the strongest segments.

// A passage stands out from ALARM on, and is listed from LEAST_SCORE on.
const [ALARM, LEAST_SCORE] = [0.5, 0.3];
const STRONGEST_SEGMENTS = 4;

// A passage is shown at its first segment, and plays to its own end.
function passageMoment(summary, label, inWords) {
  const peak = summary.peaks[label];
  const fields = ["start", "speaker", "channel"];
  const segment = view.segments.find((one) => fields.every((field) => one[field] === peak[field]));
  return { ...peak, segment, label, isPassage: true, words: `${label} ${inWords(peak.score)}` };
}

function segmentMoment(segment) {
  const { emotion: label, confidence: score, end, text } = segment;
  return { segment, label, score, end, text, words: `${label} ${percent(score)}` };
}

const standsOut = ({ isPassage = false, score }) => isPassage && score >= ALARM;
const strongestFirst = (a, b) => b.score - a.score;

function labelPassages(summary) {
  return legend.labels
    .filter(({ name }) => name !== NEUTRAL && summary?.peaks)
    .map(({ name }) => passageMoment(summary, name, percent))
    .filter(({ score }) => score >= LEAST_SCORE)
    .sort(strongestFirst);
}

// Everyone who was upset, each label's passage, each party's strongest, and a few segments more.
function labelMoments() {
  const summaries = view.parties.map(({ summary }) => summary);
  const upset = summaries.filter((one) => one?.peaks?.[UPSET]?.score >= ALARM).map((one) => passageMoment(one, UPSET, percent));
  const passages = [...labelPassages(view.whole), ...summaries.flatMap((one) => labelPassages(one).slice(0, 1))];
  const others = view.segments.filter(strengthOf).map(segmentMoment).sort(strongestFirst).slice(0, STRONGEST_SEGMENTS);
  const rest = [...passages, ...others].sort((a, b) => standsOut(b) - standsOut(a) || strongestFirst(a, b));
  const all = [...upset.sort(strongestFirst), ...rest];
  return all.filter((moment) => moment === all.find((other) => other.segment === moment.segment));
}

// Traits are the same for all of a speaker's segments, so no passage of theirs stands out.
function ratingMoments() {
  if (view.segments.length < 2 || view.whole.intervals) return [];
  return legend.ratings.map(({ name }) => passageMoment(view.whole, name, (score) => score.toFixed(2)));
}
