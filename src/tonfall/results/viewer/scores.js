// One record's scores, as bars and on Plutchik's wheel.

const ENDS = new Map([["arousal", "calm to agitated"], ["valence", "unpleasant to pleasant"]]);

function scoreRow(name, level, words) {
  const ends = ENDS.has(name) ? [muted(ENDS.get(name))] : [];
  return [element("dt", {}, name, ...ends), meter("dd", [[colourOf(name), level]]), element("dd", {}, words)];
}

const labelRows = ({ scores }) => legend.labels.flatMap(({ name }) => scoreRow(name, scores[name], percent(scores[name])));

function ratingRows(record) {
  return legend.ratings.flatMap((rating) => {
    const interval = record.intervals?.[rating.name].map((end) => end.toFixed(2)).join(" to ");
    const value = ratingOf(record, rating.name).toFixed(2);
    return scoreRow(rating.name, levelOf(record, rating), interval ? `${value} (${interval})` : value);
  });
}

function upsetRow(score) {
  return score === undefined ? [] : scoreRow(UPSET, score, percent(score));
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
  byId("detail").hidden = false;
  byId("headline").textContent = headline(record);
  byId("subject").textContent = subject;
  byId("whole").hidden = !view?.selected;
  byId("reading").classList.toggle("blank", !record.scores);
  if (!record.scores) return;
  byId("scores").replaceChildren(...labelRows(record), ...ratingRows(record), ...upsetRow(record.upset));
  showOnWheel(record.scores);
}
