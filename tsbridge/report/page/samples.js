// Sample quality.
{
  const { samples, explained } = data.quality;
  const column = (name) => samples.map((sample) => sample[name]);
  const tip = (sample) => svg("title", {}, sample.tip);
  const colour = (sample) => groupColour(sample.group ?? null);
  const percent = (share) => `${Math.round(100 * share)}%`;
  const nameOutlier = ({ root }, sample, x, y, onRight) =>
    root.append(svg("text", { x: x + (onRight ? -11 : 11), y: y + 4, "text-anchor": onRight ? "end" : "start" }, sample.name));

  const components = chart({
    width: 600, height: 380, xRange: extent(column("pc1")), yRange: extent(column("pc2")),
    xLabel: `PC1 (${percent(explained[0])})`, yLabel: `PC2 (${percent(explained[1])})`,
  });
  for (const sample of samples) {
    const cx = components.x(sample.pc1), cy = components.y(sample.pc2);
    const look = { fill: colour(sample), "fill-opacity": 0.15 + 0.75 * sample.position, stroke: colour(sample) };
    components.root.append(svg("circle", { cx, cy, r: 3.5 + 3.5 * sample.position, ...look }, tip(sample)));
  }
  for (const sample of samples.filter(({ outlier }) => outlier)) {
    const cx = components.x(sample.pc1), cy = components.y(sample.pc2);
    components.root.append(svg("circle", { cx, cy, r: 9, fill: "none", stroke: "black" }));
    nameOutlier(components, sample, cx, cy, cx > 300);
  }
  byId("components").append(legend(), components.root);

  const strip = { width: 600, height: 200, xRange: [-0.7, samples.length - 0.3], xTicks: [] };
  const relative = chart({ ...strip, yRange: extent([...column("q05"), ...column("q95")]), yLabel: "difference from gene's median" });
  const distance = chart({ ...strip, yRange: [0, extent([0, ...column("distance")])[1]], yLabel: "distance to most similar" });
  const thickness = Math.min(14, 400 / samples.length);
  samples.forEach((sample, rank) => {
    const bar = ({ x, y }, from, to, width, stroke = sample.outlier ? "black" : colour(sample)) =>
      svg("line", { x1: x(rank), x2: x(rank), y1: y(from), y2: y(to), stroke, "stroke-width": width }, tip(sample));
    if (sample.q50 !== null) {
      relative.root.append(bar(relative, sample.q05, sample.q95, Math.min(1, thickness)), bar(relative, sample.q25, sample.q75, thickness));
      relative.root.append(svg("circle", { cx: relative.x(rank), cy: relative.y(sample.q50), r: Math.min(2, thickness / 3), fill: "white" }));
    }
    distance.root.append(bar(distance, 0, sample.distance, sample.outlier ? Math.max(2, thickness) : thickness));
    if (sample.outlier) nameOutlier(distance, sample, distance.x(rank), distance.y(sample.distance), 2 * rank > samples.length);
  });
  byId("relative").append(relative.root);
  byId("distance").append(distance.root);
}
