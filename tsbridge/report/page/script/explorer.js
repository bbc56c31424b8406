// A table of genes, or of gene sets, with its questions, filters and charts. All of it is drawn from the address.
const NO_FILTERS = { show: "", least: "", label: "", phase: "", set: "", term: "" };
const FIRST_PAGE = { page: "", row: "" };

class Explorer {
  constructor(root, study, table) {
    Object.assign(this, { root, study, table, scope: scope(root.id), drawn: {} });
    root.append(byId("explorer").content.cloneNode(true));
    const { change } = this.scope;
    const typed = { replace: true };
    this.control("q").oninput = ({ target }) =>
      change({ q: target.value, ...FIRST_PAGE }, { replace: Boolean(this.state.q) });
    this.control("least").oninput = ({ target }) => change({ least: target.value, ...FIRST_PAGE }, typed);
    this.control("show").onchange = ({ target }) => change({ show: target.value, ...FIRST_PAGE });
    this.control("list").onchange = ({ target }) => this.open(this.view.key, target.value);
    this.control("key").onchange = ({ target }) => this.open(target.value, this.view.name);
    this.control("previous").onclick = () => change({ page: this.page - 1 || "", row: "" });
    this.control("next").onclick = () => change({ page: this.page + 1, row: "" });
    const saving = (save) => () =>
      save(tableForFile(this, this.selection.rows), titled(study, viewName(this.view)));
    this.control("csv").onclick = saving(saveCsv);
    this.control("xlsx").onclick = saving(saveXlsx);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  control(name) {
    return this.part(`[name="${name}"]`);
  }

  // Another list keeps the search and the filters that still mean the same.
  open(key, list) {
    const own = key === this.view.key ? {} : { label: "", phase: "", sort: "" };
    this.scope.change({ key, list, page: "", ...own });
  }

  // Skips a part whose inputs are as they were.
  whenChanged(name, inputs, draw) {
    const now = JSON.stringify(inputs);
    if (this.drawn[name] !== now) draw();
    this.drawn[name] = now;
  }

  draw() {
    const { table } = this;
    const state = (this.state = this.scope.read());
    const ofKey = table.views.filter(({ key }) => key === state.key);
    const views = ofKey.length ? ofKey : table.views;
    const view = (this.view =
      views.find(({ key, name }) => key === state.key && name === state.list) ?? mostSignificant(views));
    const { page, row, ...chooses } = state;
    const width = this.root.clientWidth;
    this.whenChanged("selection", chooses, () => (this.selection = select(this.study, table, view, state)));
    drawQuestions(this);
    drawFilters(this);
    drawNotes(this);
    this.part(".glossary").replaceChildren(...glossary(view));
    this.drawRows();
    this.whenChanged("overview", [chooses, width], () => drawOverview(this.part(".overview"), this));
    this.whenChanged("detail", [view.key, view.name, this.chosen, width], () =>
      drawDetail(this.part("aside"), this, this.chosen),
    );
    markInVolcano(this.part(".overview"), this.chosen);
  }

  // The page is that of the chosen row. Without one, the page's first row is charted.
  drawRows() {
    const { table, view, state } = this;
    const { rows } = this.selection;
    const place = rows.indexOf(table.ids.indexOf(state.row));
    const lastPage = Math.max(0, Math.ceil(rows.length / PAGE) - 1);
    this.page = place >= 0 ? Math.floor(place / PAGE) : clamp(Number.parseInt(state.page) || 0, 0, lastPage);
    const first = this.page * PAGE;
    const shown = rows.slice(first, first + PAGE);
    this.chosen = place >= 0 ? rows[place] : shown[0];
    const choose = (row) => this.choose(row);
    const move = (row, step) =>
      this.scope.change({ row: table.ids[rows[rows.indexOf(row) + step] ?? row], page: "" }, { replace: true });
    this.part("thead").replaceChildren(tableHead(this));
    this.part("tbody").replaceChildren(
      ...shown.map((row) => tableRow(this, row, { isChosen: row === this.chosen, choose, move })),
    );
    const order = view.size && !state.sort ? ", largest first" : "";
    const range = `${count(first + 1)} to ${count(first + shown.length)} of ${howMany(rows.length, table)}${order}`;
    this.part(".range").textContent = rows.length ? range : `No ${singular(table)} matches.`;
    this.control("previous").disabled = this.page === 0;
    this.control("next").disabled = this.page === lastPage;
    this.control("csv").disabled = this.control("xlsx").disabled = !rows.length;
  }

  // A row picked in a chart may be one that the table hides, and then the table gives way.
  choose(row) {
    const cleared = this.selection.rows.includes(row) ? {} : { ...NO_FILTERS, q: "" };
    this.scope.change(
      { ...cleared, row: this.table.ids[row], page: "" },
      { replace: !Object.keys(cleared).length },
    );
    this.part("aside svg").scrollIntoView({ block: "nearest" });
  }
}

// Of the first result's lists, that with the most significant rows.
function mostSignificant(views) {
  return views
    .filter(({ key }) => key === views[0].key)
    .reduce((best, own) => (own.counts.significant > best.counts.significant ? own : best));
}
