// Significant rows over time, those that rise above those that fall, each in the order of its peak.
const MOST_NAMED_ROWS = 50;
const MOST_BANDS = 150;
const NO_VALUE = "#d9dde1";

function inOrderOfPeak(view, rows) {
  const described = rows.map((row) => {
    const values = view.profile.of(row);
    const heights = values.map((value) => (view.period && !view.minus ? value : Math.abs(value)) || 0);
    const peak = heights.indexOf(Math.max(...heights));
    return {
      row,
      values,
      falls: values[peak] < 0,
      when: hasPhases(view) ? view.timing.number(row) : peak,
      height: heights[peak],
    };
  });
  return described.sort(
    (a, b) => (hasPhases(view) ? 0 : a.falls - b.falls) || a.when - b.when || b.height - a.height,
  );
}

// From white to the colour of its direction, at a share of -1 or 1.
function shade(share) {
  if (Number.isNaN(share)) return NO_VALUE;
  const full = shared.colours[share > 0 ? "up" : "down"];
  const strength = Math.min(1, Math.abs(share));
  const channel = (at) => Math.round(255 - strength * (255 - Number.parseInt(full.slice(at, at + 2), 16)));
  return `rgb(${[1, 3, 5].map(channel)})`;
}

// Each band is a list of values, one for each time.
function drawBands(chart, study, view, bands, { left, bandHeight }) {
  const { names, about } = view.profile;
  const top = chart.bottom + 8;
  const step = (chart.width - left - 2) / names.length;
  const sizes = bands
    .flat()
    .filter(Number.isFinite)
    .map(Math.abs)
    .sort((a, b) => a - b);
  const limit = rounded(sizes[Math.floor(0.98 * sizes.length)] || 1, 1);
  const cells = svg("g", { "shape-rendering": "crispEdges" });
  bands.forEach((values, band) =>
    values.forEach((value, time) => {
      cells.append(
        svg("rect", {
          x: left + time * step,
          y: top + band * bandHeight,
          width: step + 0.3,
          height: bandHeight + 0.3,
          fill: shade(value / limit),
        }),
      );
    }),
  );
  chart.add(
    cells,
    svg("rect", {
      x: left,
      y: top,
      width: step * names.length,
      height: bands.length * bandHeight,
      fill: "none",
      stroke: "#c5cad1",
    }),
  );
  chart.bottom = top + bands.length * bandHeight;
  const timeLabel = study.axis.stages ? study.axis.label : withUnit("time", study.axis.unit);
  chart.xAxis(
    names.map((name, time) => [left + (time + 0.5) * step, name]),
    timeLabel,
    (left + chart.width) / 2,
  );
  drawScale(chart, limit, `${view.change_unit}, ${about}`);
  return top;
}

function drawScale(chart, limit, words) {
  const left = 8 + textWidth(`≤ -${limit}`);
  const y = chart.bottom + 10;
  const steps = 10;
  const width = 5;
  for (let at = -steps; at <= steps; at++)
    chart.add(
      svg("rect", { x: left + (at + steps) * width, y, width: width + 0.5, height: 10, fill: shade(at / steps) }),
    );
  chart.add(
    svg("text", { x: 2, y: y + 9 }, `≤ -${limit}`),
    svg("text", { x: left + (2 * steps + 2) * width, y: y + 9 }, `≥ +${limit}`),
  );
  chart.bottom = y + 12;
  chart.write(words);
}

const heatmapTitle = (study, table, view, rows) =>
  titled(study, `${view.name && `${view.name}: `}${counted(table, view, rows)} over time`);

// The first rows, each with its name. Names of two lines leave room for half as many.
function namedHeatmap(width, study, table, view, rows, pick) {
  const longest = Math.max(...rows.slice(0, MOST_NAMED_ROWS).map((row) => textWidth(table.name(row))));
  const left = 8 + Math.min(0.55 * width, longest);
  const shown = inOrderOfPeak(view, rows.slice(0, longest > 0.55 * width ? MOST_NAMED_ROWS / 2 : MOST_NAMED_ROWS));
  const chart = new Chart(width, heatmapTitle(study, table, view, shown));
  const names = shown.map(({ row }) => wrap(table.name(row), left - 7));
  const bandHeight = Math.max(shown.length < 10 ? 24 : 14, ...names.map((lines) => 12 * lines.length + 2));
  const top = drawBands(
    chart,
    study,
    view,
    shown.map(({ values }) => values),
    { left, bandHeight },
  );
  shown.forEach(({ row }, band) =>
    names[band].forEach((text, at, lines) => {
      const y = top + (band + 0.5) * bandHeight + 12 * (at - (lines.length - 1) / 2) + 4;
      chart.add(label(left - 5, y, text, { "text-anchor": "end", cursor: "pointer", onclick: () => pick(row) }));
    }),
  );
  return chart;
}

// All rows, with neighbours averaged where there are more than can be seen.
function bandedHeatmap(width, study, table, view, rows) {
  const ordered = inOrderOfPeak(view, rows);
  const nBands = Math.min(MOST_BANDS, rows.length);
  const height = 330;
  const bands = Array.from({ length: nBands }, (_, band) => {
    const own = ordered.slice(...[band, band + 1].map((edge) => Math.round((edge * rows.length) / nBands)));
    return view.profile.names.map((_, time) =>
      average(own.map(({ values }) => values[time]).filter(Number.isFinite)),
    );
  });
  const chart = new Chart(width, heatmapTitle(study, table, view, rows));
  const top = drawBands(chart, study, view, bands, { left: 22, bandHeight: height / nBands });
  chart.add(
    label(0, 0, `${table.noun}, by the time of their peak`, {
      transform: `translate(12 ${top + height / 2}) rotate(-90)`,
    }),
  );
  return chart;
}

// Beside the findings, for any list of the leading results.
function drawFindingsHeatmap(root, study) {
  const table = study.genes;
  const views = table.views.filter((view) => view.leads && view.profile && view.counts.significant);
  root.replaceChildren();
  if (!views.length) return;
  const idOf = ({ key, name }) => `${key} ${name}`;
  const view = views.find((own) => idOf(own) === address().get("when")) ?? mostSignificant(views);
  const menu = html("select", { "data-focus": "when", onchange: () => go({ when: menu.value }) });
  root.append(html("div", { class: "controls" }, html("label", {}, "Heatmap of ", menu)));
  setMenu(
    menu,
    views.map((own) => [idOf(own), viewName(own)]),
    idOf(view),
  );
  const rows = table.rows.filter(view.isFound);
  const pick = (row) => follow(scope("genes").link({ key: view.key, list: view.name, row: table.ids[row] }));
  const draw = rows.length > MOST_NAMED_ROWS / 2 ? bandedHeatmap : namedHeatmap;
  if (rows.length)
    addFigure(
      root,
      (width) => draw(width, study, table, view, rows, pick),
      rows.length > MOST_BANDS ? `Each band is the mean of neighbouring ${table.noun}.` : "",
    );
}
