// The lists that play a segment: the strongest moments, and the transcript.

function entry(moment) {
  const { segment, label, words } = moment;
  const head = [dotted(colourOf(label), words), muted(`${clock(segment.start)} · ${nameOf(segment.party)}`)];
  const text = moment.text ? [element("span", { className: "text", dir: "auto" }, moment.text)] : [];
  return button({ onclick: () => playMoment(moment) }, ...head, ...text);
}

const item = (content) => element("li", {}, content);

function showMoments() {
  const moments = [...view.moments, ...ratingMoments()];
  byId("strongest").hidden = !moments.length;
  byId("moments").replaceChildren(...moments.map(entry).map(item));
}

function showTranscript() {
  const lines = view.lines.some((line) => line.text) ? view.lines : [];
  for (const line of lines) {
    line.entry = entry({ segment: line, end: line.end, text: line.text, label: line.scores ? line.emotion : NEUTRAL, words: headline(line) });
    line.entry.tabIndex = -1;
  }
  byId("transcript").hidden = byId("subtitle").hidden = !lines.length;
  byId("lines").replaceChildren(...lines.map((line) => item(line.entry)));
}

// Scrolls the list alone, and never the page.
function revealLine({ entry }) {
  const list = byId("lines");
  if (!entry) return;
  const top = entry.offsetTop - list.scrollTop;
  if (top < 0 || top + entry.offsetHeight > list.clientHeight) list.scrollTop += top - list.clientHeight / 3;
}
