// A page of crops, decided by keyboard. The browser holds the next page too, so no key waits.

export default widget(root => {
  let data, setState, crops, mine, trail, cursor, asked, draft, dragging, shownPage;

  const verdictOf = crop => (mine.has(crop.n) ? mine.get(crop.n).verdict : crop.verdict);
  const boxOf = crop => verdictOf(crop)?.box ?? crop.box;
  const pageOf = n => Math.floor(Math.min(n, data.total - 1) / data.size);
  const onPage = () => {
    const first = pageOf(cursor) * data.size;
    return Array.from({ length: Math.min(data.size, data.total - first) }, (_, n) => first + n);
  };

  const stage = shape("svg", { class: "stage", role: "img", "aria-label": "The crop to decide" });
  const notice = el("div", { className: "notice" });
  const about = el("div", { className: "about", ariaLive: "polite" });
  const field = classField(false);
  const accept = button("Accept", "A", () => decide(null), "accept");
  const reject = button("Reject", "X", () => decide(NOT_AN_OBJECT), "reject");
  const fix = button("Fix box", "F", toggleFix);
  const others = el("div", { className: "bar others" });
  const rest = button("Accept the rest of the page", "⇧A", acceptRest, "quiet");
  const back = el("button", { ariaLabel: "Previous page", onclick: () => turn(-1) }, "‹");
  const forth = el("button", { ariaLabel: "Next page", onclick: () => turn(1) }, "›");
  const place = el("span"), saving = el("span", { className: "saving", role: "status" });
  const grid = el("div", { className: "crops" });
  const hint = el("div", { className: "hint" });
  field.input.placeholder = "Another class (C)";
  field.input.addEventListener("keydown", event => {
    if (event.key == "Enter" && field.name() && !event.isComposing) decide(field.name());
    if (event.key == "Enter" || event.key == "Escape") field.input.value = "";
  });
  root.className += " review";
  root.append(
    el("div", { className: "focus" }, el("div", { className: "frame" }, stage, notice), about,
      el("div", { className: "bar even" }, accept, reject, fix), others),
    el("div", {}, el("div", { className: "bar" }, back, place, forth, saving, rest), grid, hint),
  );

  function rule(chosen, name, to) {
    const rows = chosen.map(crop => ({ image: crop.image, box: boxOf(crop), label: data.name }));
    const number = outbox.send({ project: data.project, do: "rule", rows, name, to, missed: data.missed });
    trail.push({ number, before: chosen.map(crop => [crop.n, verdictOf(crop)]) });
    for (const crop of chosen)
      mine.set(crop.n, { number, verdict: { name: name ?? data.name, box: to ?? boxOf(crop) } });
  }

  function decide(name) {
    const crop = crops.get(cursor);
    if (!crop || dragging) return;
    rule([crop], name, draft ?? undefined);
    advance();
  }

  // Correcting a box keeps the class that the crop has been given.
  function givenName() {
    const name = verdictOf(crops.get(cursor))?.name;
    return name && name != NOT_AN_OBJECT && name != data.name ? name : null;
  }

  function acceptRest() {
    const open = onPage().map(n => crops.get(n)).filter(crop => crop && !verdictOf(crop));
    if (!open.length || !crops.has(cursor)) return;
    rule(open, null);
    go(onPage().at(-1) + 1);
  }

  function advance() {
    let next = cursor + 1;
    while (data.skips && crops.has(next) && verdictOf(crops.get(next))) next++;
    go(next);
  }

  function undo() {
    const last = trail.pop();
    if (!last) return;
    const number = outbox.send({ project: data.project, do: "undo", of: last.number });
    for (const [n, verdict] of last.before) mine.set(n, { number, verdict });
    go(last.before[0][0]);
  }

  function go(n) {
    [cursor, draft] = [Math.max(0, Math.min(data.total, n)), null];
    if (asked != (asked = pageOf(cursor))) setState("page", { queue: data.queue, page: asked });
    refresh();
    grid.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  const turn = by => go((pageOf(cursor) + by) * data.size);

  function toggleFix() {
    draft = draft || !crops.has(cursor) ? null : boxOf(crops.get(cursor));
    refresh();
  }

  stage.onpointerdown = press => {
    const crop = crops.get(cursor), sides = press.target.sides;
    if (!crop || press.button) return;
    const start = draft ?? boxOf(crop), from = pointIn(stage, press);
    const boxAt = by => within(shifted(sides ? start : [...from, ...from], sides ?? [2, 3], by), crop.bounds);
    dragging = true;
    drag(stage, press, by => { draft = boxAt(by); focus(); }, by => {
      if (by && isBox(boxAt(by))) rule([crop], givenName(), boxAt(by));
      [draft, dragging] = [null, false];
      refresh();
    });
  };

  const close = onKeys((key, event) => {
    const arrow = ARROWS[key], crop = crops.get(cursor);
    if (dragging) return false;
    if (arrow && draft) {
      const by = arrow.map(v => v * Math.max(0.5, Math.round((crop.window[2] - crop.window[0]) / 80)));
      const moved = within(shifted(draft, event.shiftKey ? [2, 3] : [0, 1, 2, 3], by), crop.bounds);
      if (isBox(moved)) draft = moved;
      return focus() ?? true;
    }
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    if (arrow) return go(Math.min(data.total - 1, cursor + arrow[0] + arrow[1] * columns)) ?? true;
    const other = data.others[key - 1];
    const act = {
      a: event.shiftKey ? acceptRest : () => decide(draft ? givenName() : null),
      x: () => decide(NOT_AN_OBJECT),
      c: () => field.input.focus(),
      f: toggleFix,
      z: undo,
      PageUp: () => turn(-1),
      PageDown: () => turn(1),
      ...(draft && { Enter: () => decide(givenName()), Escape: toggleFix }),
      ...(other && { [key]: () => decide(other) }),
    }[key];
    if (act && !event.repeat) act(); // A key that is held down decides one crop.
    return Boolean(act);
  });

  function look(crop) {
    const name = verdictOf(crop)?.name;
    if (!name) return ["", ""];
    if (name == NOT_AN_OBJECT) return ["rejected", "✕ rejected"];
    return name == data.name ? ["accepted", "✓"] : ["renamed", `✓ ${name}`];
  }

  function focus() {
    const crop = crops.get(cursor);
    for (const control of [accept, reject, fix]) control.disabled = !crop;
    fix.classList.toggle("on", Boolean(draft));
    notice.textContent = crop ? "" : cursor < data.total ? "Loading…" : "That is the end of this list.";
    hint.textContent = draft
      ? "The arrows move the box, and Shift with them resizes it. Enter saves it; Esc leaves it as it was."
      : "Arrows move among the crops, and Z takes back a decision. Drag the box to fix it.";
    if (!crop) return void [stage, about].forEach(node => node.replaceChildren());
    const box = draft ?? boxOf(crop), [kind, text] = look(crop);
    stage.setAttribute("viewBox", viewBox(crop.window));
    stage.replaceChildren(picture(crop.picture, crop.window), outline(box, crop.colour), ...grips(stage, box));
    about.replaceChildren(
      el("b", {}, `${(cursor + 1).toLocaleString("en")} of ${data.total.toLocaleString("en")}`),
      el("span", { className: "name" }, [crop.caption && `score ${crop.caption}`, crop.image].filter(Boolean).join(" · ")),
      el("span", { className: kind }, text),
    );
  }

  function tile(n) {
    const crop = crops.get(n), node = el("div", { className: "crop", onclick: () => go(n) });
    if (!crop) return node;
    const view = shape("svg", { viewBox: viewBox(crop.close) }, picture(crop.picture, crop.window), shape("g"));
    node.append(view, el("span", { className: "tag" }));
    return node;
  }

  function refresh() {
    const page = onPage(), pages = pageOf(data.total) + 1;
    if (shownPage != (shownPage = JSON.stringify([data.queue, page.filter(n => crops.has(n)), page[0]])))
      grid.replaceChildren(...page.map(tile));
    page.forEach((n, number) => {
      const crop = crops.get(n), node = grid.children[number];
      if (!crop) return;
      const [kind, text] = look(crop);
      node.className = `crop ${kind} ${n == cursor ? "current" : ""}`;
      node.querySelector("g").replaceChildren(outline(boxOf(crop), crop.colour));
      node.lastChild.textContent = text || crop.caption;
    });
    place.textContent = `Page ${pageOf(cursor) + 1} of ${pages.toLocaleString("en")}`;
    [back.disabled, forth.disabled] = [pageOf(cursor) == 0, pageOf(cursor) == pages - 1];
    rest.disabled = !crops.has(cursor) || page.every(n => !crops.has(n) || verdictOf(crops.get(n)));
    saving.textContent = mine.size ? "Saving…" : "All saved";
    focus();
  }

  const resized = new ResizeObserver(() => data && focus()); // Handles keep their size on screen.
  resized.observe(stage);
  return {
    close: () => [close(), resized.disconnect()],
    update(component) {
      const before = data;
      ({ data, setStateValue: setState } = component);
      if (before?.queue != data.queue) {
        [crops, mine, trail, draft, asked] = [new Map(), new Map(), [], null, data.page];
        cursor = data.page * data.size;
        if (document.activeElement.matches("[role=combobox]")) document.activeElement.blur();
      }
      for (const n of crops.keys()) if (Math.abs(n - cursor) > 4 * data.size) crops.delete(n);
      for (const crop of data.crops) crops.set(crop.n, crop);
      for (const [n, { number, verdict }] of mine) {
        if (!outbox.isSaved(number, data.saved)) continue;
        if (crops.has(n) && !data.crops.some(crop => crop.n == n)) crops.get(n).verdict = verdict;
        mine.delete(n);
      }
      field.offer(data.classes);
      accept.firstChild.textContent = data.name == UNKNOWN ? "An object" : "Accept";
      if (String(before?.others) != String(data.others) || !before) {
        const chips = data.others.map((name, n) => button(name, String(n + 1), () => decide(name), "chip"));
        if (!before) others.append(...field.nodes);
        others.querySelectorAll("button").forEach(chip => chip.remove());
        others.append(...chips);
      }
      refresh();
    },
  };
});
