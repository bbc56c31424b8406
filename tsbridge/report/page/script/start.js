// Shows the cell type that the address names, and keeps the page in step with the address.
let study;
let explorers = [];
let drawnWhen;
let drawnWidth;

function showStudy(script) {
  study = readStudy(script);
  const template = [...document.querySelectorAll("template[data-study]")].find(
    ({ dataset }) => dataset.study === study.name,
  );
  if (template) byId("content").replaceChildren(template.content.cloneNode(true));
  explorers = ["genes", "sets"]
    .filter((name) => study[name])
    .map((name) => new Explorer(byId(name), study, study[name]));
  drawTerms(byId("terms"), study);
  byId("sample-list").append(sampleTable(study));
  for (const link of document.querySelectorAll("nav a")) link.hidden = !byId(link.hash.slice(1));
  drawnWhen = drawnWidth = undefined;
}

function render() {
  const scripts = [...document.querySelectorAll("script[data-study]")];
  const named = (name) => scripts.find(({ dataset }) => dataset.study === name);
  const script = named(address().get("study")) ?? named(byId("content").dataset.opening);
  if (script.dataset.study !== study?.name) showStudy(script);
  if (byId("study")) byId("study").value = study.name;
  const width = byId("content").clientWidth;
  const when = address().get("when");
  keepingFocus(() => {
    if (width !== drawnWidth || when !== drawnWhen) drawFindingsHeatmap(byId("when"), study);
    if (width !== drawnWidth) drawQuality(byId("quality"), study);
    for (const explorer of explorers) explorer.draw();
  });
  [drawnWidth, drawnWhen] = [width, when];
}

function start() {
  for (const name of ["up", "down"]) document.documentElement.style.setProperty(`--${name}`, shared.colours[name]);
  byId("study")?.addEventListener("change", ({ target }) => go({ study: target.value, term: "", page: "" }));
  document.addEventListener("click", followLink);
  addEventListener("beforeprint", () =>
    document.querySelectorAll("#cell-types details").forEach((part) => (part.open = true)),
  );
  addEventListener("popstate", render);
  addEventListener("resize", () => requestAnimationFrame(render));
  render();
  scrollToLink(location.hash);
}
