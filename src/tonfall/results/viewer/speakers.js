// Each party's summary, under a name that can be changed.

function nameField(key) {
  const field = element("input", {
    type: "text",
    value: nameOf(key),
    placeholder: defaultName(key),
    ariaLabel: `Name of ${defaultName(key)}`,
    autocomplete: "off",
    dir: "auto",
  });
  field.oninput = () => {
    view.names.set(key, field.value.trim());
    showNamedParts();
  };
  return field;
}

function shareParts(summary) {
  if (!summary.shares) return [];
  const shares = Object.entries(summary.shares).filter(([, share]) => share).sort((a, b) => b[1] - a[1]);
  const amount = (share) => (share < 0.005 ? "<1%" : percent(share));
  const words = shares.map(([label, share]) => dotted(colourOf(label), `${label} ${amount(share)}`));
  const bar = meter("div", shares.map(([label, share]) => [colourOf(label), share]));
  return [bar, element("p", { className: "shares" }, ...words)];
}

function partySummary({ key, summary }) {
  if (!summary.scores) return element("div", {}, nameField(key), muted(headline(summary)));
  const count = `${summary.segments} segment${summary.segments === 1 ? "" : "s"}`;
  const amount = muted(`${clock(summary.seconds + 0.5)} of speech in ${count}`);
  const rows = element("dl", {}, ...upsetRow(summary.peaks[UPSET]?.score), ...ratingRows(summary));
  return element("div", {}, nameField(key), amount, ...shareParts(summary), rows);
}

function showSpeakers() {
  byId("summary").hidden = !view.segments.length;
  byId("speakers").replaceChildren(...view.parties.filter((party) => party.summary).map(partySummary));
}
