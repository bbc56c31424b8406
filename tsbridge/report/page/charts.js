// Small SVG charts. Users' text enters the page through append() only, so it is never parsed.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en-US");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const dot = (colour) => html("i", { class: "dot", style: `background: ${colour}` });

function legend() {
  const named = data.colours.filter(([group]) => group !== null);
  return html("div", { class: "legend" }, ...named.map(([group, colour]) => html("span", {}, dot(colour), group)));
}
const groupColour = ((colours) => (group) => colours.get(group))(new Map(data.colours));

function extent(values) {
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return [0, 1];
  const low = finite.reduce((a, b) => Math.min(a, b)), high = finite.reduce((a, b) => Math.max(a, b));
  const margin = 0.06 * (high - low) || 0.5;
  return [low - margin, high + margin];
}

function roundTicks([low, high], most = 6) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = decade * [1, 2, 5, 10].find((factor) => (high - low) / (factor * decade) <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => {
    const value = Number(((first + at) * step).toPrecision(12));
    return [value, String(value)];
  });
}

function line(points, attributes) {
  const finite = points.filter(([, y]) => Number.isFinite(y));
  return svg("polyline", { points: finite.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" "), fill: "none", ...attributes });
}

// Axes, and the functions that place data on them.
function chart({ width, height, xRange, yRange, xLabel, yLabel, xTicks = roundTicks(xRange) }) {
  const left = 56, right = width - 8, top = 8, bottom = height - (xLabel ? 42 : 8);
  const x = (value) => left + ((right - left) * (value - xRange[0])) / (xRange[1] - xRange[0]);
  const y = (value) => bottom - ((bottom - top) * (value - yRange[0])) / (yRange[1] - yRange[0]);
  const text = (attributes, content) => svg("text", { "text-anchor": "middle", ...attributes }, content);
  const root = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": yLabel });
  for (const [value, label] of roundTicks(yRange, height > 250 ? 6 : 4)) {
    root.append(svg("line", { x1: left, x2: right, y1: y(value), y2: y(value), stroke: "#eceef1" }));
    root.append(text({ x: left - 6, y: y(value) + 4, "text-anchor": "end" }, label));
  }
  for (const [value, label] of xTicks) {
    root.append(svg("line", { x1: x(value), x2: x(value), y1: bottom, y2: bottom + 4, stroke: "#888" }));
    const letters = Math.max(3, Math.floor((right - left) / xTicks.length / 6.5)), cut = isNaN(label) && label.length > letters;
    root.append(fill(text({ x: x(value), y: bottom + 18 }, cut ? `${label.slice(0, letters - 1)}…` : label), {}, cut ? [svg("title", {}, label)] : []));
  }
  root.append(line([[left, top], [left, bottom], [right, bottom]], { stroke: "#888" }));
  root.append(text({ transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)` }, yLabel));
  if (xLabel) root.append(text({ x: (left + right) / 2, y: height - 5 }, xLabel));
  return { root, x, y };
}
