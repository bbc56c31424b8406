// The patterns, the table of genes, and the chart of the chosen gene.
const PAGE = 20, MISSING = 255;

function unpack({ type, base64 }) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new { uint8: Uint8Array, int16: Int16Array, float32: Float32Array }[type](bytes.buffer);
}

// Values come as one byte each, between the gene's extremes.
function unpackRows(packed, width) {
  const steps = unpack(packed.steps), lowest = unpack(packed.lowest), stepSize = unpack(packed.step_size);
  return (gene) =>
    Array.from(steps.subarray(gene * width, (gene + 1) * width), (step) => (step === MISSING ? NaN : lowest[gene] + step * stepSize[gene]));
}

const observed = unpackRows(data.values, data.samples.length);
for (const means of data.means) means.of = unpackRows(means.values, means.positions.length);
for (const column of data.columns) column.values = unpack(column.values);
for (const fit of data.fits) Object.assign(fit, { kinds: unpack(fit.kinds), coefficients: unpack(fit.coefficients) });
const textColumns = [{ name: "gene", texts: data.genes }, ...(data.annotation ? [data.annotation] : [])];
const searchable = data.genes.map((_, gene) => textColumns.map((column) => column.texts[gene]).join(" ").toLowerCase());
const everyGene = [...data.genes.keys()];
const state = { group: data.first_group, sort: null, descending: false, order: [], filter: null, rows: [], page: 0, gene: 0 };

// A curve is a sum of three basis functions, which genes with the same powers share. One that is not to be drawn is NaN.
function fitted(fit, gene) {
  const [a, b, c] = fit.coefficients.subarray(3 * gene, 3 * gene + 3);
  return fit.bases[fit.kinds[gene]].map((basis) => a * basis[0] + b * basis[1] + c * basis[2]);
}

const labelOf = (column, gene) => column.labels[column.values[gene]];

function cellText(column, gene) {
  if (column.texts) return column.texts[gene];
  if (column.labels) return labelOf(column, gene) ?? "";
  const value = column.values[gene];
  if (Number.isNaN(value)) return "";
  if (column.name.endsWith("_time")) return data.axis.stages[value] ?? String(Number(value.toPrecision(3)));
  if (!column.log10) return value.toFixed(2);
  return value < -300 ? "<1e-300" : value < -3 ? (10 ** value).toExponential(1) : (10 ** value).toFixed(3);
}

const inGroup = (column) => column.group === null || column.group === state.group;
const shownColumns = () => [...textColumns, ...data.columns.filter((column) => inGroup(column) && column.name !== "status")];
const counterpart = (old) => shownColumns().find(({ key, name }) => key === old.key && name === old.name);
const leadOf = (key) => shownColumns().find((column) => column.key === key && column.leads) ?? textColumns[0];

// Genes arrive strongest first and the sort is stable, so ties keep that order. Blanks go last.
function sorted(rows, column, descending) {
  const sign = descending ? -1 : 1;
  const keys = column.texts ? column.texts.map((text) => text.toLowerCase()) : column.values;
  const blank = (gene) => keys[gene] === "" || Number.isNaN(keys[gene]) || (column.labels && keys[gene] < 0);
  const known = rows.filter((gene) => !blank(gene));
  known.sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0));
  return known.concat(rows.filter(blank));
}

function matching() {
  const words = byId("search").value.toLowerCase().split(/[\s,;]+/).filter(Boolean), wanted = new Set(words);
  const exact = [], partial = [];
  for (const gene of state.order) {
    if (state.filter && labelOf(state.filter.column, gene) !== state.filter.label) continue;
    if (!words.length || textColumns.some(({ texts }) => wanted.has(texts[gene].toLowerCase()))) exact.push(gene);
    else if (words.length <= 3 && words.some((word) => searchable[gene].includes(word))) partial.push(gene);
  }
  return exact.concat(partial);
}

function update(change = {}) {
  Object.assign(state, change, { page: 0 });
  if (change.sort) state.order = sorted(everyGene, state.sort, state.descending);
  state.rows = matching();
  byId("group").selectedIndex = data.groups.indexOf(state.group);
  byId("filter").hidden = !state.filter;
  if (state.filter) byId("filter").textContent = `${state.filter.column.name} ${state.filter.label} ✕`;
  drawHead();
  turnPage(0);
  if (state.rows.length) choose(state.rows[0]);
}

const align = (column) => (column.texts || column.labels ? "" : "number");

function drawHead() {
  const columns = shownColumns(), analyses = html("tr"), names = html("tr");
  columns.forEach((column, at) => {
    const block = (other) => (other?.over ? other.key : null), own = columns.filter((other) => block(other) === block(column));
    if (!column.over) analyses.append(html("th"));
    else if (block(column) !== block(columns[at - 1])) analyses.append(html("th", { colspan: own.length }, column.over));
    const button = html("button", {}, column.heading ?? column.name), current = column === state.sort;
    const order = current ? (state.descending ? "descending" : "ascending") : "none";
    button.onclick = () => update({ sort: column, descending: current && !state.descending });
    names.append(html("th", { class: align(column), "aria-sort": order }, button));
  });
  byId("table").tHead.replaceChildren(analyses, names);
}

function geneRow(gene, columns) {
  const cells = columns.map((column) => {
    const colour = column.colours?.[column.values[gene]], text = cellText(column, gene);
    return html("td", { class: align(column), ...(column.texts && { title: text }) }, ...(colour ? [dot(colour)] : []), text);
  });
  const row = html("tr", { tabindex: 0, "data-gene": gene, class: gene === state.gene ? "chosen" : "" }, ...cells);
  row.onclick = row.onfocus = () => choose(gene);
  row.onkeydown = (event) => {
    const neighbour = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
    if (neighbour) event.preventDefault();
    neighbour?.focus();
  };
  return row;
}

function turnPage(by) {
  state.page += by;
  const first = state.page * PAGE, genes = state.rows.slice(first, first + PAGE), columns = shownColumns();
  byId("table").tBodies[0].replaceChildren(...genes.map((gene) => geneRow(gene, columns)));
  const span = `${count(first + 1)} to ${count(first + genes.length)} of ${count(state.rows.length)}`;
  byId("count").textContent = genes.length ? span : "No gene matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= state.rows.length;
}

function choose(gene) {
  state.gene = gene;
  for (const row of byId("table").tBodies[0].rows) row.classList.toggle("chosen", Number(row.dataset.gene) === gene);
  byId("gene-name").textContent = textColumns.map((column) => column.texts[gene]).filter(Boolean).join(" · ");
  const untested = data.columns.filter((column) => column.name === "status" && labelOf(column, gene) !== "ok");
  const note = (column) => `${column.key}${column.group === null ? "" : ` in ${column.group}`}: ${labelOf(column, gene).replaceAll("_", " ")}`;
  byId("gene-notes").textContent = untested.map(note).join("\n");
  byId("gene-chart").replaceChildren(legend(), geneChart(gene));
}

function geneChart(gene) {
  const values = observed(gene), fits = data.fits.filter((fit) => fit.key === byId("fit").value);
  const curves = fits.map((fit) => fitted(fit, gene)), means = data.means.map((own) => own.of(gene));
  const { root, x, y } = chart({
    width: 450, height: 350, xRange: [-0.05, 1.05], yRange: extent([...values, ...curves.flat(), ...means.flat()]),
    xTicks: data.axis.ticks, xLabel: data.axis.label, yLabel: "expression",
  });
  const point = (at) => [x(data.samples[at].position), y(values[at])];
  for (const { group, samples } of byId("subjects").checked ? data.series : []) {
    root.append(line(samples.map(point), { class: "subject", stroke: groupColour(group), opacity: 0.35 }));
  }
  data.samples.forEach((sample, at) => {
    const [cx, cy] = point(at), look = { r: 3.2, fill: groupColour(sample.group), opacity: 0.45 };
    if (Number.isFinite(cy)) root.append(svg("circle", { cx, cy, ...look }, svg("title", {}, sample.name)));
  });
  data.means.forEach(({ group, positions }, turn) => {
    const at = fits.findIndex((fit) => fit.group === group), stroke = groupColour(group);
    const points = means[turn].map((value, time) => [x(positions[time]), y(value)]).filter(([, y]) => Number.isFinite(y));
    if (curves[at]?.every(Number.isFinite)) {
      const curve = curves[at].map((value, time) => [x(fits[at].positions[time]), y(value)]);
      root.append(line(curve, { class: "curve", stroke, "stroke-width": 2.4 }));
    } else root.append(line(points, { class: "joined", stroke, "stroke-width": 1.4, "stroke-dasharray": "5 3" }));
    for (const [x, y] of points) {
      root.append(svg("path", { class: "mean", d: `M${x} ${y}m0 -6l6 6l-6 6l-6 -6z`, fill: stroke, stroke: "white" }));
    }
  });
  return root;
}

function tile(column, label, code) {
  const picture = svg("svg", { viewBox: "0 0 120 64" });
  if (column.zero) picture.append(line([[0, 32], [120, 32]], { stroke: "#bbb", "stroke-dasharray": "2 2" }));
  for (const heights of column.lines?.[code] ?? []) {
    const points = heights.map((height, at) => [4 + 112 * column.positions[at], 60 - 56 * (height ?? NaN)]);
    picture.append(line(points, { stroke: column.colours[code], opacity: 0.55, "stroke-width": 1.2 }));
  }
  const name = html("div", {}, html("b", {}, label), ` · ${count(column.counts[code])}`);
  const button = html("button", {}, ...(column.lines ? [picture] : []), name, html("span", {}, column.meanings[code]));
  button.disabled = !column.counts[code];
  button.onclick = () => {
    state.group = column.group ?? state.group;
    byId("search").value = "";
    if (data.fits.some(({ key }) => key === column.key)) byId("fit").value = column.key;
    update({ filter: { column, label }, sort: leadOf(column.key), descending: false });
    byId("genes").scrollIntoView();
  };
  return button;
}

for (const column of data.columns.filter(({ counts }) => counts)) {
  const tiles = column.labels.map((label, code) => tile(column, label, code));
  byId("tiles").append(html("h3", {}, column.title), html("div", { class: "tiles" }, ...tiles));
}

byId("group").append(...data.groups.map((group) => new Option(group)));
byId("fit").append(...[...new Set(data.fits.map(({ key }) => key))].map((key) => new Option(key, key)));
byId("group-choice").hidden = data.groups.length < 2;
byId("fit-choice").hidden = !data.fits.length;
byId("subjects-choice").hidden = !data.series.length;
byId("search").oninput = () => update();
byId("filter").onclick = () => update({ filter: null });
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("fit").onchange = byId("subjects").onchange = () => choose(state.gene);
byId("group").onchange = () => {
  state.group = data.groups[byId("group").selectedIndex];
  update({ sort: counterpart(state.sort) ?? textColumns[0], filter: null });
};
update({ sort: leadOf(data.first_key) });
