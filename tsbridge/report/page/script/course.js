// One gene over time: its samples, its means, its fitted curves and, between groups, its difference.
const MOST_JOINED_SUBJECTS = 30;
const DIFFERENCE = "#444b52";

function courseChart(width, { study, table, view }, row) {
  const title =
    table.are_sets || table.name(row) === table.ids[row]
      ? table.name(row)
      : `${table.name(row)} (${table.ids[row]})`;
  const chart = new Chart(width, titled(study, title), study.legend);
  const values = table.observed(row);
  const means = table.means.map((own) => ({ ...own, ...own.of(row) }));
  const curves = curvesOf(table, view, row);
  const difference = view.difference && { ...view.difference, ...view.difference.of(row) };
  const hasDifference = difference?.mean.some(Number.isFinite);
  const peak = view.timing?.labels && cellText(view.timing, row);
  const time = { xRange: [-0.05, 1.05], xTicks: study.axis.ticks, xLabel: study.axis.label, wantedTick: peak };
  const yRange = heightFor([...values, ...curves.flatMap((own) => own.values)], means);
  const frame = chart.panel({
    ...time,
    height: 230,
    yRange,
    yLabel: table.unit,
    xLabel: hasDifference ? "" : time.xLabel,
  });
  // Groups stand a little apart, so that their intervals do not hide each other.
  const shift = (group) => {
    const at = means.findIndex((own) => own.group === group);
    return at < 0 ? 0 : Math.min(5, 16 / means.length) * (at - (means.length - 1) / 2);
  };
  drawSamples(chart, study, values, (sample, value) => [
    frame.x(sample.position) + shift(sample.group),
    frame.y(value),
  ]);
  for (const own of means) {
    const curve = curves.find(({ group }) => group === own.group);
    const colour = study.colour(own.group);
    const points = curve?.values.map((value, at) => [frame.x(curve.positions[at]), frame.y(value)]);
    if (curve) chart.add(line(points, { class: "curve", stroke: colour, "stroke-width": 2.2 }));
    drawMeans(chart, { ...frame, x: (position) => frame.x(position) + shift(own.group) }, own, colour, !curve);
  }
  if (hasDifference) drawDifference(chart, view, difference, time, row);
  chart.bottom += 4;
  const solid = curves.length ? " Solid lines are fitted curves." : "";
  chart.write(`Dots are samples. Diamonds are estimated means, with 95% intervals.${solid}`, { "font-size": 11 }, "11px");
  return chart;
}

// A mean of two samples can have an interval that would flatten all else, so that is cut at the frame.
function heightFor(values, means) {
  const [low, high] = extent([...values, ...means.flatMap(({ mean }) => mean)], 0);
  const reach = (high - low) / 4;
  const ends = means.flatMap(({ lower, upper }) => [...lower, ...upper]);
  return extent([low, high, ...ends.map((end) => clamp(end, low - reach, high + reach))]);
}

// Those of the view's own result where they fit. A view without curves has none.
function curvesOf(table, view, row) {
  const curves = table.curves
    .filter(({ key }) => key === view.key)
    .map((curve) => ({ ...curve, values: curve.of(row) }));
  return curves.filter(({ values }) => values.every(Number.isFinite));
}

function drawSamples(chart, { samples, series, colour }, values, place) {
  const point = (at) => place(samples[at], values[at]);
  const isCrowded = samples.length > 150;
  for (const own of series.length <= MOST_JOINED_SUBJECTS ? series : []) {
    chart.add(line(own.samples.map(point), { class: "subject", stroke: colour(own.group), opacity: 0.2 }));
  }
  samples.forEach((sample, at) => {
    const [cx, cy] = point(at);
    const look = {
      class: "sample",
      r: isCrowded ? 2 : 3,
      fill: colour(sample.group),
      opacity: isCrowded ? 0.25 : 0.4,
    };
    if (Number.isFinite(cy))
      chart.add(
        svg(
          "circle",
          { cx, cy, ...look },
          svg("title", {}, `${sample.name}, ${sample.time}: ${rounded(values[at], 3)}`),
        ),
      );
  });
}

function drawMeans(
  chart,
  { x, y, top, bottom },
  { positions, mean, lower, upper },
  colour,
  isJoined,
  kind = "mean",
) {
  const points = mean.map((value, at) => [x(positions[at]), y(value)]);
  if (isJoined)
    chart.add(line(points, { class: "joined", stroke: colour, "stroke-width": 1.5, "stroke-dasharray": "5 3" }));
  points.forEach(([cx, cy], at) => {
    if (Number.isFinite(lower[at] + upper[at]))
      chart.add(
        segment(cx, Math.min(bottom, y(lower[at])), cx, Math.max(top, y(upper[at])), {
          stroke: colour,
          "stroke-width": 1.5,
        }),
      );
    if (Number.isFinite(cy))
      chart.add(
        svg("path", {
          class: kind,
          d: `M${cx} ${cy}m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z`,
          fill: colour,
          stroke: "white",
        }),
      );
  });
}

function drawDifference(chart, view, difference, time, row) {
  const peak = view.timing?.times && view.size && cellText(view.timing, row);
  chart.bottom += 8;
  chart.write(
    peak ? `${view.name}: ${cellText(view.size, row)} at ${timeText(view.timing, row)}` : view.name,
    { "font-weight": "bold" },
    "bold 12px",
  );
  const yRange = extent([0, ...difference.mean, ...difference.lower, ...difference.upper], 0.1);
  const frame = chart.panel({ ...time, height: 110, yRange, yLabel: view.change_unit });
  chart.add(segment(frame.left, frame.y(0), frame.right, frame.y(0), { stroke: AXIS }));
  drawMeans(chart, frame, difference, DIFFERENCE, true, "difference");
}
